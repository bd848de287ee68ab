project('croton',
  version: '0.1.0',
  license: 'Apache-2.0',
  meson_version: '>=1.0.0',
  default_options: ['cpp_std=c++20', 'warning_level=2', 'buildtype=release'])

subdir('tools/maintenance/build/needs')

# Designated initialisers leave most fields at their defaults on purpose.
add_project_arguments('-Wno-missing-field-initializers', language: 'cpp')

if cpp.get_id() == 'clang'
  # The first does common templates' work once; with the second, ccache may reuse the result.
  add_project_arguments('-fpch-instantiate-templates', '-Xclang', '-fno-pch-timestamp',
    language: 'cpp')
else
  # Without this, GCC inlines no function that another library could replace.
  add_project_arguments(cpp.get_supported_arguments('-fno-semantic-interposition'), language: 'cpp')
endif

embed_text = find_program('tools/maintenance/build/embed_text.py')
write_scalar_functions = find_program('tools/maintenance/build/write_scalar_functions.py')
# Meson looks for sources only when it configures. tools/dev has it do so when a file comes or goes.
list_files = find_program('tools/maintenance/build/list_files.py')

# Each folder is a library that sees only the headers of those before it.
subdir('cudnn-defs')
subdir('runtime')
subdir('graph')
subdir('opt-passes')
subdir('codegen')
subdir('compiler')
subdir('tools')

if get_option('tests')
  subdir('tests')
  subdir('examples')
endif
