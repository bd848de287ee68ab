compiler_sources += files(
  'binder.cpp',
  'callable.cpp',
  'checking.cpp',
  'executable.cpp',
  'function.cpp',
  'pipeline.cpp',
)
