#pragma once

// Ways to compute a convolution, or one of its gradients, that suit a CPU. Each gives an undefined
// tensor for a node that it does not suit.

#include "ir/build.hpp"
#include "spatial/conv_primitives.hpp"

namespace croton::passes {

/// Picks a way for each convolution. Those whose kernels follow from `sources` put their channels
/// last, and `follow_channels` then keeps that layout for all that lies between them.
///   before:  conv(x, w)
///   after:   permute(contract(windows(x), w) as [item, row, column, channel])
/// With `saves_memory`, no way is used that needs larger weights or tensors.
ir::Graph schedule_convolutions(const ir::Graph& graph, const Tensors& sources, bool saves_memory,
                                bool has_bfloat16_unit);

/// Winograd's method for 3 by 3 kernels.
///   before:  conv(x, w)
///   after:   from_tiles(to_tiles(x) @ transformed(w)), with 36 products in place of 144
Tensor by_winograd(const ir::Node& node, bool has_fixed_kernel);

/// The slides of the convolution that gives the input's gradient, with the kernel flipped. Nothing
/// if there is a stride, or more padding than a window covers.
std::optional<spatial::Slides> reversed(spatial::Slides slides);

inline Tensor channels_last(const Tensor& x) { return ir::move_axis(x, 1, x.ndim() - 1); }
inline Tensor channels_first(const Tensor& x) { return ir::move_axis(x, x.ndim() - 1, 1); }

}  // namespace croton::passes
