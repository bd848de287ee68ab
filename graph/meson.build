graph_sources = files(
  'control/checkpoint.cpp',
  'control/closure.cpp',
  'control/cond.cpp',
  'control/control_flow.cpp',
  'control/custom.cpp',
  'control/scan.cpp',
  'control/scan_reverse.cpp',
  'control/while_loop.cpp',
  'distributed/all_reduce.cpp',
  'distributed/distributed.cpp',
  'interpreter/interpreter.cpp',
  'ir/axes.cpp',
  'ir/coerce.cpp',
  'ir/node.cpp',
  'ir/operators.cpp',
  'ir/origin.cpp',
  'ir/primitive.cpp',
  'ir/rewrite.cpp',
  'ir/shared_state.cpp',
  'ir/size.cpp',
  'ir/size_bounds.cpp',
  'ir/size_queries.cpp',
  'ir/substitute.cpp',
  'ir/tensor.cpp',
  'primitives/concatenate.cpp',
  'primitives/contract.cpp',
  'primitives/effects.cpp',
  'primitives/elements.cpp',
  'primitives/indexed.cpp',
  'primitives/leaves.cpp',
  'primitives/map.cpp',
  'primitives/rearrange.cpp',
  'primitives/reduce.cpp',
  'primitives/region.cpp',
  'primitives/registry.cpp',
  'primitives/softmax.cpp',
  'primitives/window.cpp',
  'program/canonical.cpp',
  'program/close.cpp',
  'program/definition.cpp',
  'program/to_core.cpp',
  'rules/exponentials.cpp',
  'rules/pattern.cpp',
  'rules/singularities.cpp',
  'rules/stabilize.cpp',
  'rules/stabilizing_rules.cpp',
  'scalar/basic.cpp',
  'scalar/elementary.cpp',
  'scalar/integers.cpp',
  'scalar/scalar_op.cpp',
  'scalar/special.cpp',
  'transforms/batching.cpp',
  'transforms/derivatives.cpp',
  'transforms/pull_back.cpp',
  'transforms/transforms.cpp',
  'transforms/verify_grad.cpp',
)
subdir('functions')
subdir('linalg')
subdir('nn')
subdir('random')
subdir('routines')
subdir('saved')
subdir('spatial')
subdir('special')

graph_includes = include_directories('.', 'include')
graph_lib = static_library('graph', graph_sources,
  cpp_pch: '../tools/build/standard.hpp',
  include_directories: graph_includes, dependencies: [runtime_dep, xxhash_dep, json_dep])
graph_dep = declare_dependency(link_with: graph_lib,
  include_directories: graph_includes, dependencies: runtime_dep)
