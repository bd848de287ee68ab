graph_sources += files(
  'conv_primitives.cpp',
  'convolution.cpp',
  'interpolation.cpp',
  'pooling.cpp',
  'roi_align.cpp',
  'sampling.cpp',
  'sliding.cpp',
  'spectral.cpp',
)
