// Integers that stand for reals, by a scale and a zero point.

#include "operators/quantized.hpp"

#include "quantization/grid.hpp"

namespace croton::onnx {
namespace {

/// Shapes scales or zero points, which are for all of `x`, for each slice, or for each block.
class Granularity {
 public:
  Granularity(const Tensor& x, std::int64_t axis, std::int64_t block = 0)
      : shape_(x.shape()), axis_(axis), block_(block) {}
  Granularity(Call& call, const Tensor& x)
      : Granularity(x, call.integer("axis", 1), call.integer("block_size", 0)) {}

  Tensor operator()(const Tensor& parameter) const {
    if (parameter.size() == 1) return ir::reshape(parameter, {});
    const int rank = static_cast<int>(shape_.size());
    const int axis = checked_axis(axis_, rank);
    if (block_ <= 0)
      return broadcast_to(parameter.ndim() > 1 ? parameter : along(parameter, axis, rank), shape_);
    return broadcast_to(take(parameter, floor_divide(ir::iota({shape_[axis]}), block_), {axis}),
                        shape_);
  }

  /// Nothing for blocks, or unless Croton's own composites can have these parameters.
  std::optional<quantization::Grid> grid(const Tensor& scale, const Tensor& zero) const {
    const auto fits = [&](const Tensor& parameter) {
      return parameter.size() == 1 || (block_ <= 0 && parameter.ndim() == 1);
    };
    if (scale.dtype() != float32 || !fits(scale) || !fits(zero) ||
        (itemsize(zero.dtype()) > 2 && zero.dtype() != int32))
      return std::nullopt;
    const bool is_whole = scale.size() == 1 && zero.size() == 1;
    const int axis = is_whole ? -1 : checked_axis(axis_, static_cast<int>(shape_.size()));
    const auto shaped = [&](const Tensor& parameter) {
      return parameter.size() == 1 ? ir::reshape(parameter, {})
                                   : broadcast_to(parameter, {shape_[axis]});
    };
    return quantization::Grid{shaped(scale), shaped(zero), axis};
  }

