// Quantised layers, in the forms that runtimes replace by their integer kernels:
//
//   QuantizeLinear(Conv(DequantizeLinear(x), DequantizeLinear(w), DequantizeLinear(bias)))

#include <cmath>

#include "croton/croton.hpp"
#include "export/writer.hpp"
#include "quantization/grid.hpp"
#include "spatial/conv_primitives.hpp"

namespace croton::onnx {
namespace {

using ir::Op;
using quantization::Grid;
using quantization::numbers_in;

/// What `x` only reshapes.
Tensor unshaped(Tensor x) {
  while (ir::op_of(x) == Op::reshape) x = ir::node_of(x).inputs[0];
  return x;
}

bool is_dequantized(const Tensor& x) {
  return ir::node_of(x).primitive == &quantization::kDequantize;
}

/// The dequantised vector that `x` repeats along its other axes, or an undefined tensor.
Tensor bias_along(Tensor x, int axis) {
  const Size length = x.shape(axis);
  if (const ir::Node& node = ir::node_of(x); node.op == Op::broadcast) {
    if (length != 1 && !ir::contains(ir::axes_of(node), axis)) return {};
    x = node.inputs[0];
  }
  x = unshaped(x);
  return is_dequantized(x) && x.shape() == Shape{length} ? x : Tensor();
}

std::string biased_convolution(Writer& writer, const Tensor& sums, const Tensor& addend) {
  const ir::Node& node = ir::node_of(sums);
  if (node.primitive != &spatial::kConv) return "";
  const Tensor bias = bias_along(addend, 1);
  return bias.defined() ? write_convolution(writer, node, bias) : "";
}

std::string global_mean(Writer& writer, const Tensor& sums, const Tensor& count) {
  const ir::Node& node = ir::node_of(unshaped(sums));
  if (node.op != Op::reduce || node.attributes.scalar != &ir::kAdd) return "";
  const Tensor& x = node.inputs[0];
  if (!is_dequantized(x) || x.ndim() < 3 || ir::axes_of(node) != ir::axis_range(2, x.ndim()))
    return "";
  const Size area = ir::product(ir::part(x.shape(), 2));
  if (!area.is_static() || numbers_in(count) != std::vector{static_cast<double>(area.value())})
    return "";
  const Shape shape = ir::joined(node.types[0].shape, Shape(x.ndim() - 2, 1));
  const Tensor means = writer.adopt(writer.add("GlobalAveragePool", {writer(x)}), {float32, shape});
  return writer(ir::reshape(means, sums.shape()));
}

/// A tensor as the constant bounds on another one.
struct Clipped {
  explicit Clipped(Tensor x) : source(std::move(x)) {
    while (take_bound(ir::node_of(source))) continue;
  }

  bool take_bound(const ir::Node& node) {
    const ir::ScalarOp* op = node.op == Op::map ? node.attributes.scalar : nullptr;
    if (op == nullptr) return false;
    std::vector<double> bound;
    if (op->name == "relu") bound = {0};
    if (op == &ir::kMaximum || op == &ir::kMinimum) bound = numbers_in(node.inputs[1]);
    if (bound.size() != 1 || std::isnan(bound[0])) return false;
    (op == &ir::kMinimum ? high : low) = std::clamp(static_cast<float>(bound[0]), low, high);
    source = node.inputs[0];
    return true;
  }

  Tensor source;
  float low = -HUGE_VALF;
  float high = HUGE_VALF;
};

/// Nothing may stand between a layer and its QuantizeLinear. So a clip that saturation does anyway
/// is left out, and any other follows a first rounding, which changes no result.
std::string reals_for(Writer& writer, const Tensor& reals, const Grid& grid) {
  const Clipped clipped(reals);
  const std::vector<double> scale = numbers_in(grid.scale);
  const std::vector<double> zero = numbers_in(grid.zero);
  if (clipped.source.is(reals) || scale.size() != 1 || zero.size() != 1 ||
      !std::isnormal(static_cast<float>(scale[0])) || scale[0] < 0)
    return writer(reals);
  const auto step_of = [&](float real) {
    return std::rint(real / static_cast<float>(scale[0])) + zero[0];
  };
  const auto range = iinfo(grid.zero.dtype());
  if (step_of(clipped.low) <= static_cast<double>(range.min) &&
      step_of(clipped.high) >= static_cast<double>(range.max))
    return writer(clipped.source);
  const Tensor rounded = is_dequantized(clipped.source)
                             ? clipped.source
                             : grid.dequantize(grid.quantize(clipped.source));
  return writer.add("Clip", {writer(rounded), writer.constant(Array::scalar(clipped.low)),
                             writer.constant(Array::scalar(clipped.high))});
}

}  // namespace

/// Opset 20 has these operators for bytes, and dequantises int32 if its zero point is 0.
Names write_on_grid(Writer& writer, const ir::Node& node) {
  const Grid grid = Grid::of(node);
  const Tensor& x = node.inputs[0];
  const bool quantizes = node.primitive == &quantization::kQuantize;
  const bool is_bias =
      !quantizes && grid.zero.dtype() == int32 && numbers_in(grid.zero) == std::vector{0.0};
  if (itemsize(grid.zero.dtype()) != 1 && !is_bias) return {};
  const Shape shape = grid.axis < 0 ? Shape() : Shape{x.shape()[grid.axis]};
  const auto parameter = [&](const Tensor& given) {
    std::vector<double> numbers = numbers_in(given);
    if (numbers.empty() || !ir::is_static(shape)) return writer(broadcast_to(given, shape));
    // Runtimes fuse these operators only if their parameters are plain constants.
    numbers.resize(ir::product(shape).value(), numbers[0]);
    const Array value = Array::from(numbers, ir::value_of(shape, {})).astype(given.dtype());
    // ONNX Runtime may change the type of a weight's zero point, so none shares one.
    return ir::op_of(x) == Op::constant ? writer.own_constant(value) : writer.constant(value);
  };
  return {writer.add(quantizes ? "QuantizeLinear" : "DequantizeLinear",
                     {quantizes ? reals_for(writer, x, grid) : writer(x), parameter(grid.scale),
                      parameter(grid.zero)},
                     grid.axis < 0 ? Attributes() : Attributes{{"axis", std::int64_t{grid.axis}}})};
}

std::string write_quantized_layer(Writer& writer, const ir::Node& node) {
  const Tensors& in = node.inputs;
  if (node.attributes.scalar == &ir::kAdd) {
    const std::string name = biased_convolution(writer, in[0], in[1]);
    return name.empty() ? biased_convolution(writer, in[1], in[0]) : name;
  }
  return node.attributes.scalar->name == "divide" ? global_mean(writer, in[0], in[1]) : "";
}

}  // namespace croton::onnx
