runtime_sources += files('memory.cpp')
