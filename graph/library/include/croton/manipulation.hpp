#pragma once

#include "croton/axes.hpp"
#include "croton/tensor.hpp"

namespace croton {

// Changing axes.

/// One size may be -1, for whatever is left.
Tensor reshape(const Operand& x, const Shape& shape);
Tensor ravel(const Operand& x);
inline Tensor flatten(const Operand& x) { return ravel(x); }
/// The axes are positions in the result.
Tensor expand_dims(const Operand& x, const Axes& axis = 0);
/// By default drops every axis whose size is a static 1.
Tensor squeeze(const Operand& x, const Axes& axis = {});
Tensor atleast_1d(const Operand& x);
Tensor atleast_2d(const Operand& x);
Tensor atleast_3d(const Operand& x);

/// By default reverses the axes.
Tensor permute_dims(const Operand& x, const Axes& axes = {});
inline Tensor transpose(const Operand& x, const Axes& axes = {}) { return permute_dims(x, axes); }
/// Swaps the last two axes.
Tensor matrix_transpose(const Operand& x);
Tensor moveaxis(const Operand& x, const Axes& source, const Axes& destination);
Tensor swapaxes(const Operand& x, int axis1, int axis2);

Tensor broadcast_to(const Operand& x, const Shape& shape);
Tensors broadcast_arrays(const Tensors& tensors, Site site = Site::here());
Shape broadcast_shapes(const std::vector<Shape>& shapes, Site site = Site::here());

// Joining and splitting.

struct ConcatOptions {
  /// nullopt flattens the tensors first.
  std::optional<int> axis = 0;
};
Tensor concat(const Tensors& tensors, ConcatOptions options = {}, Site site = Site::here());
inline Tensor concatenate(const Tensors& tensors, ConcatOptions options = {},
                          Site site = Site::here()) {
  return concat(tensors, options, site);
}
Tensor stack(const Tensors& tensors, FirstAxis options = {}, Site site = Site::here());
Tensor hstack(const Tensors& tensors, Site site = Site::here());
Tensor vstack(const Tensors& tensors, Site site = Site::here());
Tensor column_stack(const Tensors& tensors, Site site = Site::here());

/// The axis must have a static size.
Tensors unstack(const Operand& x, FirstAxis options = {});
/// Parts of equal size.
Tensors split(const Operand& x, int sections, FirstAxis options = {});
/// Cuts before each of the `positions`.
Tensors split(const Operand& x, const std::vector<Size>& positions, FirstAxis options = {});
/// So that `{2}` is a list of positions, not a number of sections.
inline Tensors split(const Operand& x, std::initializer_list<int> positions,
                     FirstAxis options = {}) {
  return split(x, std::vector<Size>(positions.begin(), positions.end()), options);
}

// Rearranging elements.

Tensor flip(const Operand& x, const SomeAxes& options = {});
/// One shift per axis, or one for all. Without axes, rolls the flattened tensor.
Tensor roll(const Operand& x, const std::vector<Size>& shift, const SomeAxes& options = {});
Tensor tile(const Operand& x, const Shape& repetitions);

struct RepeatOptions {
  /// Without it, repeats the elements of the flattened tensor.
  std::optional<int> axis;
  /// The result's length, by default the sum of the counts. A longer result is cut, and a shorter
  /// one is filled with the last element.
  std::optional<Size> size;
};
/// `repeats` is a number or a size, or a tensor with one count per element.
Tensor repeat(const Operand& x, const Operand& repeats, const RepeatOptions& options = {});

struct PadOptions {
  /// "constant", "edge", "reflect", "symmetric" or "wrap".
  std::string mode = "constant";
  /// A scalar, by default 0.
  std::optional<Operand> constant_values;
};
/// How many elements to add before and after: for each axis, or once for all.
using PadWidths = std::vector<std::pair<Size, Size>>;
Tensor pad(const Operand& x, const PadWidths& widths, const PadOptions& options = {});

/// The diagonal becomes the last axis.
Tensor diagonal(const Operand& x, DiagonalOptions options = {});

struct DiffOptions {
  int axis = -1;
  /// How many times to take differences.
  int n = 1;
  std::optional<Operand> prepend;
  std::optional<Operand> append;
};
Tensor diff(const Operand& x, const DiffOptions& options = {});

/// Every window of that shape, with one new last axis for each axis slid along.
Tensor sliding_window_view(const Operand& x, const Shape& window_shape,
                           const SomeAxes& options = {});

}  // namespace croton
