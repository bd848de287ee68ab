// Moves `dequantize` past the nodes that can work on its integers.
//
//   before:  max_pool(dequantize(x, s)) @ dequantize(w, t)
//   after:   dequantize(int32(max_pool(x)) @ int32(w), s * t)

#include <cmath>

#include "croton/operators.hpp"
#include "croton/type_info.hpp"
#include "quantization/in_integers.hpp"
#include "spatial/conv_primitives.hpp"

namespace croton::quantization {
namespace {

using ir::Op;

/// TensorFlow gives a dead channel a bias of a little over 2^30. Together, these two leave room in
/// int32 for rounding.
constexpr double kLargestBias = 0x1p30 + 0x1p20;
constexpr double kLargestSum = 0x1p30 - 0x1p22;

bool keeps_order(const Grid& grid) {
  const std::vector<double> scale = numbers_in(grid.scale);
  return grid.axis < 0 && !scale.empty() && scale[0] > 0;
}

/// How far an integer can be from its zero point.
double reach_of(const Dequantized& x) {
  const auto low = static_cast<double>(iinfo(x.integers.dtype()).min);
  const auto high = static_cast<double>(iinfo(x.integers.dtype()).max);
  const std::vector<double> zeros = numbers_in(x.grid.zero);
  if (zeros.empty()) return high - low;
  return std::max(std::ranges::max(zeros) - low, high - std::ranges::min(zeros));
}

bool fits_int32(const Size& terms, double largest) {
  const Size most = ir::upper_bound(terms);
  return most.is_static() && static_cast<double>(most.value()) * largest < kLargestSum;
}

Tensor integer_product(const ir::Node& node, const Dequantized& a, const Dequantized& b) {
  // Where each operand's own axis of scales goes in the result, if it has one.
  std::array axes{-1, -1};
  Size terms = 1;
  if (node.op == Op::contract) {
    const ir::Labels labels = ir::labels_of(node);
    const auto place = [&](const std::vector<int>& own, int axis) {
      return axis >= 0 && ir::contains(labels.result, own[axis])
                 ? ir::positions_in(labels.result, {own[axis]})[0]
                 : -1;
    };
    axes = {place(labels.a, a.grid.axis), place(labels.b, b.grid.axis)};
    for (const int axis : ir::axis_range(a.integers.ndim()))
      terms = terms * (place(labels.a, axis) < 0 ? a.integers.shape()[axis] : 1);
  } else {
    const bool is_forward = node.primitive == &spatial::kConv;
    const Shape& kernel = b.integers.shape();
    const int outputs = is_forward ? 0 : 1;
    if (b.grid.axis == outputs && kernel[outputs] == node.types[0].shape[1]) axes[1] = 1;
    terms = kernel[1 - outputs] * ir::product(ir::part(kernel, 2));
  }
  if ((a.grid.axis >= 0 && axes[0] < 0) || (b.grid.axis >= 0 && axes[1] < 0) ||
      std::min(axes[0], axes[1]) >= 0 || !a.is_narrow() || !b.is_narrow() ||
      !fits_int32(terms, reach_of(a) * reach_of(b)))
    return {};
  ir::Attributes attributes = node.attributes;
  attributes.scalar = &ir::kMultiply;
  const ir::NodePtr product =
      ir::new_node(*node.primitive, {a.grid.centred(a.integers), b.grid.centred(b.integers)},
                   attributes, {{int32, node.types[0].shape}});
  const Tensor sums = without_zero_points(*product);
  const Grid grid{a.grid.scale * b.grid.scale, ir::literal({}, int32), std::ranges::max(axes)};
  return grid.dequantize(sums.defined() ? sums : ir::output_of(product));
}

/// A bias has the scale of the sums, but for the rounding of a float.
Tensor with_bias(const Dequantized& sums, const Dequantized& bias) {
  Tensor core = bias.integers;
  while (ir::is_view(ir::op_of(core))) core = ir::node_of(core).inputs[0];
  const std::vector<double> own = numbers_in(sums.grid.scale);
  const std::vector<double> other = numbers_in(bias.grid.scale);
  const auto is_near = [](double a, double b) { return std::abs(a - b) <= 1e-5 * std::abs(a); };
  const auto is_small = [](double steps) { return std::abs(steps) <= kLargestBias; };
  const std::vector<double> steps = numbers_in(core);
  if (sums.integers.dtype() != int32 || bias.integers.dtype() != int32 || own.empty() ||
      ir::op_of(sums.grid.scale) != Op::map || sums.grid.axis != bias.grid.axis ||
      !std::ranges::equal(own, other, is_near) || steps.empty() ||
      !std::ranges::all_of(steps, is_small))
    return {};
  return sums.grid.dequantize(ir::map(ir::kAdd, {sums.integers, bias.grid.centred(bias.integers)}));
}

Tensor integer_sum(const ir::Node& node, const Dequantized& x) {
  const Size terms = ir::product(ir::picked(x.integers.shape(), ir::axes_of(node)));
  if (x.grid.axis >= 0 || !x.is_narrow() || !fits_int32(terms, 255)) return {};
  const Tensor zero = ir::cast(x.grid.zero, int32) * ir::cast(ir::size_value(terms), int32);
  return Grid{x.grid.scale, zero}.dequantize(applied_to(node, ir::cast(x.integers, int32)));
}

Tensor integer_concatenation(const ir::Node& node, const Grid& grid) {
  Tensors parts;
  for (const Tensor& input : node.inputs) {
    const std::optional<Dequantized> part = Dequantized::of(input);
    if (!part || grid.axis >= 0 || !part->grid.equals(grid)) return {};
    parts.push_back(part->integers);
  }
  return grid.dequantize(ir::concatenate(parts, node.get<ir::OneAxis>().axis));
}

/// For a node whose first input is `x`.
Tensor moved_past(const ir::Node& node, const Dequantized& x) {
  Grid grid = x.grid;
  const ir::ScalarOp* op = node.attributes.scalar;
  if (node.op == Op::reduce && op == &ir::kAdd) return integer_sum(node, x);
  if (node.op == Op::concatenate) return integer_concatenation(node, grid);
  const bool compares = node.primitive == &spatial::kMaxPool ||
                        (node.op == Op::reduce && (op == &ir::kMaximum || op == &ir::kMinimum));
  // The largest of no reals is minus infinity, which no integer stands for.
  if (compares && keeps_order(grid) && x.is_narrow() &&
      ir::provably_nonnegative(ir::product(ir::part(x.integers.shape(), 1)) - 1) &&
      (node.op != Op::reduce || !ir::contains(ir::axes_of(node), 0)))
    return grid.dequantize(applied_to(node, x.integers));
  if (node.op == Op::map && op->name == "relu" && keeps_order(grid) && x.is_narrow()) {
    return grid.dequantize(
        ir::map(ir::kMaximum, {x.integers, grid.spread(grid.zero, x.integers.shape())}));
  }
  if (!ir::is_view(node.op) && node.op != Op::after && node.op != Op::gather) return {};
  if (grid.axis >= 0) grid.axis = axis_in_view(node, grid.axis);
  if (grid.axis < 0 && x.grid.axis >= 0) return {};
  return grid.dequantize(applied_to(node, x.integers));
}

}  // namespace

int axis_in_view(const ir::Node& view, int axis) {
  const Shape& from = view.inputs[0].shape();
  const Shape& to = view.types[0].shape;
  if (view.op == Op::permute) return ir::inverse_order(ir::axes_of(view))[axis];
  if (view.op == Op::broadcast) return ir::axes_of(view)[axis];
  if (view.op == Op::after) return to[axis] == from[axis] ? axis : -1;
  for (int each = 0; view.op == Op::reshape && each < std::ssize(to); ++each) {
    if (to[each] == from[axis] &&
        ir::product(ir::part(to, 0, each)) == ir::product(ir::part(from, 0, axis)))
      return each;
  }
  return -1;
}

Tensor before_dequantizing(const ir::Node& node) {
  const std::optional<Dequantized> a = Dequantized::of(node.inputs[0]);
  const auto b = node.inputs.size() == 2 ? Dequantized::of(node.inputs[1]) : std::nullopt;
  if (b && node.op == Op::insert && b->grid.axis < 0 && ir::is_filled_with(node.inputs[0], 0)) {
    const Tensor base = ir::broadcast(b->grid.zero, node.types[0].shape);
    return b->grid.dequantize(ir::insert(base, b->integers, ir::region_of(node)));
  }
  if (a && b && node.op == Op::map && node.attributes.scalar == &ir::kAdd) {
    const Tensor sum = with_bias(*a, *b);
    return sum.defined() ? sum : with_bias(*b, *a);
  }
  const bool is_product = node.op == Op::contract || node.primitive == &spatial::kConv ||
                          node.primitive == &spatial::kConvInputGradient;
  if (a && b && is_product) return integer_product(node, *a, *b);
  return a ? moved_past(node, *a) : Tensor();
}

}  // namespace croton::quantization
