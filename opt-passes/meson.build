passes_sources = files(
  'algebra/fold.cpp',
  'algebra/inserts.cpp',
  'algebra/local.cpp',
  'algebra/lower_products.cpp',
  'algebra/merge.cpp',
  'algebra/narrow_products.cpp',
  'algebra/rules.cpp',
  'algebra/scalarize.cpp',
  'algebra/simplify.cpp',
  'algebra/unroll.cpp',
  'gpu/rank_algorithms.cpp',
  'gpu/select_library_calls.cpp',
  'loops/hoist.cpp',
  'loops/prune.cpp',
  'memory/order.cpp',
  'memory/recompute.cpp',
  'plan/fuse.cpp',
  'plan/lower.cpp',
  'plan/plan.cpp',
  'plan/reader.cpp',
  'plan/storing.cpp',
  'plan/summary.cpp',
  'plan/workspace.cpp',
  'verify.cpp',
)

passes_includes = include_directories('.')
passes_lib = static_library('opt-passes', passes_sources,
  include_directories: passes_includes, dependencies: graph_dep)
passes_dep = declare_dependency(link_with: passes_lib,
  include_directories: passes_includes, dependencies: graph_dep)
