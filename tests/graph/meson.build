test_programs += [['functions', files('functions_test.cpp'), compiler_dep]]
