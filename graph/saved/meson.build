graph_sources += files('envelope.cpp', 'reader.cpp', 'well_formed.cpp', 'writer.cpp')
