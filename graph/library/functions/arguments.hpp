#pragma once

// Checks and small conversions that the tensor functions share.

#include "croton/axes.hpp"
#include "croton/indexing.hpp"
#include "ir/coerce.hpp"

namespace croton::functions {

/// `x` after the effects, or `x` itself if none is defined.
Tensor guarded(const Tensor& x, const Tensors& effects);
/// Like ir::require, for `a <= b`.
inline Tensor require_at_most(const Size& a, const Size& b, const std::string& message) {
  return ir::require(a, ir::Relation::at_most, b, message);
}
/// `x`, whose axis is required to have that size.
Tensor with_size(const Tensor& x, int axis, const Size& size, const std::string& message);
/// Of two sizes that must be equal, the one that says more.
inline const Size& plainer(const Size& a, const Size& b) {
  return b.is_static() && !a.is_static() ? b : a;
}

/// `what` names the argument in the error.
void require_integers(const Tensor& x, const char* what);
void require_rank_at_least(const Tensor& x, int rank);

/// The axes, not negative and in the order given.
std::vector<int> listed_axes(const Axes& axes, int rank);
std::vector<int> sorted_axes(const Axes& axes, int rank);

/// `values` in x's type, to be written into it. Refuses to cut floats down to integers.
Tensor as_elements_of(const Tensor& x, const Tensor& values);
/// Broadcasts as NumPy's assignment does, which also drops extra leading axes of size 1.
Tensor fit(const Tensor& values, const Shape& shape);

/// The size that a number or a size stands for, if the tensor is one.
std::optional<Size> as_size(const Tensor& x);
/// The sum of the elements, if the tensor is a constant of integers or bools.
std::optional<std::int64_t> constant_total(const Tensor& x);

/// `x[:, ..., :, subscript]`, with the subscript at that axis.
Tensor index_axis(const Tensor& x, int axis, Subscript subscript);
/// Elements of one axis, as ir::Region::along chooses them.
Tensor slice_axis(const Tensor& x, int axis, Size start, Size count, std::int64_t step = 1);

/// The size as an int64 scalar, which may be negative even if the size came from a tensor.
inline Tensor signed_value(const Size& size) {
  const Tensor given = ir::count_behind(size);
  return given.defined() ? given : ir::size_value(size);
}

}  // namespace croton::functions
