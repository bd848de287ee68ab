test_programs += [['graph_core', files('core/scalar_table_test.cpp', 'core/size_test.cpp'),
  compiler_dep]]
test_programs += [['graph_library', files('library/functions_test.cpp', 'library/nn/nn_test.cpp',
  'library/sparse_test.cpp'),
  compiler_dep]]
