#pragma once

#include "croton/operators.hpp"

namespace croton {

// All of these broadcast and promote. Real functions of integers give floats, as in NumPy.

// `tools/dev names` writes these from the scalar rows.
/// The absolute value. Its slope at 0 is 0.
inline Tensor abs(const Operand& x) { return detail::row("abs", x); }
/// The inverse cosine.
inline Tensor acos(const Operand& x) { return detail::row("acos", x); }
/// The inverse hyperbolic cosine.
inline Tensor acosh(const Operand& x) { return detail::row("acosh", x); }
/// The inverse sine.
inline Tensor asin(const Operand& x) { return detail::row("asin", x); }
/// The inverse hyperbolic sine.
inline Tensor asinh(const Operand& x) { return detail::row("asinh", x); }
/// The inverse tangent.
inline Tensor atan(const Operand& x) { return detail::row("atan", x); }
/// The angle of the point (b, a).
inline Tensor atan2(const Operand& a, const Operand& b) { return detail::row("atan2", a, b); }
/// The inverse hyperbolic tangent.
inline Tensor atanh(const Operand& x) { return detail::row("atanh", x); }
/// The cube root.
inline Tensor cbrt(const Operand& x) { return detail::row("cbrt", x); }
/// Rounds up.
inline Tensor ceil(const Operand& x) { return detail::row("ceil", x); }
/// The magnitude of a with the sign of b.
inline Tensor copysign(const Operand& a, const Operand& b) { return detail::row("copysign", a, b); }
/// The cosine.
inline Tensor cos(const Operand& x) { return detail::row("cos", x); }
/// The hyperbolic cosine.
inline Tensor cosh(const Operand& x) { return detail::row("cosh", x); }
/// e ** x.
inline Tensor exp(const Operand& x) { return detail::row("exp", x); }
/// 2 ** x.
inline Tensor exp2(const Operand& x) { return detail::row("exp2", x); }
/// exp(x) - 1, accurate near 0.
inline Tensor expm1(const Operand& x) { return detail::row("expm1", x); }
/// Rounds down.
inline Tensor floor(const Operand& x) { return detail::row("floor", x); }
/// a // b. An integer over zero gives 0.
inline Tensor floor_divide(const Operand& a, const Operand& b) {
  return detail::row("floor_divide", a, b);
}
/// The remainder of a / b, with the sign of a.
inline Tensor fmod(const Operand& a, const Operand& b) { return detail::row("fmod", a, b); }
/// sqrt(a * a + b * b), without overflow.
inline Tensor hypot(const Operand& a, const Operand& b) { return detail::row("hypot", a, b); }
/// The natural logarithm.
inline Tensor log(const Operand& x) { return detail::row("log", x); }
/// The logarithm to base 10.
inline Tensor log10(const Operand& x) { return detail::row("log10", x); }
/// log(1 + x), accurate near 0.
inline Tensor log1p(const Operand& x) { return detail::row("log1p", x); }
/// The logarithm to base 2.
inline Tensor log2(const Operand& x) { return detail::row("log2", x); }
/// The larger, or NaN if either is.
inline Tensor maximum(const Operand& a, const Operand& b) { return detail::row("maximum", a, b); }
/// The smaller, or NaN if either is.
inline Tensor minimum(const Operand& a, const Operand& b) { return detail::row("minimum", a, b); }
/// a ** b.
inline Tensor pow(const Operand& a, const Operand& b) { return detail::row("pow", a, b); }
/// Rounds to a whole float, with halves to the even one.
inline Tensor rint(const Operand& x) { return detail::row("rint", x); }
/// -1, 0 or 1, and NaN for NaN.
inline Tensor sign(const Operand& x) { return detail::row("sign", x); }
/// The sine.
inline Tensor sin(const Operand& x) { return detail::row("sin", x); }
/// The hyperbolic sine.
inline Tensor sinh(const Operand& x) { return detail::row("sinh", x); }
/// The square root.
inline Tensor sqrt(const Operand& x) { return detail::row("sqrt", x); }
/// The tangent.
inline Tensor tan(const Operand& x) { return detail::row("tan", x); }
/// The hyperbolic tangent.
inline Tensor tanh(const Operand& x) { return detail::row("tanh", x); }
/// Rounds toward 0.
inline Tensor trunc(const Operand& x) { return detail::row("trunc", x); }
// End of the rows.

// Arithmetic.

Tensor add(const Operand& a, const Operand& b);
Tensor subtract(const Operand& a, const Operand& b);
Tensor multiply(const Operand& a, const Operand& b);
Tensor divide(const Operand& a, const Operand& b);
/// Has the sign of `b`.
Tensor remainder(const Operand& a, const Operand& b);
Tensor negative(const Operand& x);
Tensor positive(const Operand& x);
Tensor square(const Operand& x);
Tensor reciprocal(const Operand& x);
Tensor rsqrt(const Operand& x);
Tensor nextafter(const Operand& a, const Operand& b);
/// 0 where `a` is negative, `b` where it is 0, and 1 where it is positive.
Tensor heaviside(const Operand& a, const Operand& b);

// Angles.

/// sin(pi x) / (pi x).
Tensor sinc(const Operand& x);
Tensor deg2rad(const Operand& x);
Tensor rad2deg(const Operand& x);

// Rounding. Halves go to the even neighbour, and integers keep their type.

struct RoundOptions {
  int decimals = 0;
};
Tensor round(const Operand& x, RoundOptions options = {});

// Comparing and choosing.

Tensor equal(const Operand& a, const Operand& b);
Tensor not_equal(const Operand& a, const Operand& b);
Tensor less(const Operand& a, const Operand& b);
Tensor less_equal(const Operand& a, const Operand& b);
Tensor greater(const Operand& a, const Operand& b);
Tensor greater_equal(const Operand& a, const Operand& b);
/// These prefer a number to NaN.
Tensor fmax(const Operand& a, const Operand& b);
Tensor fmin(const Operand& a, const Operand& b);
/// Either bound may be left out.
Tensor clip(const Operand& x, const std::optional<Operand>& min = std::nullopt,
            const std::optional<Operand>& max = std::nullopt);

struct CloseOptions {
  double rtol = 1e-5;
  double atol = 1e-8;
  bool equal_nan = false;
};
Tensor isclose(const Operand& a, const Operand& b, CloseOptions options = {});

// Values that are not finite.

Tensor isnan(const Operand& x);
Tensor isinf(const Operand& x);
Tensor isposinf(const Operand& x);
Tensor isneginf(const Operand& x);
Tensor isfinite(const Operand& x);
Tensor signbit(const Operand& x);

struct NanToNumOptions {
  double nan = 0;
  /// These default to the type's largest and smallest finite values.
  std::optional<double> posinf;
  std::optional<double> neginf;
};
Tensor nan_to_num(const Operand& x, const NanToNumOptions& options = {});

// Logic, where any value but 0 is true, and bits.

Tensor logical_and(const Operand& a, const Operand& b);
Tensor logical_or(const Operand& a, const Operand& b);
Tensor logical_xor(const Operand& a, const Operand& b);
Tensor logical_not(const Operand& x);
Tensor bitwise_and(const Operand& a, const Operand& b);
Tensor bitwise_or(const Operand& a, const Operand& b);
Tensor bitwise_xor(const Operand& a, const Operand& b);
Tensor bitwise_invert(const Operand& x);
Tensor bitwise_left_shift(const Operand& a, const Operand& b);
Tensor bitwise_right_shift(const Operand& a, const Operand& b);

// Tensors are real, so these are trivial.

Tensor real(const Operand& x);
Tensor imag(const Operand& x);
Tensor conj(const Operand& x);

// NumPy's other names.

inline Tensor absolute(const Operand& x) { return abs(x); }
inline Tensor arcsin(const Operand& x) { return asin(x); }
inline Tensor arccos(const Operand& x) { return acos(x); }
inline Tensor arctan(const Operand& x) { return atan(x); }
inline Tensor arcsinh(const Operand& x) { return asinh(x); }
inline Tensor arccosh(const Operand& x) { return acosh(x); }
inline Tensor arctanh(const Operand& x) { return atanh(x); }
inline Tensor radians(const Operand& x) { return deg2rad(x); }
inline Tensor degrees(const Operand& x) { return rad2deg(x); }
inline Tensor invert(const Operand& x) { return bitwise_invert(x); }
inline Tensor arctan2(const Operand& a, const Operand& b) { return atan2(a, b); }
inline Tensor power(const Operand& a, const Operand& b) { return pow(a, b); }
inline Tensor mod(const Operand& a, const Operand& b) { return remainder(a, b); }
inline Tensor true_divide(const Operand& a, const Operand& b) { return divide(a, b); }
inline Tensor left_shift(const Operand& a, const Operand& b) { return bitwise_left_shift(a, b); }
inline Tensor right_shift(const Operand& a, const Operand& b) { return bitwise_right_shift(a, b); }

}  // namespace croton
