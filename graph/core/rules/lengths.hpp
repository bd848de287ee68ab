#pragma once

// The square of a length is smooth at 0, although the length is not.
//
//   before:  -0.5 * norm(x) * norm(x)       no second derivative at 0
//   after:   -0.5 * sum(x * x)              there, and as written elsewhere

#include "rules/pattern.hpp"

namespace croton::ir {

/// For a square or a product of multiples of one `norm`, `abs`, `hypot` or root of a sum of
/// squares. Otherwise undefined.
Tensor smooth_square(const Node& node, const TensorSet& opaque);

}  // namespace croton::ir
