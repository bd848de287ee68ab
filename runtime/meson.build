runtime_sources = run_command(list_files, '**/*.cpp', check: true).stdout().split()
# In the order in which libraries_source() joins them.
runtime_sources += custom_target('library_texts',
  input: files('gpu/c/linked.inc', 'gpu/c/calls.inc', 'gpu/c/libraries.inc',
    'gpu/c/cublas.inc', 'gpu/c/cudnn.inc', 'gpu/c/choosing.inc', 'gpu/c/graphs.inc',
    'gpu/c/engines.inc', 'gpu/c/attention.inc'),
  output: 'library_texts.inc',
  command: [embed_text, '@OUTPUT@', '@INPUT@'])

runtime_includes = include_directories('.', 'include')
runtime_needs = [fmt_dep, dependency('threads'), cpp.find_library('dl', required: false)]
runtime_lib = static_library('runtime', runtime_sources,
  cpp_pch: '../tools/maintenance/build/standard.hpp',
  include_directories: runtime_includes, dependencies: [runtime_needs, cudnn_defs_dep])
runtime_dep = declare_dependency(link_with: runtime_lib,
  include_directories: runtime_includes, dependencies: [runtime_needs, cudnn_defs_dep])
