test_programs += [['runtime', files('array_test.cpp'), runtime_dep]]
test_programs += [['host', files('fork_test.cpp', 'memory_test.cpp', 'thread_pool_test.cpp'),
  runtime_dep]]
