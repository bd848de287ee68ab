#pragma once

#include <variant>

#include "croton/axes.hpp"
#include "croton/tensor.hpp"

namespace croton {

namespace functions {
class Selection;
}

/// Python's start:stop:step. Negative bounds count from the end, and all are clamped to the axis.
struct Slice {
  std::optional<Size> start;
  std::optional<Size> stop;
  std::int64_t step = 1;
};

struct NewAxis {};
struct Ellipsis {};
inline constexpr NewAxis newaxis;
inline constexpr Ellipsis ellipsis;

/// One entry of an index. A tensor holds integers, or is a mask of bools.
using Subscript = std::variant<Size, Slice, NewAxis, Ellipsis, Tensor>;

/// What NumPy takes between brackets: `x[i]`, or `x[{1, Slice{.stop = 3}, newaxis, i}]`.
class Index {
 public:
  Index(std::vector<Subscript> subscripts, Site site = Site::here())
      : subscripts_(std::move(subscripts)), site_(site) {}
  Index(std::initializer_list<Subscript> subscripts, Site site = Site::here())
      : subscripts_(subscripts), site_(site) {}
  template <std::convertible_to<Subscript> T>
  Index(const T& subscript, Site site = Site::here())
      : subscripts_{Subscript(subscript)}, site_(site) {}

 private:
  friend class Tensor;
  friend class functions::Selection;

  std::vector<Subscript> subscripts_;
  Site site_;
};

/// What `x.at(index)` gives. Each update is a new tensor of x's shape and type.
///
/// `values` broadcast to the shape of `x[index]`. Where indices repeat, the last `set` wins, and
/// the other updates combine all the values.
class IndexedTensor {
 public:
  Tensor get() const { return x_[index_]; }
  Tensor set(const Operand& values) const;
  Tensor add(const Operand& values) const;
  Tensor multiply(const Operand& values) const;
  Tensor max(const Operand& values) const;
  Tensor min(const Operand& values) const;

 private:
  friend class Tensor;
  IndexedTensor(Tensor x, Index index) : x_(std::move(x)), index_(std::move(index)) {}

  Tensor x_;
  Index index_;
};

/// The axes of `indices` take the place of the axis.
Tensor take(const Operand& x, const Operand& indices, AxisOrFlat options = {});

// Here `indices` has as many axes as `x`, and the two broadcast along all but the given one.

Tensor take_along_axis(const Operand& x, const Operand& indices, LastAxis options = {});
/// A copy of `x` with `values` where take_along_axis would read.
Tensor put_along_axis(const Operand& x, const Operand& indices, const Operand& values,
                      LastAxis options = {});
/// The same, adding `values`. Those with equal indices all count.
Tensor scatter_add(const Operand& x, const Operand& indices, const Operand& values,
                   FirstAxis options = {});

struct GatherNdOptions {
  /// The number of leading axes that `x` and `indices` share.
  int batch_dims = 0;
};
/// Each row along the last axis of `indices` is a position in the leading axes of `x`.
Tensor gather_nd(const Operand& x, const Operand& indices, GatherNdOptions options = {});

/// The block of `shape` that begins at one integer scalar per axis. A negative start counts from
/// the end, and each is then clamped so that the block fits.
Tensor dynamic_slice(const Operand& x, const Tensors& starts, const Shape& shape);
/// A copy of `x` with `values` in that block.
Tensor dynamic_update_slice(const Operand& x, const Operand& values, const Tensors& starts);

/// One vector of positions per axis. Their length depends on the data.
Tensors nonzero(const Operand& x);

struct BincountOptions {
  /// Summed in place of ones.
  std::optional<Operand> weights;
};
/// How often each of 0, 1, ..., size - 1 occurs. Any other value is an error.
Tensor bincount(const Operand& x, const Size& size, const BincountOptions& options = {});

}  // namespace croton
