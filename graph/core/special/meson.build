graph_sources += files('approximation.cpp', 'functions.cpp', 'gamma.cpp', 'normal.cpp')
