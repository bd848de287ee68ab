foreach name : modules
  if name.startswith('torch/')
    package += fs.copyfile(fs.name(name))
  endif
endforeach
