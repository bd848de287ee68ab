#pragma once

#include "croton/operators.hpp"

namespace croton {

// All of these broadcast and promote. Real functions of integers give floats, as in NumPy.

// Arithmetic.

Tensor add(const Operand& a, const Operand& b);
Tensor subtract(const Operand& a, const Operand& b);
Tensor multiply(const Operand& a, const Operand& b);
Tensor divide(const Operand& a, const Operand& b);
inline Tensor floor_divide(const Operand& a, const Operand& b) {
  return detail::row("floor_divide", a, b);
}
/// Has the sign of `b`.
Tensor remainder(const Operand& a, const Operand& b);
/// Has the sign of `a`.
inline Tensor fmod(const Operand& a, const Operand& b) { return detail::row("fmod", a, b); }
inline Tensor pow(const Operand& a, const Operand& b) { return detail::row("pow", a, b); }
Tensor negative(const Operand& x);
Tensor positive(const Operand& x);
inline Tensor abs(const Operand& x) { return detail::row("abs", x); }
inline Tensor sign(const Operand& x) { return detail::row("sign", x); }
Tensor square(const Operand& x);
Tensor reciprocal(const Operand& x);
inline Tensor copysign(const Operand& a, const Operand& b) { return detail::row("copysign", a, b); }
Tensor nextafter(const Operand& a, const Operand& b);
/// 0 where `a` is negative, `b` where it is 0, and 1 where it is positive.
Tensor heaviside(const Operand& a, const Operand& b);

// Powers and logarithms.

inline Tensor sqrt(const Operand& x) { return detail::row("sqrt", x); }
Tensor rsqrt(const Operand& x);
inline Tensor cbrt(const Operand& x) { return detail::row("cbrt", x); }
inline Tensor exp(const Operand& x) { return detail::row("exp", x); }
inline Tensor exp2(const Operand& x) { return detail::row("exp2", x); }
inline Tensor expm1(const Operand& x) { return detail::row("expm1", x); }
inline Tensor log(const Operand& x) { return detail::row("log", x); }
inline Tensor log2(const Operand& x) { return detail::row("log2", x); }
inline Tensor log10(const Operand& x) { return detail::row("log10", x); }
inline Tensor log1p(const Operand& x) { return detail::row("log1p", x); }
inline Tensor hypot(const Operand& a, const Operand& b) { return detail::row("hypot", a, b); }

// Angles.

inline Tensor sin(const Operand& x) { return detail::row("sin", x); }
inline Tensor cos(const Operand& x) { return detail::row("cos", x); }
inline Tensor tan(const Operand& x) { return detail::row("tan", x); }
inline Tensor asin(const Operand& x) { return detail::row("asin", x); }
inline Tensor acos(const Operand& x) { return detail::row("acos", x); }
inline Tensor atan(const Operand& x) { return detail::row("atan", x); }
inline Tensor atan2(const Operand& a, const Operand& b) { return detail::row("atan2", a, b); }
inline Tensor sinh(const Operand& x) { return detail::row("sinh", x); }
inline Tensor cosh(const Operand& x) { return detail::row("cosh", x); }
inline Tensor tanh(const Operand& x) { return detail::row("tanh", x); }
inline Tensor asinh(const Operand& x) { return detail::row("asinh", x); }
inline Tensor acosh(const Operand& x) { return detail::row("acosh", x); }
inline Tensor atanh(const Operand& x) { return detail::row("atanh", x); }
/// sin(pi x) / (pi x).
Tensor sinc(const Operand& x);
Tensor deg2rad(const Operand& x);
Tensor rad2deg(const Operand& x);

// Rounding. Halves go to the even neighbour. Only `rint` turns integers into floats.

inline Tensor floor(const Operand& x) { return detail::row("floor", x); }
inline Tensor ceil(const Operand& x) { return detail::row("ceil", x); }
inline Tensor trunc(const Operand& x) { return detail::row("trunc", x); }
inline Tensor rint(const Operand& x) { return detail::row("rint", x); }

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
/// These keep NaN.
inline Tensor maximum(const Operand& a, const Operand& b) { return detail::row("maximum", a, b); }
inline Tensor minimum(const Operand& a, const Operand& b) { return detail::row("minimum", a, b); }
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
