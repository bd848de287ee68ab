if onnx_needs.length() > 0
  test_programs += [['onnx', files('onnx_test.cpp'), onnx_dep]]
endif
