#include "operators/common.hpp"

namespace croton::onnx {
namespace {

template <Tensor (*kFunction)(const Operand&)>
Values unary(Call& call) {
  return {kFunction(call[0])};
}

template <Tensor (*kFunction)(const Operand&)>
Values real_function(Call& call) {
  return {call.narrowed(kFunction(call[0]))};
}

template <Tensor (*kFunction)(const Operand&, const Operand&)>
Values binary(Call& call) {
  const Tensors in = call.broadcast(call.alike(0, 2));
  return {kFunction(in[0], in[1])};
}

template <Tensor (*kFunction)(const Operand&, const Operand&)>
Values variadic(Call& call) {
  const Tensors in = call.broadcast(call.alike());
  Tensor total = in[0];
  for (const Tensor& next : ir::part(in, 1)) total = kFunction(total, next);
  return {total};
}

/// An activation of several steps, which halves take in float32.
template <Tensor (*kFormula)(Call&, const Tensor&)>
Values activation(Call& call) {
  return {call.narrowed(kFormula(call, call.wide(0)))};
}

/// Integers round toward zero.
Tensor quotient(const Operand& a, const Operand& b) {
  if (is_floating(a.dtype())) return a / b;
  return floor_divide(is_unsigned(a.dtype()) ? Tensor(a) : a - fmod(a, b), b);
}

Values exponentiate(Call& call) {
  const Tensors in = call.broadcast({call[0], call[1]});
  const Tensor& base = in[0];
  const Tensor& exponent = in[1];
  DType dtype = ir::working_type(base.dtype());
  if (is_floating(exponent.dtype()) && !is_floating(dtype)) dtype = float64;
  if (is_integer(dtype)) dtype = int64;
  return {call.narrowed(pow(ir::cast(base, dtype), ir::cast(exponent, dtype)))};
}

Tensor below_views(Tensor x) {
  while (ir::is_view(ir::op_of(x))) x = ir::node_of(x).inputs[0];
  return x;
}

/// ONNX has no atan2, so exporters write a spectrum's phase as `Atan(imaginary / real)`. Whether a
/// faint bin is exactly 0 depends on how the FFT rounds, and must not decide whether that is NaN.
Values arc_tangent(Call& call) {
  const ir::Node& ratio = ir::node_of(call[0]);
  const bool is_phase = ratio.op == ir::Op::map &&
                        ratio.attributes.scalar->name == std::string_view("divide") &&
                        !ratio.inputs[0].is(ratio.inputs[1]) &&
                        below_views(ratio.inputs[0]).is(below_views(ratio.inputs[1]));
  if (!is_phase) return {atan(call[0])};
  const Tensor& imaginary = ratio.inputs[0];
  const Tensor& real = ratio.inputs[1];
  return {atan(imaginary / where((imaginary == 0) & (real == 0), 1, real))};
}

Values limit(Call& call) {
  Tensor x = call[0];
  if (call.has_attribute("min")) x = maximum(x, call.real("min", 0));
  if (call.has_attribute("max")) x = minimum(x, call.real("max", 0));
  if (call.has(1)) x = maximum(x, call.scalar(1));
  if (call.has(2)) x = minimum(x, call.scalar(2));
  return {call.narrowed(x)};
}

Values cast_to(Call& call, DType dtype) {
  call.ignore({"saturate", "round_mode"});  // They concern only 8-bit floats.
  const Value& x = call.value(0);
  return {ir::cast(x.bits > 0 ? x.tensor : call[0], dtype)};
}

Values is_infinite(Call& call) {
  const bool below = call.flag("detect_negative", true);
  const bool above = call.flag("detect_positive", true);
  if (below == above) return {below ? isinf(call[0]) : zeros_like(call[0], bool_)};
  return {below ? isneginf(call[0]) : isposinf(call[0])};
}

Values shift(Call& call) {
  if (!call.has_attribute("direction")) call.damaged("lacks its direction");
  return call.choice("direction", {"LEFT", "RIGHT"}) == "LEFT" ? binary<bitwise_left_shift>(call)
                                                               : binary<bitwise_right_shift>(call);
}

Tensor hard_sigmoid(Call& call, const Tensor& x) {
  return clip(x * call.real("alpha", 0.2F) + call.real("beta", 0.5F), 0, 1);
}

Tensor hard_swish(Call& /*call*/, const Tensor& x) { return x * clip(x * (1.0 / 6) + 0.5, 0, 1); }

Tensor continuous_elu(Call& call, const Tensor& x) {
  const double alpha = call.real("alpha", 1);
  return where(x > 0, x, alpha * expm1(x / alpha));
}

Tensor scaled_elu(Call& call, const Tensor& x) {
  return call.real("gamma", 1.05070102214813232F) *
         elu(x, {.alpha = call.real("alpha", 1.67326319217681885F)});
}

Tensor shrink(Call& call, const Tensor& x) {
  const double bias = call.real("bias", 0);
  const double threshold = call.real("lambd", 0.5F);
  return where(x < -threshold, x + bias, where(x > threshold, x - bias, 0));
}

Tensor swish(Call& call, const Tensor& x) { return x * sigmoid(x * call.real("alpha", 1)); }
Tensor mish(Call& /*call*/, const Tensor& x) { return x * tanh(softplus(x)); }
Tensor softsign(Call& /*call*/, const Tensor& x) { return x / (1 + abs(x)); }

/// How a float type lays out its bits.
struct Layout {
  explicit Layout(DType dtype)
      : bits(finfo(dtype).bits),
        fraction(-std::ilogb(finfo(dtype).eps)),
        lowest(std::ilogb(finfo(dtype).smallest_normal)),
        top((std::int64_t{1} << (bits - 1 - fraction)) - 1) {}

