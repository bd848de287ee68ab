# In the order in which libraries_source() joins them.
runtime_sources += custom_target('library_texts',
  input: files('c/linked.inc', 'c/calls.inc', 'c/libraries.inc', 'c/cublas.inc', 'c/cudnn.inc',
    'c/choosing.inc'),
  output: 'library_texts.inc',
  command: [embed_text, '@OUTPUT@', '@INPUT@'])
