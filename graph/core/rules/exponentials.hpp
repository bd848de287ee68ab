#pragma once

#include "rules/pattern.hpp"

namespace croton::ir {

/// A logarithm or a quotient of sums and products of exponentials, computed on their exponents.
/// Undefined for any other node. These forms have any number of terms, so no pattern can hold them.
Tensor on_exponents(const Node& node, const TensorSet& opaque);
/// For logsumexp, logaddexp and softmax of `log(w) + x`, the same with `w` as a factor.
Tensor with_plain_weights(const Node& node, const TensorSet& opaque);

}  // namespace croton::ir
