#pragma once

#include "croton/operators.hpp"

namespace croton {

// All of these are elementwise, convert integers to floats, and stay accurate in their tails.
// At poles and outside their domains they give SciPy's values.

/// 1 / (1 + exp(-x))
inline Tensor sigmoid(const Operand& x) { return detail::row("sigmoid", x); }
/// SciPy's name for sigmoid.
Tensor expit(const Operand& x);
/// log(p / (1 - p)), the inverse of sigmoid.
inline Tensor logit(const Operand& p) { return detail::row("logit", p); }
Tensor log_sigmoid(const Operand& x);

struct SoftplusOptions {
  double beta = 1;
};
/// log(1 + exp(beta * x)) / beta
Tensor softplus(const Operand& x, SoftplusOptions options = {});

struct GeluOptions {
  /// Uses the usual tanh formula in place of the normal distribution function.
  bool approximate = false;
};
/// x * ndtr(x)
Tensor gelu(const Operand& x, GeluOptions options = {});

/// log(1 - exp(x)), for x <= 0.
inline Tensor log1mexp(const Operand& x) { return detail::row("log1mexp", x); }
/// log(exp(a) + exp(b))
inline Tensor logaddexp(const Operand& a, const Operand& b) {
  return detail::row("logaddexp", a, b);
}
/// x * log(y), but 0 where x is 0 and y is not NaN.
inline Tensor xlogy(const Operand& x, const Operand& y) { return detail::row("xlogy", x, y); }
/// x * log1p(y), but 0 where x is 0 and y is not NaN.
inline Tensor xlog1py(const Operand& x, const Operand& y) { return detail::row("xlog1py", x, y); }

inline Tensor erf(const Operand& x) { return detail::row("erf", x); }
/// 1 - erf(x)
inline Tensor erfc(const Operand& x) { return detail::row("erfc", x); }
/// exp(x * x) * erfc(x)
inline Tensor erfcx(const Operand& x) { return detail::row("erfcx", x); }
inline Tensor erfinv(const Operand& y) { return detail::row("erfinv", y); }
inline Tensor erfcinv(const Operand& y) { return detail::row("erfcinv", y); }
/// The distribution function of the standard normal.
inline Tensor ndtr(const Operand& x) { return detail::row("ndtr", x); }
/// The inverse of ndtr.
inline Tensor ndtri(const Operand& p) { return detail::row("ndtri", p); }
inline Tensor log_ndtr(const Operand& x) { return detail::row("log_ndtr", x); }

inline Tensor gamma(const Operand& x) { return detail::row("gamma", x); }
/// log(abs(gamma(x)))
inline Tensor gammaln(const Operand& x) { return detail::row("gammaln", x); }
/// The derivative of gammaln.
inline Tensor digamma(const Operand& x) { return detail::row("digamma", x); }
/// The derivative of digamma of order `n`. NaN unless `n` is a whole number, 0 or more.
inline Tensor polygamma(const Operand& n, const Operand& x) {
  return detail::row("polygamma", n, x);
}
/// gammaln(a) + gammaln(b) - gammaln(a + b), without the cancellation.
inline Tensor betaln(const Operand& a, const Operand& b) { return detail::row("betaln", a, b); }

}  // namespace croton
