graph_sources += files(
  'continuous.cpp',
  'discrete.cpp',
  'global.cpp',
  'noise.cpp',
  'rejection.cpp',
  'stream.cpp',
)
