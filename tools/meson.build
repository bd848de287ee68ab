if get_option('python')
  subdir('python')
endif
