tflite_sources = run_command(list_files, 'export/*.cpp', 'import/*.cpp', 'operators/*.cpp',
  check: true).stdout().split()

tflite_needs = []
if builds['tflite']
  tflite_needs += flatbuffers_dep
  tflite_sources += files('format/reading.cpp', 'format/writing.cpp')
  tflite_sources += custom_target('tflite_schema',
    input: 'format/schema.fbs', output: 'schema_generated.h',
    command: [flatc, '--cpp', '--reflect-names', '--no-warnings', '-o', '@OUTDIR@', '@INPUT@'])
else
  tflite_sources += files('format/absent.cpp')
endif

# It borrows what ONNX's import knows of sizes, and its export's formulas. Its own headers go by
# "tflite/...", since both folders have the same layout.
tflite_includes = include_directories('..', 'include')
tflite_lib = static_library('tflite', tflite_sources,
  cpp_pch: '../maintenance/build/standard.hpp',
  implicit_include_directories: false,
  include_directories: tflite_includes,
  dependencies: [compiler_headers_dep, onnx_dep.partial_dependency(includes: true), tflite_needs],
  cpp_args: '-DCROTON_VERSION="@0@"'.format(meson.project_version()),
  override_options: ['optimization=1'])
tflite_dep = declare_dependency(link_with: tflite_lib, include_directories: tflite_includes,
  dependencies: onnx_dep)
