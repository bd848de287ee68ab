#include "ir/build.hpp"
#include "passes.hpp"
#include "views.hpp"

namespace croton::passes {

using namespace ir;

namespace {

/// The same view of the halves that `x` was widened from, or an undefined tensor.
Tensor narrow(const Tensor& x) {
  const Peeled peeled = peel(x, {});
  const Node& node = node_of(peeled.core);
  const bool is_widened =
      node.attributes.scalar == &kCast && runtime::is_half(node.inputs[0].dtype());
  return is_widened && peeled.core.is(below_views(x)) ? peeled.viewed(node.inputs[0]) : Tensor();
}

Graph narrow_operands(const Graph& graph) {
  return rewrite(graph, [](const NodePtr& node, const NodePtr&) -> Tensors {
    if (node->op != Op::contract || node->types[0].dtype != float32) return {};
    const Tensor a = narrow(node->inputs[0]);
    const Tensor b = narrow(node->inputs[1]);
    if (!a.defined() || !b.defined() || a.dtype() != b.dtype()) return {};
    return outputs_of(new_node(*node->primitive, {a, b}, node->attributes, node->types));
  });
}

/// A product of halves whose only use is to be rounded to their type does that itself.
Graph narrow_results(const Graph& graph) {
  const TensorMap<int> uses = count_uses(graph);
  return rewrite(graph, [&](const NodePtr& node, const NodePtr& original) -> Tensors {
    if (node->attributes.scalar != &kCast || uses.at(original->inputs[0]) != 1) return {};
    const Node& product = node_of(node->inputs[0]);
    if (product.op != Op::contract || product.inputs[0].dtype() != node->types[0].dtype) return {};
    const OriginScope scope(product.origin);
    return outputs_of(
        new_node(*product.primitive, product.inputs, product.attributes, node->types));
  });
}

}  // namespace

Graph narrow_products(const Graph& graph) {
  return apply_where({Op::contract}, graph,
                     [](const Graph& body) { return narrow_results(narrow_operands(body)); });
}

}  // namespace croton::passes
