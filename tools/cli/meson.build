# Only headers come from the other folders: the program and the Python extension each bring the code.
command_needs = [dependency('libzip'), fmt_dep]
command_lib = static_library('command', 'command.cpp', 'describe.cpp', 'doctor.cpp',
  'models.cpp', 'npz.cpp', 'run.cpp',
  'train/event_log.cpp', 'train/examples.cpp', 'train/train.cpp', 'train/trainer.cpp',
  cpp_pch: '../build/standard.hpp',
  dependencies: [command_needs, compiler_dep.partial_dependency(includes: true),
    data_dep.partial_dependency(includes: true), onnx_dep.partial_dependency(includes: true),
    dependency('CLI11', include_type: 'system')],
  cpp_args: '-DCROTON_VERSION="@0@"'.format(meson.project_version()),
  override_options: ['optimization=1'], gnu_symbol_visibility: 'inlineshidden')
command_dep = declare_dependency(link_with: command_lib, dependencies: command_needs,
  include_directories: include_directories('..'))

# The first path serves an installation that has been moved whole.
executable('croton', 'main.cpp', dependencies: command_dep, link_with: libcroton,
  install: true,
  install_rpath: ':'.join(['$ORIGIN/..' / get_option('libdir'),
    get_option('prefix') / get_option('libdir')]))
