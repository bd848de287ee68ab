onnx_files = ['__init__.py', '_backend.py', 'backend.py']
python.install_sources(onnx_files, subdir: 'croton/onnx')
foreach name : onnx_files
  package += import('fs').copyfile(name)
endforeach
