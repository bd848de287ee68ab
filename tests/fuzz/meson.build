# With libFuzzer in the build that has its coverage. In others, a target only replays files.
fuzzes = 'fuzzer-no-link' in ' '.join(get_option('cpp_args'))
fuzz_driver = static_library('fuzz_driver', fuzzes ? 'entry.cpp' : ['entry.cpp', 'replay.cpp'],
  dependencies: runtime_dep)
calling_dep = declare_dependency(dependencies: compiler_dep,
  link_with: static_library('fuzz_calling', 'calling.cpp', dependencies: compiler_headers_dep,
    override_options: test_options))

fuzzers = [executable('write_seeds', 'write_seeds.cpp',
  dependencies: [command_dep, tflite_dep, data_dep], override_options: test_options)]
foreach name, needs : {
  'csv': data_dep,
  'idx': data_dep,
  'npy': [command_dep, data_dep],
  'onnx': [calling_dep, onnx_dep, onnx_needs,
    declare_dependency(sources: files('protobuf_mutator.cpp'))],
  'safetensors': [graph_dep, data_dep],
  'saved': calling_dep,
  'text': [command_dep, tflite_dep, data_dep],
  'tflite': [calling_dep, tflite_dep],
}
  fuzzers += executable(name, name + '.cpp', link_whole: fuzz_driver, dependencies: needs,
    link_args: fuzzes ? ['-fsanitize=fuzzer', '-static-libsan'] : [],
    override_options: test_options)
endforeach
alias_target('fuzzers', fuzzers)

if get_option('python')
  test('fuzz seeds', python, args: [files('run.py'), meson.project_build_root(), '0'],
    depends: fuzzers, timeout: 900)
endif
