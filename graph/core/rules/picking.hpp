#pragma once

#include "rules/pattern.hpp"

namespace croton::ir {

/// If `x` picks a few elements of a difference, the difference of what those elements need. Else
/// `x`. A stable logarithm is costly, and would otherwise be taken of all the elements.
///   before:  (p[:, 1:] - p[:, :-1])[i, k]      for p = sigmoid(c - e[:, None])
///   after:   sigmoid(c[k + 1] - e[i]) - sigmoid(c[k] - e[i])
Tensor picked_first(const Tensor& x, const TensorSet& opaque);

}  // namespace croton::ir
