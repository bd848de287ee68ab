runtime_sources += files('collectives.cpp', 'launch.cpp', 'open_mpi.cpp')
