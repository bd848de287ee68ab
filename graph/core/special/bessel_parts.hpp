#pragma once

// What the Bessel functions of real order share, for the definitions of traced routines.

#include "special/methods.hpp"

namespace croton::special {

/// Debye's expansions have the terms u(k, p) / order^k = U(k, p^2) r^k, where r is p / order. Gives
/// the sum of those with an even k, and that of the others over r.
Values<2> debye_sums(const Tensor& p_squared, const Tensor& r_squared);

/// The power series of I, or with a sign of -1 that of J: the logarithm of its first term, and its
/// sum over that term.
Values<2> bessel_series(const Tensor& order, const Tensor& x, int sign);

/// For x = 0: that function of an order that is not negative, with its first two derivatives.
Tensor bessel_onset(const Tensor& order, const Tensor& x, int sign);

/// cos(pi x) and sin(pi x), whose zeros are exact.
Values<2> half_turns(const Tensor& x);

/// (-1)^n for a whole n, and else NaN.
inline Tensor parity(const Tensor& n) {
  return where(n == rint(n), where(0.5 * n == rint(0.5 * n), 1.0, -1.0), kNan);
}

}  // namespace croton::special
