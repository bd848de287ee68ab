test_programs += [['toolchain', files('cache_test.cpp', 'toolchain_test.cpp'), compiler_dep]]
test_programs += [['function', files('function_test.cpp', 'saving_test.cpp'), compiler_dep]]
