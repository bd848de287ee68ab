graph_sources += files('envelope.cpp', 'reader.cpp', 'well_formed.cpp', 'writer.cpp')
# xxHash is compiled in from its header, so there is no library to load.
xxhash_dep = dependency('libxxhash').partial_dependency(compile_args: true, includes: true)
