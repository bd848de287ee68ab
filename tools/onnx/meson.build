onnx_sources = run_command(list_files, 'export/*.cpp', 'import/*.cpp', 'operators/*.cpp',
  check: true).stdout().split() + ['format/limits.cpp', 'format/tensors.cpp']

onnx_needs = []
if builds['onnx']
  onnx_needs += protobuf_dep
  onnx_sources += files('format/protobuf.cpp')
  onnx_sources += custom_target('onnx_schema',
    input: 'format/schema.proto',
    output: ['schema.pb.cc', 'schema.pb.h'],
    command: [protoc, '--proto_path=' + meson.current_source_dir() / 'format', '--cpp_out=@OUTDIR@',
      meson.current_source_dir() / 'format/schema.proto'])
else
  onnx_sources += files('format/absent.cpp')
endif

# This code only builds graphs, so optimising it further would cost more than it gains.
onnx_lib = static_library('onnx', onnx_sources,
  cpp_pch: '../maintenance/build/standard.hpp',
  include_directories: include_directories('.', 'include'),
  dependencies: [compiler_headers_dep, onnx_needs],
  cpp_args: '-DCROTON_VERSION="@0@"'.format(meson.project_version()),
  override_options: ['optimization=1'])
onnx_dep = declare_dependency(link_with: onnx_lib,
  include_directories: include_directories('.', 'include'), dependencies: compiler_dep)
