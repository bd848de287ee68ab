compiler_needs += xxhash_dep

# Depending on the plug-in here has it built along with anything that may compile.
compiler_sources += custom_target('source_hash',
  output: 'source_hash.cpp',
  depfile: 'source_hash.d',
  depends: llvm_plugin,
  command: [find_program('../../tools/maintenance/build/hash_sources.py'), '@OUTPUT@', '@DEPFILE@',
    meson.project_source_root(),
    'meson.build', 'runtime', 'graph', 'opt-passes', 'codegen', 'compiler', 'cudnn-defs'])
