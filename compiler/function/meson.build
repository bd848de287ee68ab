compiler_sources += files(
  'binder.cpp',
  'callable.cpp',
  'checking.cpp',
  'delivery.cpp',
  'executable.cpp',
  'function.cpp',
  'gpu_executable.cpp',
  'memory_limit.cpp',
  'nan_tracer.cpp',
  'pipeline.cpp',
  'progress.cpp',
  'saving.cpp',
)
