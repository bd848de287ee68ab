#pragma once

#include "ir/primitive.hpp"

namespace croton::ir {

/// Its inputs are some values, then what they were computed from. It gives the values, and its body
/// computes them again for the derivative.
extern const Primitive kCheckpoint;

/// Its first input, but no sooner than the others are ready. What is computed from it cannot be
/// merged with the original. It lasts until the order of the steps is settled.
extern const Primitive kDelay;

/// For a checkpoint, the tensors that its derivative computes again. Otherwise none.
Tensors tensors_inside(const Node& node);

}  // namespace croton::ir
