codegen_sources = files(
  'c/batched_maths.cpp',
  'c/kernel.cpp',
  'c/matrix_product.cpp',
  'c/nest.cpp',
  'c/program.cpp',
  'c/reductions.cpp',
  'c/schedule.cpp',
  'c/scratch.cpp',
  'c/size_names.cpp',
  'c/stores.cpp',
  'c/text.cpp',
  'c/values.cpp',
  'cpu/contraction.cpp',
  'cpu/routine.cpp',
  'cpu/schedule.cpp',
  'cpu/source.cpp',
  'gpu/alignment.cpp',
  'gpu/kernel.cpp',
  'gpu/product.cpp',
  'gpu/registers.cpp',
  'gpu/routine.cpp',
  'gpu/schedule.cpp',
  'gpu/source.cpp',
)
codegen_sources += custom_target('gpu_services', input: '../runtime/gpu/c/services.inc',
  output: 'gpu_services.inc', command: [embed_text, '@OUTPUT@', '@INPUT@'])
subdir('support')

codegen_includes = include_directories('.')
codegen_needs = [passes_dep]
codegen_lib = static_library('codegen', codegen_sources,
  cpp_pch: '../tools/maintenance/build/standard.hpp',
  include_directories: codegen_includes, dependencies: codegen_needs)
codegen_dep = declare_dependency(link_with: codegen_lib,
  include_directories: codegen_includes, dependencies: codegen_needs)
