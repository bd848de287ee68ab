#pragma once

// The logarithm of one tail of a gamma or a beta distribution, for the definitions of traced
// routines. It is the tail from which the other follows without cancellation.

#include "special/methods.hpp"

namespace croton::special {

struct Tail {
  Tensor logarithm;
  Tensor is_upper;
  /// Of the density of log(x) for a gamma, and of logit(x) for a beta.
  Tensor log_density;

  /// Of the upper tail where the mask holds, and else of the lower.
  Tensor probability(const Tensor& upper) const;
  Tensor log_probability(const Tensor& upper) const;
};

/// For positive, finite arguments.
Tail gamma_tail(const Tensor& a, const Tensor& x);
/// y is 1 - x. Only the smaller of the two needs to be exact.
Tail beta_tail(const Tensor& a, const Tensor& b, const Tensor& x, const Tensor& y);

/// gammaln(1 + a), for a >= 0.
Tensor log_factorial(const Tensor& a);

}  // namespace croton::special
