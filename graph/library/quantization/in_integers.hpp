#pragma once

// Computes a quantised graph on its integers. Every mode runs the result, so all of them agree.
// Saving and exporting take the graph as it was written.
//
//   before:  quantize(relu(dequantize(x) @ dequantize(w) + dequantize(b)))
//   after:   uint8(clip(rescale(int32(x) @ int32(w) + b - zero * sum(w)) + zero, zero, 255))

#include "program/program.hpp"
#include "quantization/grid.hpp"

namespace croton::quantization {

ir::Definition in_integers(ir::Definition definition);

// Its parts. Each gives an undefined tensor for a node that it leaves alone.

/// A node on dequantised operands, as the `dequantize` of a node on their integers.
Tensor before_dequantizing(const ir::Node& node);
/// A `quantize` node. An int8 result is made as uint8, and then has its sign changed.
Tensor requantized(const ir::Node& node);
/// An int32 product or convolution of bytes less their zero points, as one of uint8 by int8, which
/// is what matrix units take.
Tensor without_zero_points(const ir::Node& node);

/// The steps of `result` that TFLite's reference kernel gives for `reals`, less the zero point.
Tensor steps_in_fixed_point(const Tensor& reals, const Grid& result);
/// The sum of each window of a mean's input, less the zero points.
Tensor centred_window_sums(const ir::Node& pool, const Dequantized& x);

/// The axis of a view that shows all of its input's `axis`, or -1.
int axis_in_view(const ir::Node& view, int axis);
/// The same node with `first` as its first input, whose type it takes.
Tensor applied_to(const ir::Node& node, const Tensor& first);
/// int8 as uint8 with 128 added, and the reverse.
Tensor with_other_sign(const Tensor& bytes);

}  // namespace croton::quantization
