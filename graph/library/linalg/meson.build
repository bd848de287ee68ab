graph_sources += files(
  'determinant.cpp',
  'matrices.cpp',
  'norms.cpp',
  'products.cpp',
  'qr.cpp',
  'rank.cpp',
  'spectra.cpp',
  'systems.cpp',
)
