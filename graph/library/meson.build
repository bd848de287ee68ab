library_sources = run_command(list_files, '**/*.cpp', check: true).stdout().split()
library_routines = custom_target('library_routines',
  input: run_command(list_files, '**/*.inc', check: true).stdout().split(),
  output: 'library_routines.hpp',
  command: [embed_routines, '@OUTPUT@', 'core_routines.hpp', '@INPUT@'])

library_includes = include_directories('.', 'include')
library_lib = static_library('graph-library', library_sources, library_routines, core_routines,
  cpp_pch: '../../tools/maintenance/build/standard.hpp',
  include_directories: [library_includes, include_directories('../core/routines/c')],
  dependencies: [core_dep, json_dep])
library_dep = declare_dependency(link_with: library_lib, include_directories: library_includes,
  dependencies: core_dep)
