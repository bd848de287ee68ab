support_templates = run_command(list_files, 'templates/*.c.in', check: true).stdout().split()
codegen_sources += custom_target('support_templates', input: support_templates,
  output: 'support_templates.inc', command: [embed_text, '@OUTPUT@', '@INPUT@'])
