#pragma once

#include "croton/tensor.hpp"

namespace croton {

// All of these are elementwise, convert integers to floats, and stay accurate in their tails.
// At poles and outside their domains they give SciPy's values.

/// 1 / (1 + exp(-x))
Tensor sigmoid(const Operand& x);
/// SciPy's name for sigmoid.
Tensor expit(const Operand& x);
/// log(p / (1 - p)), the inverse of sigmoid.
Tensor logit(const Operand& p);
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
Tensor log1mexp(const Operand& x);
/// log(exp(a) + exp(b))
Tensor logaddexp(const Operand& a, const Operand& b);
/// x * log(y), but 0 where x is 0 and y is not NaN.
Tensor xlogy(const Operand& x, const Operand& y);
/// x * log1p(y), but 0 where x is 0 and y is not NaN.
Tensor xlog1py(const Operand& x, const Operand& y);

Tensor erf(const Operand& x);
/// 1 - erf(x)
Tensor erfc(const Operand& x);
/// exp(x * x) * erfc(x)
Tensor erfcx(const Operand& x);
Tensor erfinv(const Operand& y);
Tensor erfcinv(const Operand& y);
/// The distribution function of the standard normal.
Tensor ndtr(const Operand& x);
/// The inverse of ndtr.
Tensor ndtri(const Operand& p);
Tensor log_ndtr(const Operand& x);

Tensor gamma(const Operand& x);
/// log(abs(gamma(x)))
Tensor gammaln(const Operand& x);
/// The derivative of gammaln.
Tensor digamma(const Operand& x);
/// The derivative of digamma of order `n`. NaN unless `n` is a whole number, 0 or more.
Tensor polygamma(const Operand& n, const Operand& x);
/// gammaln(a) + gammaln(b) - gammaln(a + b), without the cancellation.
Tensor betaln(const Operand& a, const Operand& b);

}  // namespace croton
