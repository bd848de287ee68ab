foreach name : modules
  if name.startswith('pytensor/')
    package += fs.copyfile(fs.name(name))
  endif
endforeach
