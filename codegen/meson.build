codegen_sources = files(
  'c/matrix_product.cpp',
  'c/nest.cpp',
  'c/program.cpp',
  'c/size_names.cpp',
  'c/text.cpp',
  'c/values.cpp',
  'cpu/batched_maths.cpp',
  'cpu/contraction.cpp',
  'cpu/kernel.cpp',
  'cpu/reductions.cpp',
  'cpu/routine.cpp',
  'cpu/schedule.cpp',
  'cpu/scratch.cpp',
  'cpu/source.cpp',
  'cpu/stores.cpp',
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
codegen_sources += custom_target('gpu_routines',
  input: files(
    '../graph/routines/c/sweep.inc',
    'gpu/routines/elimination.inc',
    'gpu/routines/reflection.inc',
    'gpu/routines/scaled.inc',
    'gpu/routines/scan.inc',
    'gpu/routines/sort.inc',
    'gpu/routines/spectra.inc',
    'gpu/routines/substitution.inc',
    'gpu/routines/team.inc',
  ),
  output: 'gpu_routines.inc', command: [embed_text, '@OUTPUT@', '@INPUT@'])
subdir('support')

codegen_includes = include_directories('.')
codegen_needs = [passes_dep]
codegen_lib = static_library('codegen', codegen_sources,
  cpp_pch: '../tools/build/standard.hpp',
  include_directories: codegen_includes, dependencies: codegen_needs)
codegen_dep = declare_dependency(link_with: codegen_lib,
  include_directories: codegen_includes, dependencies: codegen_needs)
