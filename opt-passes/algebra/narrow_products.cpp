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

}  // namespace

Graph narrow_products(const Graph& graph) {
  return apply_deeply(graph, [](const Graph& body) {
    return rewrite(body, [](const NodePtr& node, const NodePtr&) -> Tensors {
      if (node->op != Op::contract || node->types[0].dtype != float32) return {};
      const Tensor a = narrow(node->inputs[0]);
      const Tensor b = narrow(node->inputs[1]);
      if (!a.defined() || !b.defined() || a.dtype() != b.dtype()) return {};
      return outputs_of(new_node(*node->primitive, {a, b}, node->attributes, node->types));
    });
  });
}

}  // namespace croton::passes
