compiler_sources = []
compiler_needs = [runtime_dep]
subdir('toolchain')
subdir('cache')

compiler_includes = include_directories('.', 'include')
compiler_lib = static_library('compiler', compiler_sources,
  include_directories: compiler_includes, dependencies: compiler_needs)
compiler_dep = declare_dependency(link_with: compiler_lib,
  include_directories: compiler_includes, dependencies: compiler_needs)
