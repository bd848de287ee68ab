#pragma once

#include "croton/tensor.hpp"

namespace croton::routines {

/// The first elements of 0, 1, 2..., one for each of the int64 `swaps`, once element i has changed
/// places with element swaps[i] for each i in turn. Its cost does not depend on how far they reach.
Tensor swapped_order(const Tensor& swaps, bool backwards = false);

}  // namespace croton::routines
