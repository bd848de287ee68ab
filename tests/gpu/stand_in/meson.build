stand_in_texts = custom_target('stand_in_texts',
  input: ['module.inc', 'prelude.inc'], output: 'stand_in_texts.inc',
  command: [embed_text, '@OUTPUT@', '@INPUT@'])

# Never installed. Tests load them by path, after which Croton finds them under these sonames.
stand_ins += shared_library('cuda', 'driver.cpp', 'memory.cpp', 'threads.cpp', soversion: '1',
  cpp_args: '-fno-sanitize=all',  # It switches stacks behind a sanitizer's back.
  dependencies: runtime_dep, override_options: ['optimization=2'],
  link_args: ['-Wl,--exclude-libs,ALL', '-Wl,-Bsymbolic'])
stand_ins += shared_library('nvrtc', 'nvrtc.cpp', stand_in_texts, soversion: '13',
  cpp_args: '-DSTAND_IN_COMPILER="@0@"'.format(kernel_compiler.full_path()),
  dependencies: fmt_dep, override_options: test_options)
