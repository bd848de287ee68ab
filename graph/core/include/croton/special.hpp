#pragma once

#include "croton/operators.hpp"

namespace croton {

// All of these are elementwise, convert integers to floats, and stay accurate in their tails.
// At poles and outside their domains they give SciPy's values.

// `tools/dev names` writes these from the scalar rows.
/// gammaln(a) + gammaln(b) - gammaln(a + b), without the cancellation.
inline Tensor betaln(const Operand& a, const Operand& b) { return detail::row("betaln", a, b); }
/// The derivative of gammaln.
inline Tensor digamma(const Operand& x) { return detail::row("digamma", x); }
/// The error function.
inline Tensor erf(const Operand& x) { return detail::row("erf", x); }
/// 1 - erf(x).
inline Tensor erfc(const Operand& x) { return detail::row("erfc", x); }
/// The inverse of erfc.
inline Tensor erfcinv(const Operand& x) { return detail::row("erfcinv", x); }
/// exp(x * x) * erfc(x).
inline Tensor erfcx(const Operand& x) { return detail::row("erfcx", x); }
/// The inverse of erf.
inline Tensor erfinv(const Operand& x) { return detail::row("erfinv", x); }
/// The gamma function.
inline Tensor gamma(const Operand& x) { return detail::row("gamma", x); }
/// log(abs(gamma(x))).
inline Tensor gammaln(const Operand& x) { return detail::row("gammaln", x); }
/// log(1 - exp(x)), for x <= 0.
inline Tensor log1mexp(const Operand& x) { return detail::row("log1mexp", x); }
/// log(ndtr(x)).
inline Tensor log_ndtr(const Operand& x) { return detail::row("log_ndtr", x); }
/// log(exp(a) + exp(b)).
inline Tensor logaddexp(const Operand& a, const Operand& b) {
  return detail::row("logaddexp", a, b);
}
/// log(x / (1 - x)), the inverse of sigmoid.
inline Tensor logit(const Operand& x) { return detail::row("logit", x); }
/// The distribution function of the standard normal.
inline Tensor ndtr(const Operand& x) { return detail::row("ndtr", x); }
/// The inverse of ndtr.
inline Tensor ndtri(const Operand& x) { return detail::row("ndtri", x); }
/// The derivative of digamma of order a, at b. NaN unless a is 0, 1, 2, ...
inline Tensor polygamma(const Operand& a, const Operand& b) {
  return detail::row("polygamma", a, b);
}
/// 1 / (1 + exp(-x)).
inline Tensor sigmoid(const Operand& x) { return detail::row("sigmoid", x); }
/// a * log1p(b), but 0 where a is 0 and b is not NaN.
inline Tensor xlog1py(const Operand& a, const Operand& b) { return detail::row("xlog1py", a, b); }
/// a * log(b), but 0 where a is 0 and b is not NaN.
inline Tensor xlogy(const Operand& a, const Operand& b) { return detail::row("xlogy", a, b); }
// End of the rows.

/// SciPy's name for sigmoid.
Tensor expit(const Operand& x);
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

}  // namespace croton
