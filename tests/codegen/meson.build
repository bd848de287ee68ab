support_tests = files(
  'support/build_c.cpp',
  'support/functions_test.cpp',
  'support/maths_test.cpp',
  'support/memory_test.cpp',
  'support/support_test.cpp',
)
test_programs += [['support', support_tests, codegen_dep]]
