# What a C++ program needs once Croton is installed. The wheel takes none of it.

# Before 1.0, any release may change the layout of the public types.
version_parts = meson.project_version().split('.')
soversion = version_parts[0] + '.' + version_parts[1]
libcroton = shared_library('croton',
  link_whole: [cudnn_defs_lib, runtime_lib, graph_lib, passes_lib, codegen_lib, compiler_lib,
    data_lib, onnx_lib],
  dependencies: [runtime_needs, data_needs],
  version: meson.project_version(),
  soversion: soversion,
  install: true)

foreach folder : ['cudnn-defs', 'runtime', 'graph', 'compiler']
  install_subdir(meson.project_source_root() / folder / 'include/croton',
    install_dir: get_option('includedir'), install_tag: 'devel')
endforeach

import('pkgconfig').generate(
  name: 'croton',
  description: 'A static-graph tensor compiler with derivatives',
  libraries: ['-L${libdir}', '-Wl,-rpath,${libdir}', '-lcroton'])

cmake_folder = get_option('libdir') / 'cmake/croton'
headers_from_cmake = get_option('prefix') / get_option('includedir')
if not (cmake_folder.startswith('/') or get_option('includedir').startswith('/'))
  headers_from_cmake = get_option('includedir')
  foreach level : cmake_folder.split('/')
    headers_from_cmake = '..' / headers_from_cmake
  endforeach
endif
foreach name : ['croton-config.cmake', 'croton-config-version.cmake']
  configure_file(input: name + '.in', output: name, format: 'cmake@',
    configuration: {
      'VERSION': meson.project_version(), 'SOVERSION': soversion, 'HEADERS': headers_from_cmake},
    install_dir: cmake_folder, install_tag: 'devel')
endforeach
