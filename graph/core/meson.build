core_sources = run_command(list_files, '**/*.cpp', check: true).stdout().split()
core_routines = custom_target('core_routines',
  input: run_command(list_files, '**/*.inc', check: true).stdout().split(),
  output: 'core_routines.hpp',
  command: [embed_routines, '@OUTPUT@', 'ir/routine.hpp', '@INPUT@'])

subdir('include/croton')

core_includes = include_directories('.', 'include')
core_lib = static_library('graph-core', core_sources, core_routines,
  cpp_pch: '../../tools/maintenance/build/standard.hpp',
  include_directories: core_includes,
  dependencies: [runtime_dep])
core_dep = declare_dependency(link_with: core_lib, include_directories: core_includes,
  dependencies: runtime_dep)
