foreach name : modules
  if name.startswith('nn/') and name.endswith('.py')
    package += fs.copyfile(fs.name(name))
  elif name.startswith('nn/')
    package += custom_target(kwargs: written, input: fs.name(name),
      command: [writers['wrappers'], '@INPUT@', 'croton::nn'],
      install_dir: python.get_install_dir(subdir: 'croton/nn'))
  endif
endforeach
