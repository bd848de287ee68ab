# Only headers come from the other folders: the program and the Python extension each bring the code.
command_needs = [fmt_dep]
event_log = files('train/no_event_log.cpp')
# The option `onnx` decides whether a build links protobuf.
if builds['onnx']
  command_needs += protobuf_dep
  event_log = [files('train/event_log.cpp'), custom_target('event_schema',
    input: 'train/event.proto', output: ['event.pb.cc', 'event.pb.h'],
    command: [protoc, '--proto_path=' + meson.current_source_dir() / 'train', '--cpp_out=@OUTDIR@',
      meson.current_source_dir() / 'train/event.proto'])]
endif
command_lib = static_library('command', 'command.cpp', 'describe.cpp', 'doctor.cpp',
  'models.cpp', 'run.cpp',
  event_log, 'train/examples.cpp', 'train/train.cpp', 'train/trainer.cpp',
  cpp_pch: '../maintenance/build/standard.hpp',
  dependencies: [command_needs, compiler_dep.partial_dependency(includes: true),
    data_dep.partial_dependency(includes: true), tflite_dep.partial_dependency(includes: true),
    cli11_dep],
  cpp_args: '-DCROTON_VERSION="@0@"'.format(meson.project_version()),
  override_options: ['optimization=1'], gnu_symbol_visibility: 'inlineshidden')
command_dep = declare_dependency(link_with: command_lib, dependencies: command_needs,
  include_directories: include_directories('..'))

# The program needs private names, so it holds its own copy of the library. It lies where it finds
# the plug-in beside it, even if the installation is moved whole.
program_folder = get_option('libdir') / 'croton'
executable('croton', 'main.cpp', dependencies: [command_dep, compiler_dep, data_dep, tflite_dep],
  install: true, install_dir: program_folder)
install_symlink('croton', pointing_to: prefix_from['bin'] / program_folder / 'croton',
  install_dir: get_option('bindir'), install_tag: 'runtime')
