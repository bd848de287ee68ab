# What a C++ program needs once Croton is installed. The wheel takes none of it.
libcroton = shared_library('croton',
  link_whole: [runtime_lib, graph_lib, passes_lib, codegen_lib, compiler_lib],
  dependencies: runtime_needs,
  version: meson.project_version(),
  # Before 1.0, any release may change the layout of the public types.
  soversion: '.'.join([meson.project_version().split('.')[0], meson.project_version().split('.')[1]]),
  install: true)

foreach folder : ['runtime', 'graph', 'compiler']
  install_subdir(meson.project_source_root() / folder / 'include/croton',
    install_dir: get_option('includedir'), install_tag: 'devel')
endforeach

import('pkgconfig').generate(
  name: 'croton',
  description: 'A static-graph tensor compiler with derivatives',
  libraries: ['-L${libdir}', '-Wl,-rpath,${libdir}', '-lcroton'])
