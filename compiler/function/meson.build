compiler_sources += files(
  'binder.cpp',
  'callable.cpp',
  'checking.cpp',
  'executable.cpp',
  'explain.cpp',
  'function.cpp',
  'pipeline.cpp',
  'profile.cpp',
  'saving.cpp',
)
