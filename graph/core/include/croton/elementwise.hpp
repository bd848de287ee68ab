#pragma once

#include "croton/scalar_functions.hpp"

namespace croton {

// All of these broadcast and promote. Real functions of integers give floats, as in NumPy.
// The build writes those that are one scalar row, such as sin, into scalar_functions.hpp.

/// a + b.
inline Tensor add(const Operand& a, const Operand& b) { return a + b; }
/// a - b.
inline Tensor subtract(const Operand& a, const Operand& b) { return a - b; }
/// a * b.
inline Tensor multiply(const Operand& a, const Operand& b) { return a * b; }
/// a / b. Integers give floats.
inline Tensor divide(const Operand& a, const Operand& b) { return a / b; }
/// a % b, with the sign of b.
inline Tensor remainder(const Operand& a, const Operand& b) { return a % b; }
/// -x.
inline Tensor negative(const Operand& x) { return -x; }
/// +x.
inline Tensor positive(const Operand& x) { return x; }
/// x * x.
Tensor square(const Operand& x);
/// 1 / x.
Tensor reciprocal(const Operand& x);
/// 1 / sqrt(x).
Tensor rsqrt(const Operand& x);
/// The float next to a, toward b.
Tensor nextafter(const Operand& a, const Operand& b);
/// 0 where a is negative, b where it is 0, and 1 where it is positive.
Tensor heaviside(const Operand& a, const Operand& b);

/// sin(pi x) / (pi x).
Tensor sinc(const Operand& x);
/// Degrees as radians.
Tensor deg2rad(const Operand& x);
/// Radians as degrees.
Tensor rad2deg(const Operand& x);

struct RoundOptions {
  int decimals = 0;
};
/// Halves go to the even neighbour, and integers keep their type.
Tensor round(const Operand& x, RoundOptions options = {});

/// a == b.
inline Tensor equal(const Operand& a, const Operand& b) { return a == b; }
/// a != b.
inline Tensor not_equal(const Operand& a, const Operand& b) { return a != b; }
/// a < b.
inline Tensor less(const Operand& a, const Operand& b) { return a < b; }
/// a <= b.
inline Tensor less_equal(const Operand& a, const Operand& b) { return a <= b; }
/// a > b.
inline Tensor greater(const Operand& a, const Operand& b) { return a > b; }
/// a >= b.
inline Tensor greater_equal(const Operand& a, const Operand& b) { return a >= b; }
/// The larger, preferring a number to NaN.
Tensor fmax(const Operand& a, const Operand& b);
/// The smaller, preferring a number to NaN.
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

/// Whether x is NaN.
Tensor isnan(const Operand& x);
/// Whether x is infinite.
Tensor isinf(const Operand& x);
/// Whether x is plus infinity.
Tensor isposinf(const Operand& x);
/// Whether x is minus infinity.
Tensor isneginf(const Operand& x);
/// Whether x is neither infinite nor NaN.
Tensor isfinite(const Operand& x);
/// Whether the sign bit is set, as it is for -0.0.
Tensor signbit(const Operand& x);

struct NanToNumOptions {
  double nan = 0;
  /// These default to the type's largest and smallest finite values.
  std::optional<double> posinf;
  std::optional<double> neginf;
};
Tensor nan_to_num(const Operand& x, const NanToNumOptions& options = {});

/// Whether neither is 0.
Tensor logical_and(const Operand& a, const Operand& b);
/// Whether either is not 0.
Tensor logical_or(const Operand& a, const Operand& b);
/// Whether just one is not 0.
Tensor logical_xor(const Operand& a, const Operand& b);
/// Whether x is 0.
Tensor logical_not(const Operand& x);
/// a & b.
inline Tensor bitwise_and(const Operand& a, const Operand& b) { return a & b; }
/// The bits set in either.
inline Tensor bitwise_or(const Operand& a, const Operand& b) { return a | b; }
/// a ^ b.
inline Tensor bitwise_xor(const Operand& a, const Operand& b) { return a ^ b; }
/// ~x.
inline Tensor bitwise_invert(const Operand& x) { return ~x; }
/// a << b.
inline Tensor bitwise_left_shift(const Operand& a, const Operand& b) { return a << b; }
/// a >> b.
inline Tensor bitwise_right_shift(const Operand& a, const Operand& b) { return a >> b; }

/// The complex numbers a + b i.
Tensor complex(const Operand& a, const Operand& b);
/// The real part.
Tensor real(const Operand& x);
/// The imaginary part, which is 0 for a real x.
Tensor imag(const Operand& x);
/// The complex conjugate.
Tensor conj(const Operand& x);
/// The angle from the positive real axis, from -pi to pi.
Tensor angle(const Operand& x);

// NumPy's other names.

inline Tensor absolute(const Operand& x) { return abs(x); }
inline Tensor arcsin(const Operand& x) { return asin(x); }
inline Tensor arccos(const Operand& x) { return acos(x); }
inline Tensor arctan(const Operand& x) { return atan(x); }
inline Tensor arcsinh(const Operand& x) { return asinh(x); }
inline Tensor arccosh(const Operand& x) { return acosh(x); }
inline Tensor arctanh(const Operand& x) { return atanh(x); }
inline Tensor conjugate(const Operand& x) { return conj(x); }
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
