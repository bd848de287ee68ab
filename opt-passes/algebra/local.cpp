#include "algebra/local.hpp"

#include <cmath>

#include "ir/build.hpp"
#include "plan/stages.hpp"
#include "rules/pattern.hpp"
#include "rules/rewrite_log.hpp"
#include "views.hpp"

namespace croton::passes {

using namespace ir;

namespace {

/// For each axis of a view's input, the view's axis that it becomes, or -1 for one of length 1.
/// Nothing unless the view only adds, drops or reorders axes.
std::optional<std::vector<int>> axes_through(const Node& view) {
  if (view.op == Op::broadcast) return axes_of(view);
  if (view.op == Op::permute) return inverse_order(axes_of(view));
  if (view.op != Op::reshape) return std::nullopt;
  const Shape& shape = view.types[0].shape;
  std::vector<int> axes;
  auto next = shape.begin();
  for (const Size& size : view.inputs[0].shape()) {
    if (size != 1)
      next = std::find_if(next, shape.end(), [](const Size& other) { return other != 1; });
    if (size != 1 && (next == shape.end() || *next != size)) return std::nullopt;
    axes.push_back(size == 1 ? -1 : static_cast<int>(next++ - shape.begin()));
  }
  return axes;
}

/// The view of a slice, in place of the slice of a view, so that it can reach what lies below.
Tensor slice_before(const Node& view, const std::vector<int>& axes, const Region& region) {
  if (contains(region.shape, 0) || !is_static(region.starts)) return {};
  Region below = Region::whole(view.inputs[0].shape());
  for (std::size_t axis = 0; axis < axes.size(); ++axis) {
    if (axes[axis] < 0) continue;
    below.starts[axis] = region.starts[axes[axis]];
    below.steps[axis] = region.steps[axes[axis]];
    below.shape[axis] = region.shape[axes[axis]];
  }
  const Tensor source = slice(view.inputs[0], below);
  if (view.op == Op::permute) return permute(source, axes_of(view));
  if (view.op == Op::broadcast) return broadcast(source, region.shape, axes);
  return source.size() == product(region.shape) ? reshape(source, region.shape) : Tensor();
}

Tensor slice_of(const Node& inner, Region region, Pieces& pieces) {
  if (const auto axes = axes_through(inner)) return slice_before(inner, *axes, region);
  if (inner.op == Op::slice) {
    const Region below = region_of(inner);
    for (std::size_t axis = 0; axis < region.starts.size(); ++axis) {
      region.starts[axis] = below.starts[axis] + region.starts[axis] * below.steps[axis];
      region.steps[axis] *= below.steps[axis];
    }
    return slice(inner.inputs[0], region);
  }
  // A loop, since appending again and again nests concatenations to any depth.
  const Tensor* piece = nullptr;
  while (const Tensor* next = pieces.holding(piece != nullptr ? node_of(*piece) : inner, region))
    piece = next;
  return piece != nullptr ? slice(*piece, region) : Tensor();
}

/// Exporters transpose a batch of matrices by merging its axes, permuting, and splitting them
/// again. That is one permutation of the source, which needs no copy.
Tensor permuted_in_place(const Node& permutation, const Shape& shape) {
  const Node& merge = node_of(permutation.inputs[0]);
  if (merge.op != Op::reshape) return {};
  const Tensor& source = merge.inputs[0];
  std::vector<std::vector<int>> groups;
  int next = 0;
  for (const Size& size : merge.types[0].shape) {
    std::vector<int>& group = groups.emplace_back();
    while (product(picked(source.shape(), group)) != size) {
      if (next == source.ndim()) return {};
      group.push_back(next++);
    }
  }
  std::vector<int> order;
  for (const int axis : axes_of(permutation)) order = joined(order, groups[axis]);
  return next == source.ndim() && picked(source.shape(), order) == shape ? permute(source, order)
                                                                         : Tensor();
}

/// The operation on the broadcasts' sources, over only the axes along which one of them varies.
Tensor map_before_broadcast(const Node& node) {
  std::vector<int> axes;
  for (const Tensor& input : node.inputs) {
    if (op_of(input) != Op::broadcast) return {};
    for (const int axis : axes_of(node_of(input))) {
      if (!contains(axes, axis)) axes.push_back(axis);
    }
  }
  const Type& type = node.types[0];
  if (axes.size() == type.shape.size()) return {};
  std::ranges::sort(axes);
  const Shape shape = picked(type.shape, axes);
  Tensors inputs;
  for (const Tensor& input : node.inputs) {
    inputs.push_back(
        broadcast(node_of(input).inputs[0], shape, positions_in(axes, axes_of(node_of(input)))));
  }
  return broadcast(
      output_of(new_node(*node.primitive, inputs, node.attributes, {{type.dtype, shape}})),
      type.shape, axes);
}

/// `(y + a) + b` as `y + (a + b)`, for integers where `a` and `b` are vectors along one axis.
Tensor with_merged_offsets(const Node& sum) {
  const Node& inner = node_of(sum.inputs[0]);
  if (!is_integer(sum.types[0].dtype) || inner.op != Op::map || inner.attributes.scalar != &kAdd)
    return {};
  const Shape& shape = sum.types[0].shape;
  const auto long_axes = [&](const Tensor& x) {
    std::vector<int> axes = axis_range(x.ndim());
    const Shape strides = strides_of(x);
    std::erase_if(axes, [&](int axis) { return strides[axis] == 0 || shape[axis] == 1; });
    return axes;
  };
  const std::vector<int> axes = long_axes(inner.inputs[1]);
  if (axes.size() != 1 || axes != long_axes(sum.inputs[1]) || product(shape) == shape[axes[0]])
    return {};
  const auto vector = [&](const Tensor& x) { return reshape(below_views(x), {shape[axes[0]]}); };
  const auto is_whole = [&](const Tensor& x) {
    return below_views(x).size() == shape[axes[0]] && strides_of(x)[axes[0]] == 1;
  };
  if (!is_whole(inner.inputs[1]) || !is_whole(sum.inputs[1])) return {};
  const Tensor offsets = map(kAdd, {vector(inner.inputs[1]), vector(sum.inputs[1])});
  return map(kAdd, {inner.inputs[0], broadcast(offsets, shape, axes)});
}

/// pow for an exponent of k + 1/2, as in distances, through a square root.
Tensor half_integer_power(const Tensor& x, double exponent) {
  const double whole = std::fabs(exponent) - 0.5;
  if (whole != std::floor(whole) || whole > 2) return {};
  const Type& type = type_of(x);
  // Unlike sqrt, pow takes minus infinity for infinity, and -0 for 0.
  const Tensor is_lowest = map(scalar_op("equal"), {x, filled(type, -HUGE_VAL)});
  const Tensor base =
      map(kWhere, {is_lowest, filled(type, HUGE_VAL), map(kAdd, {x, zeros_of(type)})});
  Tensor root = map(scalar_op("sqrt"), {base});
  if (exponent < 0) root = map(scalar_op("divide"), {filled(type, 1), root});
  const Tensor square = exponent < 0 ? map(kMultiply, {root, root}) : base;
  for (int i = 0; i < static_cast<int>(whole); ++i) root = map(kMultiply, {root, square});
  return root;
}

/// `(y * c) * factor` or `(y / c) * factor` as one product. That rounds no more often.
Tensor with_merged_factors(const ScalarOp& op, const Tensor& x, double factor) {
  const Node& inner = node_of(x);
  const bool divides = inner.op == Op::map && inner.attributes.scalar->name == "divide";
  const bool multiplies = inner.op == Op::map && (inner.attributes.scalar == &kMultiply ||
                                                  inner.attributes.scalar == &kChain);
  for (int i = divides ? 1 : 0; (divides || multiplies) && i < 2; ++i) {
    const std::optional<runtime::Number> known = uniform_value(inner.inputs[i]);
    if (!known) continue;
    const double merged = divides ? factor / known->real : factor * known->real;
    if (x.dtype() == float64 ? std::isnormal(merged) : std::isnormal(static_cast<float>(merged)))
      return map(op, {inner.inputs[1 - i], filled(type_of(x), merged)});
  }
  return {};
}

Tensor with_known_operand(const ScalarOp& op, const Tensor& x, double value, bool known_is_second) {
  const Type& type = type_of(x);
  if (!is_floating(type.dtype)) return &op == &kAdd && value == 0 ? x : Tensor();
  if (&op == &kMaskedChain && std::isfinite(value) && value != 0)
    return map(kChain, {x, filled(type, value)});
  if (&op == &kMultiply || &op == &kChain)
    return noted("merge-factors", with_merged_factors(op, x, value));
  if (!known_is_second) return {};
  if (&op == &kSubtract && value == 0 && !std::signbit(value)) return x;
  if (op.name == "pow") return noted("power-by-root", half_integer_power(x, value));
  int exponent = 0;
  const bool exact_inverse =
      std::fabs(std::frexp(value, &exponent)) == 0.5 && std::abs(exponent) < 100;
  return op.name == "divide" && exact_inverse ? map(kMultiply, {x, filled(type, 1 / value)})
                                              : Tensor();
}

/// A normalisation divides many elements by one `sqrt(variance + eps)`, whose reciprocal is in
/// range.
Tensor by_reciprocal_root(const Node& quotient) {
  const Node& divisor = node_of(quotient.inputs[1]);
  if (divisor.op != Op::broadcast || divisor.inputs[0].size() == quotient.inputs[1].size())
    return {};
  const Tensor& roots = divisor.inputs[0];
  const Node& root = node_of(below_views(roots));
  if (!is_map(root, "sqrt") || !is_map(node_of(root.inputs[0]), "add") ||
      std::ranges::none_of(node_of(root.inputs[0]).inputs,
                           [](const Tensor& x) { return uniform_value(x).has_value(); }))
    return {};
  const Tensor reciprocals = map(*quotient.attributes.scalar, {filled(type_of(roots), 1), roots});
  return map(kMultiply, {quotient.inputs[0],
                         broadcast(reciprocals, divisor.types[0].shape, axes_of(divisor))});
}

/// `sum + insert(zeros, ...)` as an insert into `sum`, and likewise for a scatter.
Tensor added_in_place(const Tensor& sum, const Node& sparse) {
  const bool adds =
      (sparse.op == Op::insert || sparse.op == Op::scatter) && sparse.attributes.scalar == &kAdd;
  if (!adds || !is_filled_with(sparse.inputs[0], 0)) return {};
  return output_of(new_node(*sparse.primitive, joined({sum}, part(sparse.inputs, 1)),
                            sparse.attributes, sparse.types));
}

}  // namespace

const Tensor* Pieces::holding(const Node& node, Region& region) {
  if (node.op != Op::concatenate) return nullptr;
  const int axis = node.get<OneAxis>().axis;
  Shape& ends = ends_[&node];
  for (std::size_t i = ends.size(); i < node.inputs.size(); ++i)
    ends.push_back((i > 0 ? ends.back() : 0) + node.inputs[i].shape()[axis]);
  const Size& start = region.starts[axis];
  const auto end = std::ranges::partition_point(
      ends, [&](const Size& earlier) { return provably_nonnegative(start - earlier); });
  if (end == ends.end() || region.steps[axis] != 1) return nullptr;
  const Size within = start - (end == ends.begin() ? 0 : end[-1]);
  if (!provably_nonnegative(within) || !provably_nonnegative(*end - start - region.shape[axis]))
    return nullptr;
  region.starts[axis] = within;
  return &node.inputs[end - ends.begin()];
}

Tensor AbsentTerms::like(const Type& type) {
  Tensor& zero = zeros_[static_cast<std::size_t>(type.dtype)];
  if (!zero.defined()) zero = literal({}, type.dtype);
  return type.shape.empty() ? zero : broadcast(zero, type.shape);
}

Tensor AbsentTerms::drop(const ScalarOp& op, const Tensors& operands) {
  const auto is_absent = [&](int i) {
    const Tensor& core =
        op_of(operands[i]) == Op::broadcast ? node_of(operands[i]).inputs[0] : operands[i];
    return core.is(like({core.dtype(), {}}));
  };
  const Type& type = type_of(operands.back());
  if (&op == &kChain || &op == &kMaskedChain) {
    if (is_filled_with(operands[0], 0) || is_filled_with(operands[1], 0)) return like(type);
    if (is_filled_with(operands[0], 1) || is_filled_with(operands[1], 1))
      return operands[is_filled_with(operands[0], 1) ? 1 : 0];
  }
  if ((&op == &kAdd || &op == &kSubtract) && is_absent(1)) return operands[0];
  if (&op == &kAdd && is_absent(0)) return operands[1];
  if (&op == &kSubtract && is_absent(0)) return map(kNegative, {operands[1]});
  const bool is_zero = (&op == &kNegative && is_absent(0)) ||
                       (&op == &kWhere && is_absent(1) && is_filled_with(operands[2], 0));
  return is_zero ? like(type) : Tensor();
}

Tensor simplify_view(const Node& node, Pieces& pieces) {
  const Tensor& input = node.inputs[0];
  const Node& inner = node_of(input);
  const Shape& shape = node.types[0].shape;
  if (input.shape() == shape && (node.op == Op::reshape || node.op == Op::broadcast)) return input;
  if (inner.op == Op::broadcast && axes_of(inner).empty()) return broadcast(inner.inputs[0], shape);
  if (node.op == Op::slice) {
    const Region region = region_of(node);
    return slice(input, region).is(input) ? input : slice_of(inner, region, pieces);
  }
  if (node.op == Op::reshape && inner.op == Op::permute) return permuted_in_place(inner, shape);
  if (inner.op != node.op) return {};
  if (node.op == Op::reshape) return reshape(inner.inputs[0], shape);
  if (node.op == Op::permute)
    return permute(inner.inputs[0], picked(axes_of(inner), axes_of(node)));
  if (node.op == Op::broadcast)
    return broadcast(inner.inputs[0], shape, picked(axes_of(node), axes_of(inner)));
  return {};
}

Tensor simplify_map(const Node& node) {
  const ScalarOp& op = *node.attributes.scalar;
  if (Tensor smaller = map_before_broadcast(node); smaller.defined()) return smaller;
  if (Tensor sum = &op == &kAdd ? with_merged_offsets(node) : Tensor(); sum.defined()) return sum;
  if (Tensor product = op.name == "divide" ? by_reciprocal_root(node) : Tensor(); product.defined())
    return noted("reciprocal-root", product);
  for (const int i : axis_range(op.arity)) {
    const std::optional<runtime::Number> known = uniform_value(node.inputs[i]);
    if (known && &op == &kWhere && i == 0) return node.inputs[known->integer != 0 ? 1 : 2];
    if (!known || op.arity != 2) continue;
    const double value = runtime::convert(*known, node.inputs[i].dtype(), float64).real;
    if (Tensor result = with_known_operand(op, node.inputs[1 - i], value, i == 1); result.defined())
      return result;
  }
  return {};
}

Tensor simplify_sum(const Node& node) {
  const Node& terms = node_of(node.inputs[0]);
  const Type& type = node.types[0];
  const Size count = product(picked(node.inputs[0].shape(), axes_of(node)));
  // A count of 0 times an infinity would be NaN.
  if (node.attributes.scalar != &kAdd || !is_floating(type.dtype) || terms.op != Op::broadcast ||
      !axes_of(terms).empty() || !count.is_static() || count == 0)
    return {};
  return broadcast(map(kMultiply, {terms.inputs[0],
                                   filled({type.dtype, {}}, static_cast<double>(count.value()))}),
                   type.shape);
}

Tensor absorb_input(const Node& node, const std::function<bool(int input)>& is_last_use) {
  if (node.op == Op::permute && op_of(node.inputs[0]) == Op::contract && is_last_use(0)) {
    const Node& product = node_of(node.inputs[0]);
    Labels labels = labels_of(product);
    // A product writes whole vectors only along its last axis.
    if (axes_of(node).back() != node.inputs[0].ndim() - 1) return {};
    labels.result = picked(labels.result, axes_of(node));
    return contract(product.inputs[0], product.inputs[1], labels, *product.attributes.scalar);
  }
  for (int i = 1; node.op == Op::map && node.attributes.scalar == &kAdd && i >= 0; --i) {
    Tensor sum = is_last_use(i) ? noted("add-in-place",
                                        added_in_place(node.inputs[1 - i], node_of(node.inputs[i])))
                                : Tensor();
    if (sum.defined()) return sum;
  }
  return {};
}

}  // namespace croton::passes
