// Takes the zero points out of an integer product, so that its factors are plain bytes.
//
//   before:  (int32(x) - a) @ (int32(w) - b)
//   after:   int32(x) @ int32(w) - a * sum(int32(w) - b, axis=0) - b * sum(int32(x), axis=1)

#include "croton/operators.hpp"
#include "ir/rewrite.hpp"
#include "quantization/in_integers.hpp"
#include "spatial/conv_primitives.hpp"

namespace croton::quantization {
namespace {

using ir::Op;

bool only_rearranges(const ir::Node& node) { return ir::is_view(node.op) || node.op == Op::after; }
bool is_cast(const ir::Node& node) {
  return node.op == Op::map && node.attributes.scalar == &ir::kCast;
}

/// The one value that a tensor repeats, as a scalar, or an undefined tensor.
Tensor as_scalar(Tensor x) {
  while (x.size() != 1 && only_rearranges(ir::node_of(x))) x = ir::node_of(x).inputs[0];
  return x.size() == 1 ? ir::reshape(x, {}) : Tensor();
}

/// The tensor without `axes`, if its views show that it does not vary along them.
Tensor without_axes(const Tensor& x, const std::vector<int>& axes) {
  const std::vector<int> kept = ir::other_axes(axes, x.ndim());
  const Shape shape = ir::picked(x.shape(), kept);
  if (const Tensor scalar = as_scalar(x); scalar.defined()) return ir::broadcast(scalar, shape);
  std::vector<int> followed = axes;
  for (const ir::Node* view = &ir::node_of(x); !followed.empty();
       view = &ir::node_of(view->inputs[0])) {
    if (view->op == Op::permute) {
      followed = ir::picked(ir::axes_of(*view), followed);
    } else if (view->op == Op::broadcast) {
      std::erase_if(followed, [&](int axis) { return !ir::contains(ir::axes_of(*view), axis); });
      followed = ir::positions_in(ir::axes_of(*view), followed);
    } else if (view->op != Op::after) {
      return {};
    }
  }
  ir::Region first = ir::Region::whole(x.shape());
  for (const int axis : axes) first.shape[axis] = 1;
  return ir::provably_nonnegative(ir::product(ir::picked(x.shape(), axes)) - 1)
             ? ir::reshape(ir::slice(x, first), shape)
             : Tensor();
}

/// An operand that is int32(bytes) - zero.
struct Factor {
  Tensor bytes;
  /// int32, of the same shape.
  Tensor zero;
  bool is_weight = false;

  static std::optional<Factor> of(const Tensor& x, int depth = 24) {
    const ir::Node& node = ir::node_of(x);
    if (is_cast(node) && (node.inputs[0].dtype() == int8 || node.inputs[0].dtype() == uint8)) {
      const bool is_weight = !ir::has_any({.outputs = node.inputs}, {Op::input});
      return Factor{node.inputs[0], ir::zeros_of(ir::type_of(x)), is_weight};
    }
    const bool subtracts = node.op == Op::map && node.attributes.scalar == &ir::kSubtract &&
                           is_cast(ir::node_of(node.inputs[0]));
    const bool pads = node.op == Op::insert && ir::is_filled_with(node.inputs[0], 0);
    if (depth == 0 || (!subtracts && !pads && !only_rearranges(node))) return std::nullopt;
    std::optional<Factor> inner = of(node.inputs[pads ? 1 : 0], depth - 1);
    if (!inner) return std::nullopt;
    if (subtracts) return Factor{inner->bytes, node.inputs[1], inner->is_weight};
    if (!pads)
      return Factor{applied_to(node, inner->bytes), applied_to(node, inner->zero),
                    inner->is_weight};
    const Tensor fill = inner->zero_as_byte();
    if (!fill.defined()) return std::nullopt;
    return Factor{ir::insert(ir::broadcast(fill, x.shape()), inner->bytes, ir::region_of(node)),
                  ir::broadcast(as_scalar(inner->zero), x.shape()), inner->is_weight};
  }

