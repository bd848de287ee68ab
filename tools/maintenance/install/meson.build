# What a C++ program needs once Croton is installed. The wheel takes none of it.

header_folders = []
foreach folder : ['cudnn-defs', 'runtime', 'graph/core', 'graph/library', 'compiler',
   'tools/data', 'tools/onnx', 'tools/tflite']
  header_folders += meson.project_source_root() / folder / 'include/croton'
  install_subdir(header_folders[-1], exclude_files: 'meson.build',
    install_dir: get_option('includedir'), install_tag: 'devel')
endforeach
public_names = custom_target('public_names', output: 'exports.map', depfile: 'exports.d',
  command: [find_program('../build/list_exports.py'), '@OUTPUT@', '@DEPFILE@', header_folders])

# Before 1.0, any release may change the layout of the public types.
version_parts = meson.project_version().split('.')
soversion = version_parts[0] + '.' + version_parts[1]
libcroton = shared_library('croton',
  link_whole: [cudnn_defs_lib, runtime_lib, core_lib, library_lib, saved_lib, passes_lib,
    codegen_lib, compiler_lib, data_lib, onnx_lib, tflite_lib],
  dependencies: [runtime_needs, data_needs],
  link_args: '-Wl,--version-script=' + public_names.full_path(),
  link_depends: public_names,
  version: meson.project_version(),
  soversion: soversion,
  install: true)

import('pkgconfig').generate(
  name: 'croton',
  description: 'A static-graph tensor compiler with derivatives',
  libraries: ['-L${libdir}', '-Wl,-rpath,${libdir}', '-lcroton'])

cmake_folder = get_option('libdir') / 'cmake/croton'

# The way from these folders to the prefix. Where it is relative, an installation can be moved whole.
prefix_from = {}
foreach name, folder : {'bin': get_option('bindir'), 'cmake': cmake_folder}
  way = ''
  foreach level : folder.split('/')
    way = way / '..'
  endforeach
  prefix_from += {name: folder.startswith('/') ? get_option('prefix') : way}
endforeach

foreach name : ['croton-config.cmake', 'croton-config-version.cmake']
  configure_file(input: name + '.in', output: name, format: 'cmake@',
    configuration: {'VERSION': meson.project_version(), 'SOVERSION': soversion,
      'HEADERS': prefix_from['cmake'] / get_option('includedir')},
    install_dir: cmake_folder, install_tag: 'devel')
endforeach