  int bits;
  int fraction;
  /// The exponent of the smallest normal number.
  int lowest;
  /// The exponent field of infinity.
  std::int64_t top;
};

/// 2 to each of the int64 powers, exactly.
Tensor power_of_two(const Tensor& exponents) {
  constexpr int kLowest = -1074;
  Reals table;
  for (int exponent = kLowest; exponent <= 1023; ++exponent)
    table.push_back(std::ldexp(1, exponent));
  return ir::gather(ir::constant_node(Array::from(table)),
                    {clip(exponents, kLowest, 1023) - kLowest});
}

/// Croton has no node that reinterprets memory, so the fields are found by arithmetic.
Tensor bits_of_float(const Tensor& x) {
  const Layout layout(x.dtype());
  const Tensor size = abs(ir::cast(x, float64));
  const Tensor guess = ir::cast(floor(log2(size)), int64);
  const Tensor near = clip(guess, layout.lowest, -layout.lowest + 1);
  const Tensor exponent = clip(near - ir::cast(size < power_of_two(near), int64) +
                                   ir::cast(size >= power_of_two(near) * 2, int64),
                               layout.lowest, -layout.lowest + 1);
  const Tensor mantissa = size / power_of_two(exponent) * std::ldexp(1, layout.fraction);
  const Tensor finite = ((exponent - layout.lowest) << layout.fraction) + ir::cast(mantissa, int64);
  const std::int64_t infinite = layout.top << layout.fraction;
  const std::int64_t quiet = infinite | (std::int64_t{1} << (layout.fraction - 1));
  return where(isnan(x), quiet, where(isinf(x), infinite, finite)) |
         (ir::cast(signbit(x), int64) << (layout.bits - 1));
}

Tensor float_of_bits(const Tensor& bits, DType dtype) {
  const Layout layout(dtype);
  const std::int64_t one = std::int64_t{1} << layout.fraction;
  const Tensor field = (bits >> layout.fraction) & layout.top;
  const Tensor fraction = bits & (one - 1);
  const Tensor mantissa = ir::cast(where(field > 0, fraction + one, fraction), float64) / one;
  const Tensor finite = mantissa * power_of_two(maximum(field, 1) + (layout.lowest - 1));
  const Tensor size = where(field == layout.top, where(fraction == 0, HUGE_VAL, NAN), finite);
  return ir::cast(copysign(size, ir::cast(-((bits >> (layout.bits - 1)) & 1), float64)), dtype);
}

Values reinterpret(Call& call) {
  const Tensor x = call[0];
  const DType to = call.dtype("to");
  if (itemsize(to) != itemsize(x.dtype()))
    ir::fail<DTypeError>("{} and {} differ in width", name_of(x.dtype()), name_of(to));
  if (to == x.dtype()) return {x};
  const Tensor bits = is_floating(x.dtype()) ? bits_of_float(x) : ir::cast(x, int64);
  return {is_floating(to) ? float_of_bits(bits, to) : ir::cast(bits, to)};
}

constexpr Operator kOperators[] = {
    {"Abs", 6, unary<abs>},
    {"Acos", 7, unary<acos>},
    {"Acosh", 9, unary<acosh>},
    {"Add", 6, binary<add>},
    {"And", 7, binary<logical_and>},
    {"Asin", 7, unary<asin>},
    {"Asinh", 9, unary<asinh>},
    {"Atan", 7, arc_tangent},
    {"Atanh", 9, unary<atanh>},
    {"BitCast", 26, reinterpret, "A NaN loses its payload."},
    {"BitShift", 11, shift},
    {"BitwiseAnd", 18, binary<bitwise_and>},
    {"BitwiseNot", 18, unary<bitwise_invert>},
    {"BitwiseOr", 18, binary<bitwise_or>},
    {"BitwiseXor", 18, binary<bitwise_xor>},
    {"Cast", 6, [](Call& call) { return cast_to(call, call.dtype("to")); }},
    {"CastLike", 15, [](Call& call) { return cast_to(call, call[1].dtype()); }},
    {"Ceil", 6, unary<ceil>},
    {"Celu", 12, activation<continuous_elu>},
    {"Clip", 6, limit},
    {"Cos", 7, unary<cos>},
    {"Cosh", 9, unary<cosh>},
    {"Div", 6, binary<quotient>},
    {"Elu", 6, [](Call& call) -> Values { return {elu(call[0], {call.real("alpha", 1)})}; }},
    {"Equal", 7, binary<equal>},
    {"Erf", 9, real_function<erf>},
    {"Exp", 6, unary<exp>},
    {"Floor", 6, unary<floor>},
    {"Gelu", 20,
     [](Call& call) -> Values {
       return {gelu(call[0], {call.choice("approximate", {"none", "tanh"}) == "tanh"})};
     }},
    {"Greater", 7, binary<greater>},
    {"GreaterOrEqual", 12, binary<greater_equal>},
    {"HardSigmoid", 6, activation<hard_sigmoid>},
    {"HardSwish", 14, activation<hard_swish>},
    {"IsInf", 10, is_infinite},
    {"IsNaN", 9, unary<isnan>},
    {"LeakyRelu", 6,
     [](Call& call) -> Values { return {leaky_relu(call[0], {call.real("alpha", 0.01F)})}; }},
    {"Less", 7, binary<less>},
    {"LessOrEqual", 12, binary<less_equal>},
    {"Log", 6, unary<log>},
    {"Max", 6, variadic<maximum>},
    {"Mean", 6,
     [](Call& call) -> Values { return {variadic<add>(call)[0].tensor / call.input_count()}; }},
    {"Min", 6, variadic<minimum>},
    {"Mish", 18, activation<mish>},
    {"Mod", 10,
     [](Call& call) { return call.flag("fmod") ? binary<fmod>(call) : binary<remainder>(call); }},
    {"Mul", 6, binary<multiply>},
    {"Neg", 6, unary<negative>},
    {"Not", 1, unary<logical_not>},
    {"Or", 7, binary<logical_or>},
    {"PRelu", 7,
     [](Call& call) -> Values {
       const Tensors in = call.broadcast({call[0], call[1]});
       return {where(in[0] < 0, in[0] * in[1], in[0])};
     }},
    {"Pow", 6, exponentiate},
    {"Reciprocal", 6, unary<reciprocal>},
    {"Relu", 6, unary<relu>},
    {"Round", 11, unary<rint>},
    {"Selu", 6, activation<scaled_elu>},
    {"Shrink", 9, activation<shrink>},
    {"Sigmoid", 6, unary<sigmoid>},
    {"Sign", 9, unary<sign>},
    {"Sin", 7, unary<sin>},
    {"Sinh", 9, unary<sinh>},
    {"Softplus", 1, [](Call& call) -> Values { return {softplus(call[0])}; }},
    {"Softsign", 1, activation<softsign>},
    {"Sqrt", 6, unary<sqrt>},
    {"Sub", 6, binary<subtract>},
    {"Sum", 6, variadic<add>},
    {"Swish", 24, activation<swish>},
    {"Tan", 7, unary<tan>},
    {"Tanh", 6, unary<tanh>},
    {"ThresholdedRelu", 10,
     [](Call& call) -> Values { return {where(call[0] > call.real("alpha", 1), call[0], 0)}; }},
    {"Where", 9,
     [](Call& call) -> Values {
       const Tensors in = call.broadcast(ir::joined({call[0]}, call.alike(1, 3)));
       return {where(in[0], in[1], in[2])};
     }},
    {"Xor", 7, binary<logical_xor>},
    {"ai.onnx.ml.Binarizer", 1,
     [](Call& call) -> Values { return {call.narrowed(call[0] > call.real("threshold", 0))}; }},
};

}  // namespace

Operators elementwise_operators() { return kOperators; }

}  // namespace croton::onnx
