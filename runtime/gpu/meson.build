runtime_sources += files(
  'dynamic_library.cpp',
)
