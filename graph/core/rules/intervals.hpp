#pragma once

// The probability of an interval, taken from whichever tail does not cancel.
//
//   before:  ndtr(41) - ndtr(40)         1 - 1
//   after:   ndtr(-40) - ndtr(-41)

#include "rules/pattern.hpp"

namespace croton::ir {

/// `factor * (high - low)`, where the two are an `ndtr` or a `sigmoid` each.
struct Interval {
  Tensor high;
  Tensor low;
  double factor = 1;
  /// For `erf` and `tanh`, where the difference as it was written is the more accurate, and that.
  Tensor is_central;
  Tensor central;
};

/// For a difference of two values of one distribution function: ndtr, erf, erfc, sigmoid or tanh.
std::optional<Interval> as_interval(const Node& difference, const TensorSet& opaque);

}  // namespace croton::ir
