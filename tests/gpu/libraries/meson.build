# These carry the real libraries' names, and so are found in their place. They are never installed.
stand_in_link_args = ['-Wl,-Bsymbolic']
stand_in_common = static_library('library_stand_in', 'stand_in.cpp', dependencies: runtime_dep)
stand_in_cublas = shared_library('cublas', 'cublas.cpp', soversion: '13',
  link_whole: stand_in_common, dependencies: runtime_dep, link_args: stand_in_link_args)
stand_in_cudnn = shared_library('cudnn', 'cudnn.cpp', 'cudnn_arithmetic.cpp', 'cudnn_graph.cpp',
  'cudnn_operations.cpp', soversion: '9',
  link_whole: stand_in_common, dependencies: runtime_dep, link_args: stand_in_link_args)
alias_target('library_stand_ins', stand_in_cublas, stand_in_cudnn)

test_programs += [['libraries', files('libraries_test.cpp'), [runtime_dep, declare_dependency(
  compile_args: ['-DSTAND_IN_CUBLAS="@0@"'.format(stand_in_cublas.full_path()),
    '-DSTAND_IN_CUDNN="@0@"'.format(stand_in_cudnn.full_path())])]]]

toolkit = run_command('sh', '-c', 'printf %s "${CUDA_HOME:-/usr/local/cuda}"', check: true).stdout()
real_libraries = [runtime_dep]
found_toolkit = cpp.has_header('cudnn.h', args: '-isystem' + toolkit / 'include')
foreach name : ['cudart', 'cublas', 'cudnn']
  real_libraries += cpp.find_library(name, dirs: toolkit / 'lib64', required: false)
  found_toolkit = found_toolkit and real_libraries[-1].found()
endforeach
if found_toolkit
  real_libraries += declare_dependency(
    compile_args: ['-DCROTON_HAS_TOOLKIT', '-isystem' + toolkit / 'include'])
endif
test_programs += [['real_libraries', files('real_libraries_test.cpp'), real_libraries]]
