runtime_sources += files('collectives.cpp', 'combiners.cpp', 'launch.cpp', 'open_mpi.cpp')
