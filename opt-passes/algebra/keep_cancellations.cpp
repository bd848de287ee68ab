#include <cmath>

#include "control/control.hpp"
#include "croton/operators.hpp"
#include "croton/type_info.hpp"
#include "ir/coerce.hpp"
#include "passes.hpp"
#include "views.hpp"

namespace croton::passes {

using namespace ir;

namespace {

/// No row of the scalar table, since only compiled code can tell it from a subtraction.
const ScalarOp kUnfusedSubtract{
    .name = "unfused_subtract",
    .arity = 2,
    .real = {"@unfused_subtract($0, $1)", [](double a, double b) { return a - b; }}};

/// A product that the user wrote, negated or not. Those of the chain rule may fuse.
bool is_product(const Tensor& x) {
  const Node& node = node_of(below_views(x));
  return is_map(node, "multiply") || (is_map(node, "negative") && is_product(node.inputs[0]));
}

bool is_negated(const Tensor& product) {
  const Node& node = node_of(below_views(product));
  return is_map(node, "negative") || std::ranges::any_of(node.inputs, [](const Tensor& factor) {
           return is_map(node_of(below_views(factor)), "negative");
         });
}

Tensor with_both_rounded(const Node& node) {
  const bool adds = is_map(node, "add");
  if ((!adds && !is_map(node, "subtract")) || !std::ranges::all_of(node.inputs, is_product) ||
      (adds && std::ranges::none_of(node.inputs, is_negated)))
    return {};
  return map(kUnfusedSubtract, {node.inputs[0], adds ? -node.inputs[1] : node.inputs[1]});
}

/// A radicand or the like, with no product fused into a subtraction: `a * a + b * b - 2 * a * b`
/// must not fall below 0 for equal operands.
Tensor unfused(const Tensor& x, int levels = 3) {
  const Node& node = node_of(x);
  const bool subtracts = is_map(node, "subtract");
  if (levels == 0 || (!subtracts && !is_map(node, "add") && !is_map(node, "divide"))) return x;
  const Tensors terms{unfused(node.inputs[0], levels - 1), unfused(node.inputs[1], levels - 1)};
  if (std::ranges::any_of(terms, is_product) && !is_map(node, "divide")) {
    if (subtracts) return map(kUnfusedSubtract, terms);
    const bool follows_difference = node_of(terms[0]).attributes.scalar == &kUnfusedSubtract;
    if (follows_difference) return map(kUnfusedSubtract, {terms[0], -terms[1]});
  }
  return output_of(with_inputs(pointer_of(x), terms));
}

/// Few factors are multiplied in the order in which they stand.
Tensor product_in_order(const Tensor& x, const std::vector<int>& axes, const Type& type) {
  const Size count = product(picked(x.shape(), axes));
  const Shape shape = joined(type.shape, {count});
  const Tensor rows = reshape(permute(x, joined(other_axes(axes, x.ndim()), axes)), shape);
  Tensor total = filled(type, 1);
  for (std::int64_t i = 0; i < count.value(); ++i) {
    const Tensor factor = slice(rows, Region::along(shape, rows.ndim() - 1, i, 1));
    total = map(kMultiply, {total, reshape(factor, type.shape)});
  }
  return total;
}

Tensor product_in_range(const NodePtr& node) {
  constexpr std::int64_t kFewFactors = 8;
  const Tensor& x = node->inputs[0];
  const std::vector<int>& axes = axes_of(*node);
  const Size count = product(picked(x.shape(), axes));
  if (count.is_static() && count.value() <= kFewFactors)
    return product_in_order(x, axes, node->types[0]);
  // In float32, one lane could lose its digits among the subnormals while the product is normal.
  const Tensor plain = cast(reduce(kMultiply, cast(x, float64), axes), x.dtype());
  const Tensor size = elementwise("abs", {plain});
  const Tensor is_normal = (size >= finfo(x.dtype()).smallest_normal) & (size < HUGE_VAL);
  const auto by_logarithms = [&] {
    const Tensor logarithms = elementwise("log", {elementwise("abs", {cast(x, float64)})});
    const Tensor magnitude = cast(elementwise("exp", {reduce(kAdd, logarithms, axes)}), x.dtype());
    const Tensor signs = reduce(kMultiply, elementwise("copysign", {Operand(1), x}), axes);
    return where(is_normal, plain, signs * magnitude);
  };
  return cond_nodes(reduce(kMinimum, is_normal, axis_range(plain.ndim())),
                    [&] { return std::vector<Tensors>{{plain}, {by_logarithms()}}; })[0];
}

}  // namespace

Graph keep_cancellations(const Graph& graph) {
  return apply_deeply(graph, [](const Graph& body) {
    return rewrite(body, [](const NodePtr& node, const NodePtr&) -> Tensors {
      if (node->types.empty() || !is_floating(node->types[0].dtype)) return {};
      if (node->op == Op::reduce && node->attributes.scalar == &kMultiply)
        return {product_in_range(node)};
      if (is_map(*node, "sqrt")) return outputs_of(with_inputs(node, {unfused(node->inputs[0])}));
      const Tensor rounded = with_both_rounded(*node);
      return rounded.defined() ? Tensors{rounded} : Tensors();
    });
  });
}

}  // namespace croton::passes
