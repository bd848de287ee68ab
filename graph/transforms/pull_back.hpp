#pragma once

#include "croton/derivatives.hpp"
#include "ir/primitive.hpp"

namespace croton::ir {

struct Cotangent {
  /// Undefined for zero.
  Tensor value;
  Zeros zeros = Zeros::none;
};
using Cotangents = std::vector<Cotangent>;

/// Reverse-mode differentiation: the cotangents of `wrt`, given those of `outputs`.
Cotangents pull_back(const Tensors& outputs, const Cotangents& seeds, const Tensors& wrt);

/// A reverse rule for a node that computes the same as `equivalent` does on `inputs`.
Tensors reverse_of_call(const TensorFunction& equivalent, const Tensors& inputs, Reverse& reverse);

Tensor or_zeros(const Tensor& cotangent, const Type& type);

}  // namespace croton::ir
