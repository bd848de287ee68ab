project('croton', 'cpp', 'c',
  version: '0.1.0',
  license: 'Apache-2.0',
  meson_version: '>=1.0.0',
  default_options: ['cpp_std=c++20', 'c_std=c99', 'warning_level=2', 'buildtype=release'])

cpp = meson.get_compiler('cpp')
# Designated initialisers leave most fields at their defaults on purpose.
add_project_arguments('-Wno-missing-field-initializers', language: 'cpp')

if cpp.get_id() == 'clang'
  # The first does common templates' work once; with the second, ccache may reuse the result.
  add_project_arguments('-fpch-instantiate-templates', '-Xclang', '-fno-pch-timestamp',
    language: 'cpp')
endif

fmt_dep = dependency('fmt')
embed_text = find_program('tools/build/embed_text.py')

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
