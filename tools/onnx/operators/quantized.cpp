// Integers that stand for reals, by a scale and a zero point.

#include "operators/common.hpp"
#include "quantization/grid.hpp"

namespace croton::onnx {
namespace {

/// Takes integers of any width.
Tensor integers(Call& call, int input) {
  Tensor x = call.value(input).bits > 0 ? call.value(input).tensor : call[input];
  functions::require_integers(x, "quantised values");
  return x;
}

/// Shapes scales or zero points, which are for all of `x`, for each slice, or for each block.
class Granularity {
 public:
  Granularity(Call& call, const Tensor& x)
      : shape_(x.shape()), axis_(call.integer("axis", 1)), block_(call.integer("block_size", 0)) {}

  Tensor operator()(const Tensor& parameter) const {
    if (parameter.size() == 1) return ir::reshape(parameter, {});
    const int rank = static_cast<int>(shape_.size());
    const int axis = checked_axis(axis_, rank);
    if (block_ <= 0) return broadcast_to(along(parameter, axis, rank), shape_);
    return broadcast_to(take(parameter, floor_divide(ir::iota({shape_[axis]}), block_), {axis}),
                        shape_);
  }

  /// Nothing for blocks, or unless Croton's own composites can have these parameters.
  std::optional<quantization::Grid> grid(const Tensor& scale, const Tensor& zero) const {
    const bool is_whole = scale.size() == 1 && zero.size() == 1;
    if (scale.dtype() != float32 || (block_ > 0 && !is_whole) ||
        (itemsize(zero.dtype()) > 2 && zero.dtype() != int32))
      return std::nullopt;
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

/// Rounds halves to even, adds the zero point, and saturates.
Value rounded(const Tensor& steps, const Operand& zero, DType dtype, int bits = 0) {
  if (!is_integer(dtype)) ir::fail<DTypeError>("cannot quantise to {}", name_of(dtype));
  const int width = bits > 0 ? bits : iinfo(dtype).bits;
  const double lowest = is_unsigned(dtype) ? 0 : -std::ldexp(1, width - 1);
  const Tensor whole = rint(ir::cast(steps, ir::working_type(steps.dtype())));
  return {ir::cast(clip(whole + zero, lowest, lowest + std::ldexp(1, width) - 1), dtype), bits};
}

Values quantize(Call& call) {
  call.ignore({"saturate"});  // It concerns only 8-bit floats.
  const Granularity spread(call, call[0]);
  const DType precision =
      call.dtype("precision", is_floating(call[1].dtype()) ? call[1].dtype() : float64);
  const std::int64_t stated = call.integer("output_dtype", 0);
  Value zero;
  if (call.has(2)) {
    zero = {integers(call, 2), call.value(2).bits};
  } else {
    const Element element = element_of(stated != 0 ? stated : code_of(uint8));
    if (!element.dtype) ir::fail<Error>("the type {} is not supported", element.name);
    if (!is_integer(*element.dtype))
      ir::fail<DTypeError>("cannot quantise to {}", name_of(*element.dtype));
    zero = {ir::zeros_of({*element.dtype, {}}), element.bits};
  }
  if (const auto grid = spread.grid(call[1], zero.tensor);
      grid && precision == float32 && zero.bits == 0)
    return {grid->quantize(ir::cast(call[0], float32))};
  const Tensor steps = ir::cast(call[0], precision) / ir::cast(spread(call[1]), precision);
  return {rounded(steps, spread(zero.tensor), zero.tensor.dtype(), zero.bits)};
}

Values dequantize(Call& call) {
  const Tensor x = integers(call, 0);
  const Granularity spread(call, x);
  const Tensor zero = call.has(2) ? integers(call, 2) : ir::zeros_of({x.dtype(), {}});
  const DType dtype = call.dtype("output_dtype", call[1].dtype());
  if (const auto grid = spread.grid(call.wide(1), zero); grid && zero.dtype() == x.dtype())
    return {ir::cast(grid->dequantize(x), dtype)};
  const Tensor steps = ir::cast(x, int32) - ir::cast(spread(zero), int32);
  return {ir::cast(ir::cast(steps, float32) * spread(call.wide(1)), dtype)};
}

Values quantize_by_range(Call& call) {
  const Tensor x = call[0];
  const std::vector<int> all = ir::axis_range(x.ndim());
  const Tensor lowest = minimum(ir::reduce(ir::kMinimum, x, all), 0);
  const Tensor highest = maximum(ir::reduce(ir::kMaximum, x, all), 0);
  const Tensor scale = where(highest == lowest, 1, (highest - lowest) / 255);
  const Tensor zero = rounded(-lowest / scale, 0, uint8).tensor;
  return {rounded(x / scale, zero, uint8), scale, zero};
}

using Shaping = Tensor (*)(const Tensor& parameter, const Tensor& x);

Tensor per_row(const Tensor& parameter, const Tensor& /*x*/) {
  return parameter.ndim() == 1 && parameter.size() != 1 ? expand_dims(parameter, 1) : parameter;
}
Tensor per_column(const Tensor& parameter, const Tensor& /*x*/) { return parameter; }
Tensor per_filter(const Tensor& parameter, const Tensor& kernel) {
  functions::require_rank_at_least(kernel, 1);
  return along(parameter, 0, kernel.ndim());
}

/// An input less its zero point, as int32.
Tensor centred(Call& call, int input, int zero, Shaping shaped) {
  const Tensor x = ir::cast(integers(call, input), int32);
  return call.has(zero) ? x - shaped(ir::cast(integers(call, zero), int32), x) : x;
}

/// `unit` is the value of a 1 in `sums`. Inputs 6 and 7 describe the result.
Tensor in_result_steps(Call& call, const Tensor& sums, const Tensor& unit) {
  return ir::cast(sums, float32) * (unit / call.wide(6));
}

Values quantized_product(Call& call) {
  const Tensor sums = matmul(centred(call, 0, 2, per_row), centred(call, 3, 5, per_column));
  const Tensor steps = in_result_steps(call, sums, per_row(call.wide(1), call[0]) * call.wide(4));
  return {rounded(steps, call[7], call[7].dtype())};
}

Values quantized_convolution(Call& call) {
  Tensor sums = convolve(call, centred(call, 0, 2, per_column), centred(call, 3, 5, per_filter));
  if (call.has(8)) sums = sums + per_channel(call[8], sums);
  const Tensor steps = in_result_steps(call, sums, call.wide(1) * per_channel(call.wide(4), sums));
  return {rounded(steps, call[7], call[7].dtype())};
}

constexpr std::string_view kIntegersOnly = "Integer types, down to 2 bits.";

constexpr Operator kOperators[] = {
    {"ConvInteger", 10,
     [](Call& call) -> Values {
       return {convolve(call, centred(call, 0, 2, per_column), centred(call, 1, 3, per_filter))};
     }},
    {"DequantizeLinear", 10, dequantize, kIntegersOnly},
    {"DynamicQuantizeLinear", 11, quantize_by_range},
    {"MatMulInteger", 10,
     [](Call& call) -> Values {
       return {matmul(centred(call, 0, 2, per_row), centred(call, 1, 3, per_column))};
     }},
    {"QLinearConv", 10, quantized_convolution},
    {"QLinearMatMul", 10, quantized_product},
    {"QuantizeLinear", 10, quantize, kIntegersOnly},
};

}  // namespace

Operators quantized_operators() { return kOperators; }

}  // namespace croton::onnx
