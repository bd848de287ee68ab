#pragma once

// The statistics that normalisations divide by. They are exact for a constant, and do not overflow.

#include "croton/tensor.hpp"

namespace croton::functions {

/// A power of two that keeps sums of squares of `x` in range, for each place off `axes`, which stay
/// with size 1. It is 1 where they are safe, and has no derivative.
Tensor shrinking(const Tensor& x, const std::vector<int>& axes);

/// Of float32 or float64, over axes that stay with size 1.
class Moments {
 public:
  /// Without `centres`, they are taken around 0.
  Moments(const Tensor& x, const std::vector<int>& axes, bool centres = true);

  Tensor variance() const;
  /// What makes `centred` into (x - mean) / sqrt(variance + eps).
  Tensor normalizer(double eps) const;
  Tensor normalized(double eps) const;

  Tensor mean;
  Tensor factor;
  /// (x - mean) * factor, which is 0 for a constant x even if `mean` is not that constant.
  Tensor centred;
  /// The mean of its squares.
  Tensor power;
};

}  // namespace croton::functions
