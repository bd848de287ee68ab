// Integers that stand for reals, by a scale and a zero point.

#include "operators/common.hpp"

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
  const Tensor steps = ir::cast(call[0], precision) / ir::cast(spread(call[1]), precision);
  const std::int64_t stated = call.integer("output_dtype", 0);
  if (call.has(2)) {
    const Tensor zero = integers(call, 2);
    return {rounded(steps, spread(zero), zero.dtype(), call.value(2).bits)};
  }
  const Element element = element_of(stated != 0 ? stated : code_of(uint8));
  if (!element.dtype) ir::fail<Error>("the type {} is not supported", element.name);
  return {rounded(steps, 0, *element.dtype, element.bits)};
}

Values dequantize(Call& call) {
  Tensor x = ir::cast(integers(call, 0), int32);
  const Granularity spread(call, x);
  if (call.has(2)) x = x - ir::cast(spread(integers(call, 2)), int32);
  return {ir::cast(ir::cast(x, float32) * spread(call.wide(1)),
                   call.dtype("output_dtype", call[1].dtype()))};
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
