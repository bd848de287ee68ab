plugin_folder = get_option('prefix') / get_option('libdir') / 'croton'
plugin_install_dir = get_option('libdir') / 'croton'
if get_option('python')
  # Beside the extension module, which is where a wheel can hold it.
  plugin_install_dir = python.get_install_dir(subdir: 'croton')
  plugin_folder = get_option('prefix') / plugin_install_dir
endif

llvm_plugin = []
llvm_version = ''
if builds['llvm']
  subdir('llvm')
endif

configure_file(output: 'plugin_config.hpp', input: 'plugin_config.hpp.in', configuration: {
  'LLVM_VERSION': llvm_version,
  'BUILD_ROOT': meson.project_build_root(),
  'INSTALLED_FOLDER': plugin_folder,
})
