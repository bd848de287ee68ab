#include "ir/build.hpp"
#include "passes.hpp"

namespace croton::passes {

using namespace ir;

namespace {

/// The same view of the halves that `x` was widened from, or an undefined tensor.
Tensor narrow(const Tensor& x) {
  std::vector<const Node*> views;
  const Node* node = &node_of(x);
  for (; is_view(node->op); node = &node_of(node->inputs[0])) views.push_back(node);
  if (node->attributes.scalar != &kCast || !runtime::is_half(node->inputs[0].dtype())) return {};
  Tensor result = node->inputs[0];
  for (auto view = views.rbegin(); view != views.rend(); ++view) {
    const Type type{result.dtype(), (*view)->types[0].shape};
    result = output_of(new_node(*(*view)->primitive, {result}, (*view)->attributes, {type}));
  }
  return result;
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
