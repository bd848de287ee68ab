data_needs = [zlib_dep, zip_dep, csv_dep]
data_includes = include_directories('..', 'include')
data_lib = static_library('data', run_command(list_files, '**/*.cpp', check: true).stdout().split(),
  cpp_pch: '../maintenance/build/standard.hpp',
  include_directories: data_includes, dependencies: [runtime_dep, data_needs])
data_dep = declare_dependency(link_with: data_lib, include_directories: data_includes,
  dependencies: [runtime_dep, data_needs])
