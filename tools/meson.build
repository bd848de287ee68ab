subdir('data')
subdir('onnx')
subdir('library')
subdir('cli')
if get_option('python')
  subdir('python')
endif
