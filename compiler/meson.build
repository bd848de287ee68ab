compiler_sources = run_command(list_files, '*/*.cpp', check: true).stdout().split()
compiler_needs = [codegen_dep, xxhash_dep]
subdir('toolchain')

# Depending on the plug-in here has it built along with anything that may compile.
compiler_sources += custom_target('source_hash',
  output: 'source_hash.cpp',
  depfile: 'source_hash.d',
  depends: llvm_plugin,
  command: [find_program('../tools/maintenance/build/hash_sources.py'), '@OUTPUT@', '@DEPFILE@',
    meson.project_source_root(),
    'meson.build', 'runtime', 'graph', 'opt-passes', 'codegen', 'compiler', 'cudnn-defs'])

compiler_includes = include_directories('.', 'include')
compiler_lib = static_library('compiler', compiler_sources,
  cpp_pch: '../tools/maintenance/build/standard.hpp',
  include_directories: compiler_includes, dependencies: compiler_needs)
compiler_dep = declare_dependency(link_with: compiler_lib,
  include_directories: compiler_includes, dependencies: [every_primitive_dep, compiler_needs])
# For a static library, which would otherwise take in a copy of the graph's objects.
compiler_headers_dep = declare_dependency(include_directories: compiler_includes,
  dependencies: compiler_needs)
