#pragma once

// Where the chain rule would meet 0 times infinity although the derivative exists. Guarding every
// product would cost a select each, so these look a few nodes down for a reason to.

#include "ir/primitive.hpp"

namespace croton::ir {

/// Whether a map is the square root of a sum of squares, which has slope 0 at 0, as `abs` has.
bool is_length(const Node& map);

/// Whether the product with the partial derivative for input `index` must keep a zero.
bool needs_guard(const Reverse& reverse, int index);

/// Whether a map's own derivative may be a zero that outweighs its operand's infinite one.
bool flattens_singularity(const Reverse& reverse);

}  // namespace croton::ir
