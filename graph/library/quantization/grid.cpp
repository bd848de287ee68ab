#include "quantization/grid.hpp"

#include <cmath>

#include "croton/elementwise.hpp"
#include "croton/operators.hpp"
#include "croton/quantization.hpp"
#include "croton/type_info.hpp"
#include "functions/arguments.hpp"
#include "ir/verify.hpp"

namespace croton {
namespace quantization {
namespace {

struct Quantizing {
  std::int64_t axis = -1;
  Rounding rounding = Rounding::onnx;
  void list(auto& each) { each(axis, rounding); }
};

Grid grid_of(const Tensors& inputs, const ir::Attributes& attributes) {
  const auto& [axis, rounding] = attributes.typed.get<Quantizing>();
  return {inputs[1], inputs[2], static_cast<int>(axis), rounding};
}

Tensor make(const ir::Primitive& primitive, const Tensor& x, const Grid& grid) {
  const bool has_axis = grid.scale.ndim() + grid.zero.ndim() > 0;
  const DType dtype = &primitive == &kQuantize ? grid.zero.dtype() : float32;
  return ir::make_node(primitive, {x, grid.scale, grid.zero},
                       {Quantizing{has_axis ? grid.axis : -1, grid.rounding}}, {dtype, x.shape()});
}

Tensors decompose_quantize(const Tensors& inputs, const ir::Attributes& attributes) {
  const Grid grid = grid_of(inputs, attributes);
  const Shape& shape = inputs[0].shape();
  const DType dtype = grid.zero.dtype();
  const Tensor steps = inputs[0] / grid.spread(grid.scale, shape);
  if (grid.rounding == Rounding::onnx)
    return {ir::cast(rint(steps) + grid.spread(ir::cast(grid.zero, float32), shape), dtype)};
  // Adding a whole half would carry the largest float below it up to 1.
  const Tensor nudged = steps + copysign(ir::filled(ir::type_of(steps), 0.49999997), steps);
  const DType wide = itemsize(dtype) == 4 ? int64 : int32;
  const Tensor whole = ir::cast(ir::cast(nudged, itemsize(dtype) == 1 ? int16 : int32), wide);
  const Tensor zero = grid.spread(ir::cast(grid.zero, wide), shape);
  return {ir::cast(
      clip(whole, iinfo(dtype).min - zero, static_cast<std::int64_t>(iinfo(dtype).max) - zero) +
          zero,
      dtype)};
}

Tensors decompose_dequantize(const Tensors& inputs, const ir::Attributes& attributes) {
  const Grid grid = grid_of(inputs, attributes);
  return {ir::cast(grid.centred(inputs[0]), float32) * grid.spread(grid.scale, inputs[0].shape())};
}

Tensors decompose_fake(const Tensors& inputs, const ir::Attributes& attributes) {
  const Grid grid = grid_of(inputs, attributes);
  return {grid.dequantize(grid.quantize(inputs[0]))};
}

/// Rounding counts as the identity. That also gives the scale a gradient, so it can be learnt.
Tensors reverse_fake(ir::Reverse& reverse) {
  const Grid grid = Grid::of(reverse.node);
  const Tensor& x = reverse.input();
  const Tensor scale = grid.spread(grid.scale, x.shape());
  const Tensor place = x / scale + grid.spread(ir::cast(grid.zero, float32), x.shape());
  const auto range = iinfo(grid.zero.dtype());
  const Tensor is_inside = (place >= static_cast<double>(range.min) - 0.5) &
                           (place <= static_cast<double>(range.max) + 0.5);
  const Tensor slope = (reverse.output() - where(is_inside, x, 0)) / scale;
  const std::vector<int> kept = grid.scale.ndim() > 0 ? std::vector{grid.axis} : std::vector<int>();
  reverse.raise_zeros(ir::Zeros::unused);
  return {where(is_inside, reverse.cotangent(), 0),
          ir::reduce(ir::kAdd, reverse.cotangent() * slope, ir::other_axes(kept, x.ndim())),
          {}};
}

bool is_quantized_type(DType dtype) {
  return is_integer(dtype) && (itemsize(dtype) <= 2 || dtype == int32);
}

bool fits(const ir::Node& node) {
  if (node.inputs.size() != 3 || node.attributes.scalar != nullptr) return false;
  const auto& [axis, rounding] = node.get<Quantizing>();
  const Tensor& x = node.inputs[0];
  const auto is_parameter = [&, axis = axis](const Tensor& each) {
    return each.ndim() == 0 || (axis >= 0 && ir::compatible(each.shape(), {x.shape()[axis]}));
  };
  const DType dtype = node.inputs[2].dtype();
  return axis >= -1 && axis < x.ndim() && rounding <= Rounding::tflite &&
         is_parameter(node.inputs[1]) && is_parameter(node.inputs[2]) &&
         node.inputs[1].dtype() == float32 && is_quantized_type(dtype) &&
         x.dtype() == (node.primitive == &kDequantize ? dtype : float32) &&
         ir::alike(node.types, {{node.primitive == &kQuantize ? dtype : float32, x.shape()}});
}

Tensors batch_values(const ir::Batch& batch) {
  if (batch.is_batched(1) || batch.is_batched(2)) return {};
  Grid grid = grid_of(batch.inputs, batch.node.attributes);
  ++grid.axis;
  return {make(*batch.node.primitive, batch.inputs[0], grid)};
}

/// Its decomposition would lose the gradient, so a batch of grids goes along one merged axis.
Tensors batch_fake(const ir::Batch& batch) {
  if (!batch.is_batched(1) && !batch.is_batched(2)) return batch_values(batch);
  Grid grid = grid_of(batch.inputs, batch.node.attributes);
  const Tensor x = batch.batched(0);
  const auto flat = [&](int index) {
    const Tensor each = batch.batched(index);
    const std::vector<int> axes = each.ndim() > 1 ? std::vector{0, grid.axis + 1} : std::vector{0};
    return ir::reshape(ir::broadcast(each, x.shape(), axes), {x.size()});
  };
  grid = {flat(1), flat(2), 0, grid.rounding};
  return {ir::reshape(make(kFakeQuantize, ir::reshape(x, {x.size()}), grid), x.shape())};
}

constexpr ir::Primitive on_grid(ir::Primitive record) {
  record.op = ir::Op::composite;
  if (record.batch == nullptr) record.batch = batch_values;
  record.read = ir::Typed::read<Quantizing>;
  record.fits = fits;
  return record;
}

/// From what a user gives.
Grid checked_grid(const Tensor& x, const Tensor& scale, const Tensor& zero, DType dtype,
                  std::optional<int> axis) {
  if (!is_quantized_type(dtype)) {
    ir::fail<DTypeError>("quantised values are integers of 8 or 16 bits, or int32, not {}",
                         name_of(dtype));
  }
  functions::require_integers(zero, "a zero point");
  Grid grid{.axis = axis ? ir::normal_axis(*axis, x.ndim()) : -1};
  const auto shaped = [&](const Tensor& given, DType type, const char* name) {
    const Tensor typed = ir::convert(given, type);
    if (given.size() == 1) return ir::reshape(typed, {});
    if (!axis) ir::fail<ShapeError>("the {} is {}, so it needs an axis", name, ir::describe(given));
    return ir::conform(
        typed, {x.shape()[grid.axis]},
        fmt::format("the {} needs one value for each index of axis {}", name, *axis));
  };
  grid.scale = shaped(scale, float32, "scale");
  grid.zero = shaped(zero, dtype, "zero point");
  for (const double number : numbers_in(scale)) {
    if (!std::isnormal(static_cast<float>(number)) || number < 0)
      ir::fail<Error>("a scale must be a positive float32, not {}", number);
  }
  for (const double number : numbers_in(zero)) {
    if (number < static_cast<double>(iinfo(dtype).min) ||
        number > static_cast<double>(iinfo(dtype).max))
      ir::fail<Error>("{} cannot hold the zero point {}", name_of(dtype), number);
  }
  return grid;
}

Tensor from_reals(const ir::Primitive& primitive, const Tensor& x, const Tensor& scale,
                  const Tensor& zero, const QuantizeOptions& options) {
  if (options.rounding != "onnx" && options.rounding != "tflite")
    ir::fail<Error>(R"(the rounding must be "onnx" or "tflite", not "{}")", options.rounding);
  Grid grid = checked_grid(x, scale, zero, options.dtype, options.axis);
  grid.rounding = options.rounding == "onnx" ? Rounding::onnx : Rounding::tflite;
  return make(primitive, ir::convert(x, float32), grid);
}

}  // namespace

constinit const ir::Primitive kQuantize =
    on_grid({.name = "quantize", .decompose = decompose_quantize});
constinit const ir::Primitive kDequantize =
    on_grid({.name = "dequantize", .decompose = decompose_dequantize});
constinit const ir::Primitive kFakeQuantize = on_grid({.name = "fake_quantize",
                                                       .reverse = reverse_fake,
                                                       .batch = batch_fake,
                                                       .decompose = decompose_fake});
const ir::Savable kSavable{&kQuantize, &kDequantize, &kFakeQuantize};

Grid Grid::of(const ir::Node& node) { return grid_of(node.inputs, node.attributes); }

Grid Grid::of(const std::vector<double>& scales, const std::vector<double>& zeros, DType dtype,
              int axis, Rounding rounding) {
  Grid grid{constant_of(scales, float32), constant_of(zeros, dtype), axis, rounding};
  if (grid.scale.ndim() + grid.zero.ndim() == 0) grid.axis = -1;
  return grid;
}

Tensor Grid::quantize(const Tensor& reals) const { return make(kQuantize, reals, *this); }

Tensor Grid::dequantize(const Tensor& integers) const {
  return make(kDequantize, integers, {scale, zero, axis});
}

Tensor Grid::centred(const Tensor& integers) const {
  Tensor wide = ir::cast(integers, int32);
  if (numbers_in(zero) == std::vector{0.0}) return wide;
  return ir::map(ir::kSubtract, {wide, spread(ir::cast(zero, int32), integers.shape())});
}

Tensor Grid::spread(const Tensor& parameter, const Shape& shape) const {
  return parameter.ndim() == 0 ? ir::broadcast(parameter, shape)
                               : ir::broadcast(parameter, shape, {axis});
}

bool Grid::equals(const Grid& other) const {
  const auto same = [](const Tensor& a, const Tensor& b) {
    return a.is(b) || (!numbers_in(a).empty() && numbers_in(a) == numbers_in(b));
  };
  return axis == other.axis && zero.dtype() == other.zero.dtype() && same(scale, other.scale) &&
         same(zero, other.zero);
}

std::optional<Dequantized> Dequantized::of(const Tensor& reals) {
  const ir::Node& node = ir::node_of(reals);
  if (node.primitive != &kDequantize) return std::nullopt;
  return Dequantized{node.inputs[0], Grid::of(node)};
}

}  // namespace quantization

Tensor quantize(const Operand& x, const Operand& scale, const Operand& zero_point,
                const QuantizeOptions& options) {
  const ir::PublicCall call("quantize", x.site());
  return quantization::from_reals(quantization::kQuantize, x, scale, zero_point, options);
}

Tensor dequantize(const Operand& x, const Operand& scale, const Operand& zero_point,
                  const DequantizeOptions& options) {
  const ir::PublicCall call("dequantize", x.site());
  return quantization::checked_grid(x, scale, zero_point, x.dtype(), options.axis).dequantize(x);
}

Tensor fake_quantize(const Operand& x, const Operand& scale, const Operand& zero_point,
                     const QuantizeOptions& options) {
  const ir::PublicCall call("fake_quantize", x.site());
  const Tensor rounded =
      quantization::from_reals(quantization::kFakeQuantize, x, scale, zero_point, options);
  return is_floating(x.dtype()) && !ir::is_weak(x) ? ir::cast(rounded, x.dtype()) : rounded;
}

}  // namespace croton
