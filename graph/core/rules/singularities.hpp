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

/// Whether the node's value can be finite where its slope is not, as a root's is at 0.
bool is_steep(const Node& node);
/// Whether it is a map with a kink where its value is 0.
bool has_kink(const Node& node);
/// Whether it or a node in its bodies is steep or has a kink, so that it matters why its cotangent
/// is 0.
bool has_singularity(const Node& node);

/// `x`, as a node that is steep. Forward mode reverses a derivative, and knows a root's slope by
/// it.
Tensor marked_steep(const Tensor& x);

/// Whether a map is the product of a root and data, or of a root and its radicand.
bool weighs_root(const Reverse& reverse);

/// Whether a guard on the product for input `index` might let a zero win that is there by chance.
bool may_lose_limit(const Reverse& reverse, int index);

/// Whether input `index` is multiplied by data, or divides data. Where the data is 0, the input has
/// no effect at all, however steep what follows is.
bool is_scaled_by_data(const Reverse& reverse, int index);

/// Reverse::usage for each input of a node, before its rule has run. Undefined where it is not
/// known.
Tensors usage_of_inputs(const Reverse& reverse);

/// The cotangent times the slope of a length, which has a kink where `at_kink` holds: its
/// derivative for input `index` is NaN there.
Tensor times_kinked(const Reverse& reverse, int index, const Tensor& cotangent, const Tensor& usage,
                    const Tensor& slope, const Tensor& at_kink);

}  // namespace croton::ir
