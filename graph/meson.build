embed_routines = find_program('../tools/maintenance/build/embed_routines.py')

# The core sees none of the library's headers.
subdir('core')
subdir('library')

saved_lib = static_library('graph-saved', 'saved/envelope.cpp', 'saved/reader.cpp', 'saved/writer.cpp',
  cpp_pch: '../tools/maintenance/build/standard.hpp', dependencies: [core_dep, xxhash_dep])
graph_dep = declare_dependency(link_with: saved_lib, include_directories: include_directories('.'),
  dependencies: library_dep)

# For a program that loads saved functions: these may hold a primitive that nothing else refers to.
every_primitive_dep = declare_dependency(link_whole: [core_lib, library_lib])
