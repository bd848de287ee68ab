compiler_sources += files(
  'buffer_names.cpp',
  'drawing.cpp',
  'explain.cpp',
  'graph_diagram.cpp',
  'plan_diagram.cpp',
  'profile.cpp',
)
