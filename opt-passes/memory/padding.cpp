#include "ir/build.hpp"
#include "ir/rewrite.hpp"
#include "passes.hpp"

namespace croton::passes {

using namespace ir;

Graph read_from_padding(const Graph& graph) {
  if (!has_any(graph, {Op::insert})) return graph;
  const TensorMap<int> uses = count_uses(graph);
  TensorMap<NodePtr> paddings;
  for (const NodePtr& node : topological_order(graph)) {
    const bool pads = node->op == Op::insert && node->attributes.scalar == nullptr &&
                      uniform_value(node->inputs[0]) && is_static(node->types[0].shape) &&
                      is_static(sizes_of(*node));
    if (pads && op_of(node->inputs[1]) == Op::map && uses.at(node->inputs[1]) > 1)
      paddings.insert(node->inputs[1], node);
  }
  NodeMap<Tensor> made;
  return rewrite(graph, [&](const NodePtr& node, const NodePtr& original) -> Tensors {
    if (const Tensor* padded = made.find(original.get())) return {*padded};
    const NodePtr* padding = paddings.find({*original, 0});
    if (padding == nullptr) return {};
    const Region inside = region_of(**padding);
    return {slice(made[padding->get()] = insert((*padding)->inputs[0], output_of(node), inside),
                  inside)};
  });
}

}  // namespace croton::passes
