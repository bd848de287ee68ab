# Written while Meson configures, because nearly every source file includes it.
scalar_functions = configure_file(output: 'scalar_functions.hpp', capture: true,
  input: ['../../scalar/basic.cpp', '../../scalar/elementary.cpp', '../../scalar/special.cpp'],
  command: [write_scalar_functions, 'cpp', '@INPUT@'],
  install_dir: get_option('includedir') / 'croton', install_tag: 'devel')
elementwise_headers = [scalar_functions, files('elementwise.hpp', 'special.hpp', 'higher_functions.hpp')]
