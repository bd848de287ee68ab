compiler_sources += files(
  'casadi.cpp',
  'cuda.cpp',
  'data.cpp',
  'emit.cpp',
  'entry_points.cpp',
  'interface.cpp',
  'names.cpp',
  'printing.cpp',
  'self_test.cpp',
)
