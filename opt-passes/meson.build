passes_sources = run_command(list_files, '**/*.cpp', check: true).stdout().split()

passes_includes = include_directories('.')
passes_lib = static_library('opt-passes', passes_sources,
  cpp_pch: '../tools/maintenance/build/standard.hpp',
  include_directories: passes_includes, dependencies: graph_dep)
passes_dep = declare_dependency(link_with: passes_lib,
  include_directories: passes_includes, dependencies: graph_dep)
