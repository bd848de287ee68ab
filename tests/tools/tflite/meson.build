if builds['tflite']
  test_programs += [['tflite', files('tflite_test.cpp'), tflite_dep]]
endif
