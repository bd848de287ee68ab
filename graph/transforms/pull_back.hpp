#pragma once

#include "croton/derivatives.hpp"
#include "ir/primitive.hpp"

namespace croton::ir {

struct Cotangent {
  /// Undefined for zero.
  Tensor value;
  Zeros zeros = Zeros::none;
  /// As in Reverse.
  Tensor usage;
  /// For how many more operations it counts as steep, and as flattened. The bound keeps their
  /// guards out of the rest of a network.
  int steep_for = 0;
  int flattened_for = 0;
};
using Cotangents = std::vector<Cotangent>;

/// Reverse-mode differentiation: the cotangents of `wrt`, given those of `outputs`.
Cotangents pull_back(const Tensors& outputs, const Cotangents& seeds, const Tensors& wrt);
/// The same, but the sum of several cotangents of a half stays in float32. A seed may be so too.
Cotangents pull_back_unrounded(const Tensors& outputs, const Cotangents& seeds, const Tensors& wrt);
/// The type in which a tensor's cotangents are added up.
Type sum_type(const Tensor& x);

/// A reverse rule for a node that computes the same as `equivalent` does on `inputs`.
Tensors reverse_of_call(const TensorFunction& equivalent, const Tensors& inputs, Reverse& reverse);

Tensor or_zeros(const Tensor& cotangent, const Type& type);

}  // namespace croton::ir
