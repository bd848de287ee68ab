test_programs += [['runtime', files('array_test.cpp'), runtime_dep]]
