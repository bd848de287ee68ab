test_programs += [['toolchain', files('cache_test.cpp', 'toolchain_test.cpp'), compiler_dep]]
