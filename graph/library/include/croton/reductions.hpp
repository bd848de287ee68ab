#pragma once

#include "croton/axes.hpp"
#include "croton/tensor.hpp"

namespace croton {

struct ReduceOptions {
  Axes axis;
  /// Leaves each reduced axis in place, with size 1.
  bool keepdims = false;
};

struct SumOptions {
  Axes axis;
  bool keepdims = false;
  /// The elements are converted to this first. By default bools and integers become 64 bits wide.
  std::optional<DType> dtype;
};
Tensor sum(const Operand& x, const SumOptions& options = {});
Tensor prod(const Operand& x, const SumOptions& options = {});
/// Leaves NaN out.
Tensor nansum(const Operand& x, const SumOptions& options = {});
Tensor trace(const Operand& x, DiagonalOptions options = {});

/// These keep NaN, and refuse an empty axis.
Tensor max(const Operand& x, const ReduceOptions& options = {});
Tensor min(const Operand& x, const ReduceOptions& options = {});

struct ArgExtremeOptions {
  /// Without it, the position is in the flattened tensor.
  std::optional<int> axis;
  bool keepdims = false;
};
/// The position of the first NaN, or else of the first extreme value.
Tensor argmax(const Operand& x, ArgExtremeOptions options = {});
Tensor argmin(const Operand& x, ArgExtremeOptions options = {});

Tensor all(const Operand& x, const ReduceOptions& options = {});
Tensor any(const Operand& x, const ReduceOptions& options = {});
Tensor count_nonzero(const Operand& x, const ReduceOptions& options = {});

Tensor mean(const Operand& x, const ReduceOptions& options = {});
/// Leaves NaN out.
Tensor nanmean(const Operand& x, const ReduceOptions& options = {});

struct AverageOptions {
  Axes axis;
  bool keepdims = false;
  /// Of x's shape, or of the shape of the axes.
  std::optional<Operand> weights;
};
Tensor average(const Operand& x, const AverageOptions& options = {});

struct VarianceOptions {
  Axes axis;
  bool keepdims = false;
  /// Taken from the number of elements before dividing: NumPy's ddof.
  double correction = 0;
};
Tensor var(const Operand& x, const VarianceOptions& options = {});
Tensor std(const Operand& x, const VarianceOptions& options = {});

/// log(sum(exp(x))), without overflow.
Tensor logsumexp(const Operand& x, const ReduceOptions& options = {});

}  // namespace croton
