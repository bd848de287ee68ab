foreach name : modules
  if name.startswith('onnx/')
    package += fs.copyfile(fs.name(name))
  endif
endforeach
