subdir('libraries')

stand_ins = []
kernel_compiler = find_program('clang++-19', 'clang++', required: false)
if kernel_compiler.found() and host_machine.cpu_family() == 'x86_64'
  subdir('stand_in')
  alias_target('stand_ins', stand_ins, stand_in_cublas, stand_in_cudnn)
  test_programs += [['gpu', files('runtime_test.cpp'), declare_dependency(
    dependencies: compiler_dep,
    compile_args: ['-DSTAND_IN_DRIVER="@0@"'.format(stand_ins[0].full_path()),
      '-DSTAND_IN_NVRTC="@0@"'.format(stand_ins[1].full_path())])]]
endif

nvcc = find_program('nvcc', '/usr/local/cuda/bin/nvcc', required: false)
if nvcc.found()
  toolkit_headers = import('fs').parent(nvcc.full_path()) / '../include'
  test_programs += [['gpu_declarations', files('declarations_test.cpp'), declare_dependency(
    dependencies: compiler_dep, compile_args: ['-idirafter', toolkit_headers])]]
else
  test('gpu_declarations', find_program('sh'), args: ['-c', 'echo "no CUDA toolkit"; exit 77'])
endif
