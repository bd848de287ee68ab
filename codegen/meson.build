codegen_sources = run_command(list_files, '**/*.cpp', check: true).stdout().split()
codegen_sources += custom_target('gpu_services', input: '../runtime/gpu/c/services.inc',
  output: 'gpu_services.inc', command: [embed_text, '@OUTPUT@', '@INPUT@'])
codegen_sources += custom_target('gpu_attention', input: 'gpu/attention.inc',
  output: 'gpu_attention.inc', command: [embed_text, '@OUTPUT@', '@INPUT@'])
codegen_sources += custom_target('support_templates',
  input: run_command(list_files, 'support/templates/*.c.in', check: true).stdout().split(),
  output: 'support_templates.inc', command: [embed_text, '@OUTPUT@', '@INPUT@'])

codegen_includes = include_directories('.')
codegen_needs = [passes_dep]
codegen_lib = static_library('codegen', codegen_sources,
  cpp_pch: '../tools/maintenance/build/standard.hpp',
  include_directories: codegen_includes, dependencies: codegen_needs)
codegen_dep = declare_dependency(link_with: codegen_lib,
  include_directories: codegen_includes, dependencies: codegen_needs)
