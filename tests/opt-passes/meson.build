test_programs += [['passes', files('rules_test.cpp'), passes_dep]]
