#pragma once

#include "croton/scalar_functions.hpp"

namespace croton {

// All of these are elementwise, convert integers to floats, and stay accurate in their tails.
// At poles and outside their domains they give SciPy's values.

/// SciPy's name for sigmoid.
Tensor expit(const Operand& x);
/// log(sigmoid(x)).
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
