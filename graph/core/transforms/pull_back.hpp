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

  /// Its usage, or its value if no more is known, in `type`. Zeros if it is undefined.
  Tensor usage_as(const Type& type) const;
};
using Cotangents = std::vector<Cotangent>;

/// The value or the usage, both of which a loop must carry.
using Part = Tensor Cotangent::*;
std::vector<Part> tracked_parts(const Reverse& reverse);
/// In `type`, and zeros if the cotangent is undefined.
Tensor part_as(const Cotangent& cotangent, Part which, const Type& type);

/// What a rule was given for one output, as a seed for the derivative of a body.
Cotangent seed_of(const Reverse& reverse, int index);

/// Reverse-mode differentiation: the cotangents of `wrt`, given those of `outputs`.
Cotangents pull_back(const Tensors& outputs, const Cotangents& seeds, const Tensors& wrt);
/// The same, but the sum of several cotangents of a half stays in float32. A seed may be so too.
Cotangents pull_back_unrounded(const Tensors& outputs, const Cotangents& seeds, const Tensors& wrt);
/// Forward-mode differentiation: the tangents of `outputs`, given those of `wrt`.
Cotangents push_through(const Tensors& outputs, const Cotangents& tangents, const Tensors& wrt);
/// The type in which a tensor's cotangents are added up.
Type sum_type(const Tensor& x);

/// The cotangents of `inputs`, for a node that computes the same as `equivalent` does on them.
Cotangents pull_back_call(const TensorFunction& equivalent, const Tensors& inputs,
                          const Reverse& reverse);
/// The values of one cotangent per input, with the rest noted in `reverse`, as a rule must.
Tensors as_rule_gives(const Cotangents& cotangents, Reverse& reverse);
/// A reverse rule for such a node.
Tensors reverse_of_call(const TensorFunction& equivalent, const Tensors& inputs, Reverse& reverse);

Tensor or_zeros(const Tensor& cotangent, const Type& type);

}  // namespace croton::ir
