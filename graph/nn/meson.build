graph_sources += files(
  'attention.cpp',
  'autocast.cpp',
  'checkpoints.cpp',
  'init.cpp',
  'layers.cpp',
  'losses.cpp',
  'module.cpp',
  'normalization.cpp',
  'parts.cpp',
  'recurrent.cpp',
  'reparametrize.cpp',
  'safetensors.cpp',
  'solver.cpp',
  'solver_rules.cpp',
)
json_dep = dependency('nlohmann_json', include_type: 'system')
