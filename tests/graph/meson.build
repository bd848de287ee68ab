test_programs += [['functions', files('functions_test.cpp', 'nn_test.cpp'), compiler_dep]]
test_programs += [['graph', files('scalar_table_test.cpp', 'size_test.cpp'), compiler_dep]]
