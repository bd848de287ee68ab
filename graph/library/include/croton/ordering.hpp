#pragma once

// Functions that depend on the order of elements: running totals, sorting and ranks.

#include "croton/axes.hpp"
#include "croton/tensor.hpp"

namespace croton {

struct CumulativeOptions {
  /// Without it, cumulative_sum and cumulative_prod need a vector, and the others flatten.
  std::optional<int> axis;
  /// The default widens bools and integers to 64 bits, for sums and products.
  std::optional<DType> dtype;
  /// Begins with the total of no elements, which makes the axis one longer.
  bool include_initial = false;
};

Tensor cumulative_sum(const Operand& x, const CumulativeOptions& options = {});
Tensor cumulative_prod(const Operand& x, const CumulativeOptions& options = {});
Tensor cumsum(const Operand& x, const CumulativeOptions& options = {});
Tensor cumprod(const Operand& x, const CumulativeOptions& options = {});
/// The running maximum, which keeps NaN. Ties share the gradient.
Tensor cummax(const Operand& x, const CumulativeOptions& options = {});
Tensor cummin(const Operand& x, const CumulativeOptions& options = {});

struct SortOptions {
  /// nullopt flattens.
  std::optional<int> axis = -1;
  bool descending = false;
  /// Sorting is stable either way.
  bool stable = true;
};

/// NaN counts as larger than everything, and -0 equals 0.
Tensor sort(const Operand& x, const SortOptions& options = {});
Tensor argsort(const Operand& x, const SortOptions& options = {});

struct TopKOptions {
  int axis = -1;
  bool largest = true;
};
struct TopKResult {
  Tensor values;
  Tensor indices;
};
/// The first `k` elements of a stable sort, and where they were.
TopKResult top_k(const Operand& x, const Size& k, const TopKOptions& options = {});

struct SearchSortedOptions {
  /// "left" or "right": the end of a run of equal elements at which a value goes.
  std::string side = "left";
  /// Indices that sort `sorted`, if it is not in order itself.
  Tensor sorter;
};
/// Where each of `values` would go in the ascending vector `sorted`.
Tensor searchsorted(const Operand& sorted, const Operand& values,
                    const SearchSortedOptions& options = {});

// The distinct elements, ascending. Their number depends on the data. Every NaN is distinct.

struct UniqueAllResult {
  Tensor values;
  /// Of each value's first occurrence in the flattened tensor.
  Tensor indices;
  Tensor inverse_indices;
  Tensor counts;
};
struct UniqueCountsResult {
  Tensor values;
  Tensor counts;
};
struct UniqueInverseResult {
  Tensor values;
  Tensor inverse_indices;
};
UniqueAllResult unique_all(const Operand& x);
UniqueCountsResult unique_counts(const Operand& x);
UniqueInverseResult unique_inverse(const Operand& x);
Tensor unique_values(const Operand& x);

struct MedianOptions {
  Axes axis;
  bool keepdims = false;
};
struct QuantileOptions {
  Axes axis;
  /// "linear", "lower", "higher", "nearest" or "midpoint".
  std::string method = "linear";
  bool keepdims = false;
};
/// NaN where there is a NaN, or no element.
Tensor median(const Operand& x, const MedianOptions& options = {});
/// The axes of `q`, whose values must lie in [0, 1], come first in the result.
Tensor quantile(const Operand& x, const Operand& q, const QuantileOptions& options = {});

}  // namespace croton
