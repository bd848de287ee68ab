#include "algebra/narrow_products.hpp"

#include "ir/build.hpp"
#include "rules/pattern.hpp"
#include "views.hpp"
#include "weights/weights.hpp"

namespace croton::passes {

using namespace ir;

namespace {

/// `suits` gets the node, with its narrow operands.
Graph narrow_operands(const Graph& graph,
                      const std::function<bool(const Node&, const Tensor&, const Tensor&)>& suits) {
  return rewrite(graph, [&](const NodePtr& node, const NodePtr& original) -> Tensors {
    if (node->op != Op::contract) return {};
    const Tensor a = before_cast(node->inputs[0]);
    const Tensor b = before_cast(node->inputs[1]);
    if (!a.defined() || !b.defined() || !suits(*original, a, b)) {
      // No unit takes other integers.
      return is_floating(node->types[0].dtype) ? Tensors() : Tensors{contract_by_reduction(*node)};
    }
    return outputs_of(new_node(*node->primitive, {a, b}, node->attributes, node->types));
  });
}

bool multiplies_halves(const Node& node, const Tensor& a, const Tensor& b) {
  return node.types[0].dtype == float32 && runtime::is_half(a.dtype()) && a.dtype() == b.dtype();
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

Tensor before_cast(const Tensor& x) {
  const Peeled peeled = peel(x, {});
  const Node& node = node_of(peeled.core);
  const bool is_cast = node.op == Op::map && node.attributes.scalar == &kCast;
  return is_cast && peeled.core.is(below_views(x)) ? peeled.viewed(node.inputs[0]) : Tensor();
}

bool is_rounded_from_floats(const Tensor& halves) {
  const Node& node = node_of(below_views(halves));
  return node.attributes.scalar == &kCast && node.inputs[0].dtype() == float32;
}

bool widens_bytes(const Node& node) {
  return node.attributes.scalar == &kCast && node.types[0].dtype == int32 &&
         (node.inputs[0].dtype() == int8 || node.inputs[0].dtype() == uint8);
}

bool multiplies_bytes(const Node& node) {
  const auto is_from = [&](int input, DType dtype) {
    const Tensor bytes = before_cast(node.inputs[input]);
    return bytes.defined() && bytes.dtype() == dtype;
  };
  return node.types[0].dtype == int32 && is_from(0, uint8) && is_from(1, int8);
}

Graph narrow_products_for_gpu(const Graph& graph) {
  return apply_where({Op::contract}, graph, [](const Graph& body) {
    return narrow_results(narrow_operands(body, multiplies_halves));
  });
}

Graph narrow_products_for_cpu(const Graph& graph, const Tensors& sources, bool has_bfloat16_unit) {
  return apply_where({Op::contract}, graph, [&](const Graph& body) {
    std::optional<NodeSet> fixed;
    const auto is_fixed = [&](const Tensor& input) {
      if (!fixed) fixed = fixed_nodes(topological_order(body), sources);
      const Tensor& halves = node_of(below_views(input)).inputs[0];
      return fixed->contains(&node_of(halves)) && !is_rounded_from_floats(halves);
    };
    return narrow_operands(body, [&](const Node& node, const Tensor& a, const Tensor& b) {
      if (!multiplies_halves(node, a, b)) return multiplies_bytes(node);
      return a.dtype() == bfloat16 &&
             (has_bfloat16_unit || std::ranges::any_of(node.inputs, is_fixed));
    });
  });
}

}  // namespace croton::passes
