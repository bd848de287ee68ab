doctest_dep = declare_dependency(
  dependencies: doctest_library,
  compile_args: '-DDOCTEST_CONFIG_SUPER_FAST_ASSERTS',
  include_directories: include_directories('.'))
# Tests spend their time in the libraries, so they are built without optimisation.
test_options = ['optimization=0']
test_main = static_library('test_main', 'main.cpp',
  dependencies: doctest_dep, override_options: test_options)

# Each folder adds [name, sources, dependencies] for one test program.
test_programs = []
subdir('runtime')
subdir('tools/onnx')
subdir('tools/tflite')
subdir('graph')
subdir('opt-passes')
subdir('codegen')
subdir('compiler')
subdir('gpu')
if builds['onnx'] and builds['tflite']
  subdir('fuzz')
endif

# The Python tests build this against an installation. It is listed here for the linter.
executable('outside', 'tools/maintenance/installed/main.cpp', dependencies: compiler_dep,
  build_by_default: false)

foreach program : test_programs
  test(program[0],
    executable(program[0] + '_test', program[1], link_with: test_main,
      dependencies: [doctest_dep, program[2]], override_options: test_options),
    timeout: 900)
endforeach
