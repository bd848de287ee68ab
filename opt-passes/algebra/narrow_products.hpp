#pragma once

// Contractions that read narrow operands where they lie, and sum them in a wider type. The other
// passes know no such node, so these come last.

#include "ir/node.hpp"

namespace croton::passes {

/// A GPU's products also write halves.
///   before:  half(float32(a) @ float32(b))
///   after:   a @ b
ir::Graph narrow_products_for_gpu(const ir::Graph& graph);

/// uint8 by int8, and bfloat16. Without a unit for bfloat16, that type only saves memory, so it is
/// kept only for weights that are stored so, among `sources` or as constants.
///   before:  int32(x) @ int32(w)
///   after:   x @ w, as int32
ir::Graph narrow_products_for_cpu(const ir::Graph& graph, const Tensors& sources,
                                  bool has_bfloat16_unit);

/// The same view of what `x` was converted from, or an undefined tensor.
Tensor before_cast(const Tensor& x);
/// Whether the halves are a view of a cast of float32, as `autocast` makes them.
bool is_rounded_from_floats(const Tensor& halves);
/// Whether it casts bytes to int32. Passes leave those whole, so that their products can be
/// narrowed.
bool widens_bytes(const ir::Node& node);
/// Whether a contraction or a convolution multiplies widened uint8 by widened int8.
bool multiplies_bytes(const ir::Node& node);

}  // namespace croton::passes