 private:
  Shape shape_;
  std::int64_t axis_;
  std::int64_t block_;
};

/// Divides in `precision`, rounds halves to even, adds the zero point, and saturates.
Value to_integers(const Tensor& x, const Tensor& scale, const Value& zero,
                  const Granularity& spread, DType precision) {
  const DType dtype = zero.tensor.dtype();
  if (!is_integer(dtype)) ir::fail<DTypeError>("cannot quantise to {}", name_of(dtype));
  if (const auto grid = spread.grid(scale, zero.tensor);
      grid && precision == float32 && zero.bits == 0)
    return grid->quantize(ir::cast(x, float32));
  const int width = zero.bits > 0 ? zero.bits : iinfo(dtype).bits;
  const double lowest = is_unsigned(dtype) ? 0 : -std::ldexp(1, width - 1);
  const Tensor steps = ir::cast(x, precision) / ir::cast(spread(scale), precision);
  const Tensor whole = rint(ir::cast(steps, ir::working_type(steps.dtype()))) + spread(zero.tensor);
  return {ir::cast(clip(whole, lowest, lowest + std::ldexp(1, width) - 1), dtype), zero.bits};
}

Tensor to_reals(const Tensor& x, const Tensor& scale, const Tensor& zero,
                const Granularity& spread) {
  if (const auto grid = spread.grid(scale, zero); grid && zero.dtype() == x.dtype())
    return grid->dequantize(x);
  return ir::cast(ir::cast(x, int32) - ir::cast(spread(zero), int32), float32) * spread(scale);
}

Values quantize(Call& call) {
  call.ignore({"saturate"});  // It concerns only 8-bit floats.
  const DType precision =
      call.dtype("precision", is_floating(call[1].dtype()) ? call[1].dtype() : float64);
  const std::int64_t stated = call.integer("output_dtype", 0);
  Value zero;
  if (call.has(2)) {
    zero = {integers(call, 2), call.value(2).bits};
  } else {
    const Element element = element_of(stated != 0 ? stated : code_of(uint8));
    if (!element.dtype) ir::fail<Error>("the type {} is not supported", element.name);
    zero = {ir::zeros_of({*element.dtype, {}}), element.bits};
  }
  return {to_integers(call[0], call[1], zero, Granularity(call, call[0]), precision)};
}

Values dequantize(Call& call) {
  const Tensor x = integers(call, 0);
  std::optional<Value> reals = dequantized_in_blocks(call);
  if (!reals) reals = to_reals(x, call.wide(1), zero_point(call, 2, x.dtype()), {call, x});
  reals->tensor = ir::cast(reals->tensor, call.dtype("output_dtype", call[1].dtype()));
  return {*reals};
}

/// The bytes, their scale and their zero point.
Tensors quantize_by_range(const Tensor& x) {
  const std::vector<int> all = ir::axis_range(x.ndim());
  const Tensor lowest = minimum(ir::reduce(ir::kMinimum, x, all), 0);
  const Tensor highest = maximum(ir::reduce(ir::kMaximum, x, all), 0);
  const Tensor scale = where(highest == lowest, 1, (highest - lowest) / 255);
  const Tensor zero = ir::cast(clip(rint(-lowest / scale), 0, 255), uint8);
  return {quantized(x, scale, zero), scale, zero};
}

/// An input less its zero point, as int32.
Tensor centred(Call& call, int input, int zero, std::int64_t axis) {
  const Tensor x = ir::cast(integers(call, input), int32);
  return call.has(zero) ? x - Granularity(x, axis)(ir::cast(integers(call, zero), int32)) : x;
}

constexpr std::string_view kIntegersOnly = "Integer types, down to 2 bits.";

constexpr Operator kOperators[] = {
    {"ConvInteger", 10,
     [](Call& call) -> Values {
       return {convolve(call, centred(call, 0, 2, 1), centred(call, 1, 3, 0))};
     }},
    {"DequantizeLinear", 10, dequantize, kIntegersOnly},
    {"DynamicQuantizeLinear", 11, [](Call& call) { return values_of(quantize_by_range(call[0])); }},
    {"MatMulInteger", 10,
     [](Call& call) -> Values {
       return {matmul(centred(call, 0, 2, -2), centred(call, 1, 3, -1))};
     }},
    {"QuantizeLinear", 10, quantize, kIntegersOnly},
    {"com.microsoft.DequantizeLinear", 1, dequantize, kIntegersOnly},
    {"com.microsoft.QuantizeLinear", 1, quantize, kIntegersOnly},
};

}  // namespace

Tensor integers(Call& call, int input) {
  Tensor x = call.value(input).bits > 0 ? call.value(input).tensor : call[input];
  functions::require_integers(x, "quantised values");
  return x;
}

Tensor dequantized(const Tensor& x, const Tensor& scale, const Tensor& zero, std::int64_t axis) {
  functions::require_integers(x, "quantised values");
  return to_reals(x, ir::cast(scale, float32), zero, {x, axis});
}

Tensor dequantized(Call& call, int input, int scale, int zero, std::int64_t axis) {
  const Tensor x = integers(call, input);
  return dequantized(x, call[scale], zero_point(call, zero, x.dtype()), axis);
}

Tensor zero_point(Call& call, int input, DType dtype) {
  return call.has(input) ? integers(call, input) : ir::zeros_of({dtype, {}});
}

Tensor quantized(const Tensor& reals, const Tensor& scale, const Tensor& zero) {
  const Tensor step = ir::cast(reshape(scale, {}), float32);
  return to_integers(reals, step, reshape(zero, {}), {reals, 0}, float32).tensor;
}

Tensor rounded_by_range(const Tensor& x) {
  const Tensors found = quantize_by_range(x);
  return dequantized(found[0], found[1], found[2], 0);
}

Operators quantized_operators() { return kOperators; }

}  // namespace croton::onnx
