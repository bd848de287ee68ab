# Finds all that the build needs from outside, so that one message can name all that is missing.
fs = import('fs')

# Each maps a Debian package to whether what it holds was found.
needs = {'g++': add_languages('cpp', native: false, required: false),
  'pkg-config': find_program('pkg-config', 'pkgconf', required: false).found()}
optional_needs = {}

fmt_dep = dependency('fmt', version: '>=9', required: false)
xxhash_dep = dependency('libxxhash', required: false)
json_dep = dependency('nlohmann_json', include_type: 'system', required: false)
zlib_dep = dependency('zlib', required: false)
zip_dep = dependency('libzip', required: false)
cli11_dep = dependency('CLI11', include_type: 'system', required: false)
needs += {'libfmt-dev': fmt_dep.found(), 'libxxhash-dev': xxhash_dep.found(),
  'nlohmann-json3-dev': json_dep.found(), 'zlib1g-dev': zlib_dep.found(),
  'libzip-dev': zip_dep.found(), 'libcli11-dev': cli11_dep.found()}
if needs['g++']
  # It has no file for pkg-config.
  csv_dep = meson.get_compiler('cpp').find_library('csv', has_headers: 'csv.h', required: false)
endif
needs += {'libcsv-dev': needs['g++'] and csv_dep.found()}

if get_option('tests')
  doctest_library = dependency('doctest', required: false)
  needs += {'doctest-dev': doctest_library.found()}
endif

if get_option('python')
  python = import('python').find_installation(get_option('python_path'), pure: false,
    modules: ['nanobind', 'numpy'])
  needs += {'python3-dev': fs.exists(python.get_path('include') / 'Python.h')}
endif

llvm_family = {'x86_64': 'X86', 'aarch64': 'AArch64'}.get(host_machine.cpu_family(), '')
if get_option('llvm').require(llvm_family != '',
    error_message: 'the plug-in is only for x86-64 and AArch64').allowed()
  llvm_config = find_program('llvm-config-19', 'llvm-config', version: ['>=19', '<20'],
    required: false)
  zstd_dep = dependency('libzstd', required: false)
  found = {}
  foreach package, archive : {'llvm-19-dev': 'libLLVMCore.a',
      'libclang-19-dev': 'libclangCodeGen.a', 'liblld-19-dev': 'liblldELF.a'}
    found += {package: llvm_config.found() and fs.exists(
      run_command(llvm_config, '--libdir', check: true).stdout().strip() / archive)}
  endforeach
  optional_needs += {'llvm': found + {'libzstd-dev': zstd_dep.found()}}
endif

if get_option('onnx').allowed()
  protobuf_dep = dependency('protobuf-lite', include_type: 'system', required: false)
  # protoc must be of the library's version, which the first on PATH need not be.
  protobuf_prefix = (protobuf_dep.found() ?
    protobuf_dep.get_variable(pkgconfig: 'prefix', default_value: '/usr') : '/usr')
  protoc = find_program(protobuf_prefix / 'bin/protoc', 'protoc', required: false)
  optional_needs += {
    'onnx': {'libprotobuf-dev': protobuf_dep.found(), 'protobuf-compiler': protoc.found()}}
endif

if get_option('tflite').allowed()
  # Only its headers are needed.
  flatbuffers_dep = dependency('flatbuffers', version: '>=2', include_type: 'system',
    required: false)
  flatbuffers_prefix = '/usr'
  if flatbuffers_dep.found()
    flatbuffers_prefix = flatbuffers_dep.get_variable(pkgconfig: 'prefix', default_value: '/usr')
    flatbuffers_dep = flatbuffers_dep.partial_dependency(compile_args: true, includes: true)
  endif
  flatc = find_program(flatbuffers_prefix / 'bin/flatc', 'flatc', required: false)
  optional_needs += {'tflite': {'libflatbuffers-dev': flatbuffers_dep.found(),
    'flatbuffers-compiler': flatc.found()}}
endif

missing = []
foreach package, is_found : needs
  missing += is_found ? [] : [package]
endforeach

# Whether each optional part is built.
builds = {}
advice = ''
foreach option, title : {'llvm': 'the LLVM plug-in', 'onnx': 'ONNX', 'tflite': 'TFLite'}
  lacking = []
  foreach package, is_found : optional_needs.get(option, {})
    lacking += is_found ? [] : [package]
  endforeach
  builds += {option: option in optional_needs and lacking == []}
  state = builds[option] ? 'yes' : 'no'
  if get_option(option).enabled()
    missing += lacking
  elif lacking != []
    command = 'apt install ' + ' '.join(lacking)
    advice += f'\nTo have @title@, which is optional:\n  @command@'
    state = f'no, for lack of these: @command@'
  endif
  summary(title, state, section: 'Optional parts')
endforeach

if missing != []
  error('Croton needs packages that were not found. On Debian:\n  apt install ' +
    ' '.join(missing) + advice)
endif

cpp = meson.get_compiler('cpp')
# xxHash is compiled in from its header, so there is no library to load.
xxhash_dep = xxhash_dep.partial_dependency(compile_args: true, includes: true)
if fmt_dep.version().version_compare('>=12')
  # Or fmt/core.h no longer declares fmt::format.
  add_project_arguments('-DFMT_DEPRECATED_HEAVY_CORE', language: 'cpp')
endif
