#pragma once

#include "croton/tensor.hpp"

namespace croton::random {

/// The raw randomness of one draw. Each method gives the same values whenever it is asked.
class Noise {
 public:
  /// `key` is a uint64 scalar.
  Noise(Tensor key, Shape shape);

  const Shape& shape() const { return shape_; }
  /// Independent noise of the same shape. `label` is a uint64 scalar, or a number.
  Noise fork(const Operand& label) const;

  /// The same noise, but only at a vector of positions in the flattened shape.
  Noise at(const Tensor& positions) const;

  /// uint64 values.
  Tensor bits() const;
  /// Multiples of the type's spacing just below 1, in [0, 1).
  Tensor uniform(DType dtype) const;
  // These are for float32 and float64.
  /// In (0, 1], and finer than `uniform` near 0.
  Tensor positive_uniform(DType dtype) const;
  Tensor normal(DType dtype) const;
  Tensor exponential(DType dtype) const;
  /// Gives it a sign, from a bit that `positive_uniform` does not use.
  Tensor with_sign(const Tensor& magnitude) const;

 private:
  /// The leading `count` bits, as a whole number of a float type.
  Tensor leading_bits(int count, DType dtype) const;

  Tensor key_;
  Shape shape_;
  /// Undefined for all of them, in order.
  Tensor positions_;
};

}  // namespace croton::random
