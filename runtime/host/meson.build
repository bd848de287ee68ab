runtime_sources += files(
  'descriptor.cpp',
  'environment.cpp',
  'files.cpp',
  'fork_safe_mutex.cpp',
  'host.cpp',
  'interrupt.cpp',
  'library.cpp',
  'memory.cpp',
  'process.cpp',
  'reading.cpp',
  'thread_pool.cpp',
  'usable_cpus.cpp',
)
