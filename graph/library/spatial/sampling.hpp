#pragma once

#include "croton/tensor.hpp"

namespace croton::spatial {

/// Reads `x` between its elements by linear interpolation, with zeros outside it.
///
/// `items` are int64 indices in range for x's first axes, and `positions` are floats for the axes
/// after them. All broadcast to one shape, which x's remaining axes follow in the result.
Tensor sample_linearly(const Tensor& x, const Tensors& items, const Tensors& positions);

/// `x`, with `count` more axes of size 1 at the end.
Tensor with_trailing_axes(const Tensor& x, int count);

}  // namespace croton::spatial
