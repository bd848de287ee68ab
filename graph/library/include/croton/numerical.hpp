#pragma once

// NumPy's everyday statistics and numerical helpers.

#include <optional>

#include "croton/elementwise.hpp"
#include "croton/reductions.hpp"

namespace croton {

/// Whether isclose holds everywhere.
Tensor allclose(const Operand& a, const Operand& b, CloseOptions options = {});

struct IsinOptions {
  bool invert = false;
};
/// Whether each element of `x` is among `candidates`.
Tensor isin(const Operand& x, const Operand& candidates, IsinOptions options = {});

/// The choice of the first condition that holds, and `otherwise` where none does.
Tensor select(const Tensors& conditions, const Tensors& choices, const Operand& otherwise = 0);

/// The positions of the elements that are not 0, one per row.
Tensor argwhere(const Operand& x);
/// Their positions in the flattened tensor.
Tensor flatnonzero(const Operand& x);

// These leave NaN out, unless there is nothing else.
Tensor nanmax(const Operand& x, const ReduceOptions& options = {});
Tensor nanmin(const Operand& x, const ReduceOptions& options = {});
/// The largest element less the smallest.
Tensor ptp(const Operand& x, const ReduceOptions& options = {});

struct CovarianceOptions {
  /// Whether each row is a variable, or else each column.
  bool rowvar = true;
  /// The divisor is the number of observations less this.
  double ddof = 1;
};
/// The covariance matrix of the variables in a matrix, or the variance of a vector.
Tensor cov(const Operand& x, CovarianceOptions options = {});

struct CorrelationOptions {
  bool rowvar = true;
};
Tensor corrcoef(const Operand& x, CorrelationOptions options = {});

/// log(cumsum(exp(x))), without overflow.
Tensor logcumsumexp(const Operand& x, LastAxis options = {});

struct TrapezoidOptions {
  /// The spacing, if no positions are given.
  double dx = 1;
  int axis = -1;
};
/// The integral of `y` by the trapezoidal rule. `x` is a vector along the axis, or has y's axes.
Tensor trapezoid(const Operand& y, const std::optional<Operand>& x = {},
                 TrapezoidOptions options = {});

/// The polynomial at `x`. The vector of coefficients begins with that of the highest power.
Tensor polyval(const Operand& coefficients, const Operand& x);

struct ConvolveOptions {
  /// "full", "same" or "valid".
  std::string mode = "full";
};
/// The convolution of two vectors that are not empty.
Tensor convolve(const Operand& a, const Operand& b, const ConvolveOptions& options = {});

}  // namespace croton
