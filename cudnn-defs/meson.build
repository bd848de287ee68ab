cudnn_defs_includes = include_directories('include')
# Of the runtime it takes only the header that declares Error, and it links with nothing.
cudnn_defs_lib = static_library('cudnn-defs', 'definitions.cpp', 'versions.cpp',
  include_directories: [cudnn_defs_includes, include_directories('../runtime/include')])
cudnn_defs_dep = declare_dependency(link_with: cudnn_defs_lib,
  include_directories: cudnn_defs_includes)