  /// What padding must hold, if the zero point is one number that the bytes can have.
  Tensor zero_as_byte() const {
    Tensor scalar = as_scalar(zero);
    if (!scalar.defined()) return {};
    if (const std::vector<double> known = numbers_in(scalar); !known.empty()) {
      const Tensor byte = constant_of(known, bytes.dtype());
      return numbers_in(byte) == known ? byte : Tensor();
    }
    while (ir::op_of(scalar) == Op::reshape) scalar = ir::node_of(scalar).inputs[0];
    const ir::Node& node = ir::node_of(scalar);
    return is_cast(node) && node.inputs[0].dtype() == bytes.dtype()
               ? ir::reshape(node.inputs[0], {})
               : Tensor();
  }

  /// The sign is changed below any views, where each element stands once.
  Tensor bytes_as(DType dtype) const {
    if (bytes.dtype() == dtype) return bytes;
    std::vector<const ir::Node*> views;
    Tensor core = bytes;
    for (; only_rearranges(ir::node_of(core)); core = views.back()->inputs[0])
      views.push_back(&ir::node_of(core));
    core = with_other_sign(core);
    for (auto view = views.rbegin(); view != views.rend(); ++view) core = applied_to(**view, core);
    return core;
  }

  /// The zero point for `bytes_as(dtype)`, without the summed axes. Nothing if it varies along
  /// them, and an undefined tensor if it is 0.
  std::optional<Tensor> zero_for(DType dtype, const std::vector<int>& summed) const {
    const int shift = bytes.dtype() == dtype ? 0 : (dtype == uint8 ? 128 : -128);
    Tensor core = zero;
    while (only_rearranges(ir::node_of(core))) core = ir::node_of(core).inputs[0];
    if (numbers_in(core) == std::vector<double>{-1.0 * shift}) return Tensor();
    const Tensor kept = without_axes(zero, summed);
    return kept.defined() ? std::optional(shift == 0 ? kept : kept + shift) : std::nullopt;
  }
};

Tensor summed(const Tensor& bytes, const std::vector<int>& axes) {
  return ir::reduce(ir::kAdd, ir::cast(bytes, int32), axes);
}

Tensor plain_contraction(const ir::Node& node, Factor left, Factor right) {
  ir::Labels labels = ir::labels_of(node);
  const Shape& shape = node.types[0].shape;
  std::vector<int> long_labels = labels.result;
  std::erase_if(long_labels, [&](int label) { return shape[label] == 1; });
  // The right factor is the one that a matrix unit takes in panels.
  const bool ends_left = !long_labels.empty() && !ir::contains(labels.b, long_labels.back());
  if (left.is_weight != right.is_weight ? left.is_weight : ends_left) {
    std::swap(left, right);
    std::swap(labels.a, labels.b);
  }
  const auto depth_axes = [&](const std::vector<int>& own) {
    std::vector<int> axes = ir::axis_range(static_cast<int>(own.size()));
    std::erase_if(axes, [&](int axis) { return ir::contains(labels.result, own[axis]); });
    return axes;
  };
  const std::optional<Tensor> left_zero = left.zero_for(uint8, depth_axes(labels.a));
  const std::optional<Tensor> right_zero = right.zero_for(int8, depth_axes(labels.b));
  if (!left_zero || !right_zero) return {};

  std::vector<int> order = labels.result;
  std::ranges::sort(order, {},
                    [&](int label) { return std::pair(!ir::contains(labels.a, label), label); });
  const auto over_result = [&](const Tensor& x, std::vector<int> own) {
    std::erase_if(own, [&](int label) { return !ir::contains(order, label); });
    const std::vector<int> places = ir::positions_in(order, own);
    std::vector<int> sorted = places;
    std::ranges::sort(sorted);
    return ir::broadcast(ir::permute(x, ir::positions_in(places, sorted)), ir::picked(shape, order),
                         sorted);
  };
  const Tensor a = left.bytes_as(uint8);
  const Tensor b = right.bytes_as(int8);
  Tensor sums = ir::contract(ir::cast(a, int32), ir::cast(b, int32), {labels.a, labels.b, order});
  if (right_zero->defined()) {
    sums = sums - over_result(*right_zero, labels.b) *
                      over_result(summed(a, depth_axes(labels.a)), labels.a);
  }
  if (left_zero->defined()) {
    Tensor totals = summed(b, depth_axes(labels.b));
    const Size terms = ir::product(ir::picked(b.shape(), depth_axes(labels.b)));
    if (right_zero->defined())
      totals = totals - *right_zero * ir::cast(ir::size_value(terms), int32);
    sums = sums + over_result(-*left_zero, labels.a) * over_result(totals, labels.b);
  }
  return ir::permute(sums, ir::positions_in(order, labels.result));
}

/// For each output, the sum of the inputs in its window.
Tensor input_sums(const Tensor& x, const spatial::Convolution& conv, const Shape& result) {
  const Size& items = result[0];
  const Shape grouped =
      ir::joined({items, conv.groups, x.shape(1) / conv.groups}, ir::part(x.shape(), 2));
  const Tensor windows = spatial::windows(summed(ir::reshape(x, grouped), {2}), conv.slides);
  const Tensor totals = ir::reduce(ir::kAdd, windows, ir::axis_range(x.ndim(), windows.ndim()));
  const Shape spread =
      ir::joined({items, conv.groups, result[1] / conv.groups}, ir::part(result, 2));
  return conv.groups == 1
             ? ir::spread(ir::reshape(totals, ir::joined({items}, ir::part(result, 2))), result,
                          {1})
             : ir::reshape(ir::spread(totals, spread, {2}), result);
}

Tensor plain_convolution(const ir::Node& node, const Factor& input, const Factor& kernel) {
  spatial::Convolution conv = spatial::Convolution::of(node.attributes);
  const Shape& shape = node.types[0].shape;
  const std::vector<int> depth = ir::axis_range(1, kernel.bytes.ndim());
  // A depthwise convolution runs on no matrix unit, so its kernel may be of any kind.
  const bool is_depthwise =
      conv.groups > 1 && shape[1] == conv.groups && kernel.bytes.shape(1) == 1;
  const std::optional<Tensor> kernel_zero = kernel.zero_for(int8, depth);
  Tensor fill = input.zero_as_byte();
  if (!fill.defined() || !kernel_zero) return {};

  const DType dtype = is_depthwise ? input.bytes.dtype() : uint8;
  if (fill.dtype() != dtype) {
    const std::vector<double> known = numbers_in(fill);
    fill = known.empty() ? with_other_sign(fill) : constant_of({known[0] + 128}, uint8);
  }
  const Tensor x = spatial::padded(input.bytes_as(dtype), conv.slides, fill);
  for (spatial::Slide& slide : conv.slides) {
    slide.size = slide.before + slide.size + slide.after;
    slide.before = slide.after = 0;
  }
  const bool is_symmetric = !kernel_zero->defined();
  Tensor sums = conv.output(ir::cast(x, int32), is_depthwise && !is_symmetric
                                                    ? node.inputs[1]
                                                    : ir::cast(kernel.bytes_as(int8), int32));
  if (!is_depthwise && !is_symmetric)
    sums = sums - ir::broadcast(*kernel_zero, shape, {1}) * input_sums(x, conv, shape);
  if (ir::is_filled_with(fill, 0)) return sums;
  const Tensor offsets = -ir::cast(fill, int32) * ir::reduce(ir::kAdd, node.inputs[1], depth);
  return sums + ir::broadcast(offsets, shape, {1});
}

}  // namespace

Tensor without_zero_points(const ir::Node& node) {
  const bool is_transposed = node.primitive == &spatial::kConvInputGradient;
  if (node.op != Op::contract && node.primitive != &spatial::kConv && !is_transposed) return {};
  const std::optional<Factor> left = Factor::of(node.inputs[0]);
  const std::optional<Factor> right = Factor::of(node.inputs[1]);
  if (!left || !right) return {};
  if (node.op == Op::contract) return plain_contraction(node, *left, *right);
  if (!is_transposed) return plain_convolution(node, *left, *right);
  const std::uint64_t mark = ir::next_serial();
  const auto each_phase = [](const ir::NodePtr& part, const ir::NodePtr&) {
    const Tensor plain = part->op == Op::contract ? without_zero_points(*part) : Tensor();
    return plain.defined() ? Tensors{plain} : Tensors();
  };
  const Tensors phases = node.primitive->decompose(node.inputs, node.attributes);
  return ir::rewrite({.outputs = phases}, each_phase, mark).outputs[0];
}

}  // namespace croton::quantization
