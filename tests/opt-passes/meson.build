test_programs += [['passes', files('plan_test.cpp', 'rules_test.cpp'), compiler_dep]]
