data_needs = [zlib_dep, zip_dep, csv_dep]
data_includes = include_directories('..', 'include')
data_lib = static_library('data', 'array_files.cpp', 'elements.cpp', 'loader.cpp', 'npy.cpp', 'npz.cpp',
  'progress.cpp', 'table.cpp', 'unzipped.cpp', 'csv/csv.cpp', 'csv/layout.cpp',
  'csv/numbers.cpp', 'csv/rows.cpp', 'csv/text.cpp',
  cpp_pch: '../maintenance/build/standard.hpp',
  include_directories: data_includes, dependencies: [runtime_dep, data_needs])
data_dep = declare_dependency(link_with: data_lib, include_directories: data_includes,
  dependencies: [runtime_dep, data_needs])
