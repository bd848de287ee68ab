graph_sources += files('envelope.cpp', 'reader.cpp', 'signatures.cpp', 'well_formed.cpp',
  'writer.cpp')
