// The scalar operations on complex numbers. Their derivatives are those of these formulas, and
// their branch cuts follow the signs of zeros, as C's do.

#include <cmath>
#include <numbers>

#include "complex/parts.hpp"
#include "croton/derivatives.hpp"
#include "croton/elementwise.hpp"
#include "ir/coerce.hpp"

namespace croton::ir {
namespace {

using Z = const Complex&;

Complex negated(Z z) { return {-z.real, -z.imag}; }
Complex shifted(Z z, double by) { return {z.real + by, z.imag}; }
Complex scaled(Z z, const Operand& by) { return {z.real * by, z.imag * by}; }
Complex times_i(Z z) { return {-z.imag, z.real}; }
Complex over_i(Z z) { return {z.imag, -z.real}; }
Tensor is_zero(Z z) { return (z.real == 0) & (z.imag == 0); }

/// A product that is 0 if a factor is, so that a function of a real number has no imaginary part.
Tensor times_keeping_zero(const Tensor& a, const Tensor& b) { return map(kMaskedChain, {a, b}); }

Complex quotient(Z a, Z b) {
  // Scaled, so that the squares neither overflow nor vanish.
  const Tensor scale = stop_gradient(maximum(abs(b.real), abs(b.imag)));
  const Tensor is_vast = isinf(scale);
  const auto unit_of = [&](const Tensor& part) { return where(is_vast, sign(part), part / scale); };
  const Complex unit{where(scale == 0, 1, unit_of(b.real)), where(scale == 0, 0, unit_of(b.imag))};
  const Complex turned = scaled(a * conjugate(unit), 1 / (square(unit.real) + square(unit.imag)));
  return {turned.real / scale, turned.imag / scale};
}

Complex exponential(Z z) {
  const Tensor size = exp(z.real);
  return {size * cos(z.imag), times_keeping_zero(size, sin(z.imag))};
}

Complex exponential_minus_1(Z z) {
  return {expm1(z.real) * cos(z.imag) - 2 * square(sin(z.imag / 2)), exponential(z).imag};
}

Complex logarithm(Z z) { return {log(hypot(z.real, z.imag)), atan2(z.imag, z.real)}; }

Complex logarithm_of_1_plus(Z z) {
  const Complex plain = logarithm(shifted(z, 1));
  const Tensor near = log1p(z.real * (2 + z.real) + square(z.imag)) / 2;
  return {where(abs(z.real) + abs(z.imag) < 0.5, near, plain.real), plain.imag};
}

Complex root(Z z) {
  const Tensor is_left = z.real < 0;
  // Not `abs`, whose slope at 0 is 0.
  const Tensor larger = sqrt(hypot(z.real, z.imag) / 2 + where(is_left, -z.real, z.real) / 2);
  const Tensor smaller = where(larger == 0, z.imag, z.imag / (2 * larger));
  const Tensor side = stop_gradient(copysign(1, z.imag));
  return {where(is_left, side * smaller, larger), where(is_left, side * larger, smaller)};
}

Complex hyperbolic_sine(Z z) {
  return {sinh(z.real) * cos(z.imag), times_keeping_zero(cosh(z.real), sin(z.imag))};
}

Complex hyperbolic_cosine(Z z) {
  return {cosh(z.real) * cos(z.imag), times_keeping_zero(sinh(z.real), sin(z.imag))};
}

Complex hyperbolic_tangent(Z z) {
  const Tensor across = tanh(z.real);
  const Tensor up = tan(z.imag);
  const Tensor squared_secant = 4 * elementwise("sigmoid_slope", {2 * z.real});
  return scaled({across * (1 + square(up)), up * squared_secant}, 1 / (1 + square(across * up)));
}

// The inverse functions take the roots of 1 - z and 1 + z apart, which puts their cuts right.

Complex inverse_sine(Z z) {
  const Complex a = root(shifted(negated(z), 1));
  const Complex b = root(shifted(z, 1));
  return {atan2(z.real, (a * b).real), asinh((conjugate(a) * b).imag)};
}

Complex inverse_cosine(Z z) {
  const Complex a = root(shifted(negated(z), 1));
  const Complex b = root(shifted(z, 1));
  return {2 * atan2(a.real, b.real), asinh((conjugate(b) * a).imag)};
}

Complex inverse_hyperbolic_cosine(Z z) {
  const Complex a = root(shifted(z, -1));
  const Complex b = root(shifted(z, 1));
  return {asinh((conjugate(a) * b).real), 2 * atan2(a.imag, b.real)};
}

Complex inverse_hyperbolic_tangent(Z z) {
  const Tensor gap = square(1 - z.real) + square(z.imag);
  const Tensor far = log(hypot(1 + z.real, z.imag) / hypot(1 - z.real, z.imag)) / 2;
  return {where(abs(4 * z.real) < gap / 2, log1p(4 * z.real / gap) / 4, far),
          atan2(2 * z.imag, (1 - z.real) * (1 + z.real) - square(z.imag)) / 2};
}

Complex direction(Z z) {
  const Tensor size = hypot(z.real, z.imag);
  return {where(size == 0, 0, z.real / size), where(size == 0, 0, z.imag / size)};
}

constexpr std::pair<std::string_view, Complex (*)(Z)> kFunctions[] = {
    {"negative", negated},
    {"sign", direction},
    {"rint", [](Z z) { return Complex{rint(z.real), rint(z.imag)}; }},
    {"stop_gradient", [](Z z) { return Complex{stop_gradient(z.real), stop_gradient(z.imag)}; }},
    {"sqrt", root},
    {"exp", exponential},
    {"exp2", [](Z z) { return exponential(scaled(z, std::numbers::ln2)); }},
    {"expm1", exponential_minus_1},
    {"log", logarithm},
    {"log2", [](Z z) { return scaled(logarithm(z), std::numbers::log2e); }},
    {"log10", [](Z z) { return scaled(logarithm(z), std::numbers::log10e); }},
    {"log1p", logarithm_of_1_plus},
    {"sinh", hyperbolic_sine},
    {"cosh", hyperbolic_cosine},
    {"tanh", hyperbolic_tangent},
    {"sin", [](Z z) { return over_i(hyperbolic_sine(times_i(z))); }},
    {"cos", [](Z z) { return hyperbolic_cosine(times_i(z)); }},
    {"tan", [](Z z) { return over_i(hyperbolic_tangent(times_i(z))); }},
    {"asin", inverse_sine},
    {"acos", inverse_cosine},
    {"atan", [](Z z) { return over_i(inverse_hyperbolic_tangent(times_i(z))); }},
    {"asinh", [](Z z) { return over_i(inverse_sine(times_i(z))); }},
    {"acosh", inverse_hyperbolic_cosine},
    {"atanh", inverse_hyperbolic_tangent},
};

Complex whole_power(Z z, std::int64_t exponent) {
  if (exponent < 0) return quotient(whole_power(z, 0), whole_power(z, -exponent));
  if (exponent == 0) return parts_of(filled(type_of(z.real), 1));
  if (exponent == 1) return z;
  const Complex half = whole_power(z, exponent / 2);
  return exponent % 2 == 0 ? half * half : half * half * z;
}

Complex power(Z base, Z exponent) {
  constexpr double kMostByProducts = 100;
  const auto known = uniform_value(exponent.real);
  if (known && is_filled_with(exponent.imag, 0) && known->real == std::rint(known->real) &&
      std::fabs(known->real) <= kMostByProducts)
    return whole_power(base, static_cast<std::int64_t>(known->real));
  const Complex plain = exponential(exponent * logarithm(base));
  const Tensor vanishes = is_zero(base) & (exponent.real > 0);
  const Tensor is_one = is_zero(base) & is_zero(exponent);
  return {where(vanishes, 0, where(is_one, 1, plain.real)),
          where(vanishes | is_one, 0, plain.imag)};
}

/// A real operand costs less, and its zeros must not meet an infinity.
Complex arithmetic(std::string_view name, Z a, Z b, bool is_a_real, bool is_b_real) {
  if (name == "add") return {a.real + b.real, a.imag + b.imag};
  if (name == "subtract") return {a.real - b.real, a.imag - b.imag};
  if (name == "multiply")
    return is_a_real ? scaled(b, a.real) : is_b_real ? scaled(a, b.real) : a * b;
  if (name == "divide")
    return is_b_real ? Complex{a.real / b.real, a.imag / b.real} : quotient(a, b);
  if (name == "pow") return power(a, b);
  refuse_complex();
}

}  // namespace

Tensor by_formula(const ScalarOp& op, const Tensors& operands) {
  const DType dtype = real_type(common_type(operands));
  const Shape shape = common_shape({operands.front().shape(), operands.back().shape()});
  const auto parts_in = [&](const Tensor& operand) {
    const auto [real, imag] = parts_of(operand);
    return Complex{stretch(convert(real, dtype), shape), stretch(convert(imag, dtype), shape)};
  };
  const Complex a = parts_in(operands.front());
  if (op.name == "abs") return hypot(a.real, a.imag);
  for (const auto& [name, function] : kFunctions) {
    if (name == op.name) return handle_of(function(a));
  }
  const Complex b = parts_in(operands.back());
  if (op.name == "equal") return (a.real == b.real) & (a.imag == b.imag);
  if (op.name == "not_equal") return (a.real != b.real) | (a.imag != b.imag);
  return handle_of(arithmetic(op.name, a, b, !is_complex(operands.front().dtype()),
                              !is_complex(operands.back().dtype())));
}

}  // namespace croton::ir
