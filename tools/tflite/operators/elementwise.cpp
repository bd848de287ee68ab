// Operators that work on each element alone.

#include "ir/coerce.hpp"
#include "tflite/import/call.hpp"

namespace croton::tflite {
namespace {

template <Tensor (*kFunction)(const Operand&)>
Tensors unary(const Call& call) {
  return {kFunction(call[0])};
}

template <Tensor (*kFunction)(const Operand&, const Operand&)>
Tensors binary(const Call& call) {
  return {call.activated(kFunction(call[0], call[1]))};
}

template <int kLow, int kHigh>
Tensors clipped(const Call& call) {
  return {clip(call[0], kLow, kHigh)};
}

/// A quotient of integers is cut towards 0.
Tensor quotient(const Operand& a, const Operand& b) {
  return is_floating(a.dtype()) ? a / b : floor_divide(a - fmod(a, b), b);
}

Tensor squared_difference(const Operand& a, const Operand& b) { return square(a - b); }
Tensor hard_swish(const Operand& x) { return x * clip(x + 3, 0, 6) / 6; }
Tensor plain_elu(const Operand& x) { return elu(x); }
Tensor plain_zeros(const Operand& x) { return zeros_like(x); }

Tensors leaky(const Call& call) { return {leaky_relu(call[0], {call.number("alpha")})}; }
Tensors gaussian(const Call& call) { return {gelu(call[0], {call.flag("approximate")})}; }

Tensors prelu(const Call& call) {
  const Tensor x = call[0];
  return {where(x > 0, x, x * call.weight(1, call.stored(1).ndim()))};
}

Tensors add_n(const Call& call) {
  Tensor total = call[0];
  for (const Tensor& term : ir::part(call.all(), 1)) total = total + term;
  return {total};
}

Tensors converted(const Call& call) {
  if (call.slot(0).is_complex || call.result().is_complex)
    throw Error("it does not take complex numbers");
  return {call.stored(0).astype(call.result().dtype)};
}

/// QUANTIZE and DEQUANTIZE. Their slots say all that they do.
Tensors as_reals(const Call& call) { return {ir::convert(call[0], float32)}; }

Tensors select_v2(const Call& call) { return {where(call[0], call[1], call[2])}; }

/// A vector of conditions picks whole rows.
Tensors select_v1(const Call& call) {
  const Tensor test = call[0];
  const int rank = call.stored(1).ndim();
  return {where(test.ndim() == 1 ? expand_dims(test, ir::axis_range(1, std::max(rank, 1))) : test,
                call[1], call[2])};
}

constexpr Row kRows[] = {
    {"ABS", unary<abs>},
    {"ADD", binary<add>},
    {"ADD_N", add_n},
    {"ATAN2", binary<atan2>},
    {"BITWISE_XOR", binary<bitwise_xor>},
    {"CAST", converted},
    {"CEIL", unary<ceil>},
    {"COS", unary<cos>},
    {"DEQUANTIZE", as_reals},
    {"DIV", binary<quotient>},
    {"ELU", unary<plain_elu>},
    {"EQUAL", binary<equal>},
    {"EXP", unary<exp>},
    {"FLOOR", unary<floor>},
    {"FLOOR_DIV", binary<floor_divide>},
    {"FLOOR_MOD", binary<remainder>},
    {"GELU", gaussian},
    {"GREATER", binary<greater>},
    {"GREATER_EQUAL", binary<greater_equal>},
    {"HARD_SWISH", unary<hard_swish>},
    {"LEAKY_RELU", leaky},
    {"LESS", binary<less>},
    {"LESS_EQUAL", binary<less_equal>},
    {"LOG", unary<log>},
    {"LOGICAL_AND", binary<logical_and>},
    {"LOGICAL_NOT", unary<logical_not>},
    {"LOGICAL_OR", binary<logical_or>},
    {"LOGISTIC", unary<sigmoid>},
    {"MAXIMUM", binary<maximum>},
    {"MINIMUM", binary<minimum>},
    {"MUL", binary<multiply>},
    {"NEG", unary<negative>},
    {"NOT_EQUAL", binary<not_equal>},
    {"POW", binary<pow>},
    {"PRELU", prelu},
    {"QUANTIZE", as_reals},
    {"RELU", unary<relu>},
    {"RELU6", clipped<0, 6>},
    {"RELU_0_TO_1", clipped<0, 1>},
    {"RELU_N1_TO_1", clipped<-1, 1>},
    {"RIGHT_SHIFT", binary<right_shift>},
    {"ROUND", unary<rint>},
    {"RSQRT", unary<rsqrt>},
    {"SELECT", select_v1},
    {"SELECT_V2", select_v2},
    {"SIGN", unary<sign>},
    {"SIN", unary<sin>},
    {"SQRT", unary<sqrt>},
    {"SQUARE", unary<square>},
    {"SQUARED_DIFFERENCE", binary<squared_difference>},
    {"SUB", binary<subtract>},
    {"TANH", unary<tanh>},
    {"ZEROS_LIKE", unary<plain_zeros>},
};

}  // namespace

std::span<const Row> elementwise_rows() { return kRows; }

}  // namespace croton::tflite
