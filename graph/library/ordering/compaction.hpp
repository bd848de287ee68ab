#pragma once

#include "croton/tensor.hpp"

namespace croton::routines {

/// The first `count` positions at which a vector of bools is true, and then zeros if they are
/// fewer.
Tensor true_positions(const Tensor& mask, const Size& count);

}  // namespace croton::routines
