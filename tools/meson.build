subdir('data')
subdir('onnx')
subdir('tflite')
subdir('maintenance/install')
subdir('cli')
if get_option('python')
  subdir('python')
endif
