compiler_sources += files(
  'binder.cpp',
  'callable.cpp',
  'checking.cpp',
  'delivery.cpp',
  'executable.cpp',
  'explain.cpp',
  'function.cpp',
  'gpu_executable.cpp',
  'memory_limit.cpp',
  'pipeline.cpp',
  'profile.cpp',
  'saving.cpp',
)
