support_templates = files(
  'templates/contract.c.in',
  'templates/contract_pack.c.in',
  'templates/contract_tile.c.in',
  'templates/convert.c.in',
  'templates/cuda.c.in',
  'templates/float.c.in',
  'templates/integer.c.in',
  'templates/lanes.c.in',
  'templates/libm.c.in',
  'templates/memory.c.in',
  'templates/prelude.c.in',
  'templates/series.c.in',
  'templates/steps.c.in',
  'templates/transcendental.c.in',
)
codegen_sources += files('sections.cpp', 'support.cpp')
codegen_sources += custom_target('support_templates', input: support_templates,
  output: 'support_templates.inc', command: [embed_text, '@OUTPUT@', '@INPUT@'])
