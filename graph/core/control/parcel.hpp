#pragma once

// A loop's carries and a branch's results have one shape. So a tensor whose size varies travels in
// the corner of a larger buffer, together with its sizes.

#include "ir/node.hpp"

namespace croton::ir {

class Parcel {
 public:
  /// For a tensor of this type, which needs no wrapping until one of its axes is opened.
  explicit Parcel(Type type) : buffer_(std::move(type)) {}

  /// Lets the size of the axis vary, up to a bound or a room.
  void open(int axis, const Size& most);
  bool is_open(int axis) const { return contains(axes_, axis); }
  /// How many tensors it takes.
  std::size_t count() const { return 1 + axes_.size(); }
  /// With x's own sizes along the open axes.
  Type type_for(const Tensor& x) const;

  /// The buffer, and then the size of each open axis.
  Tensors wrap(const Tensor& x) const;
  /// The same, in the buffer from which `old` was unwrapped. Appending to it copies nothing.
  Tensors wrap(const Tensor& x, const Tensor& buffer, const Tensor& old) const;
  Tensor unwrap(const Tensors& wrapped) const;

 private:
  Size measured(const Tensor& size, int axis) const;

  Type buffer_;
  std::vector<int> axes_;
};

/// What follows the parcels in `wrapped` stays as it is.
Tensors unwrap_all(const std::vector<Parcel>& parcels, const Tensors& wrapped);

/// Whether two sizes are meant to differ, like n and n + 1. Those with different names are not.
bool differ_in_general(const Size& a, const Size& b);

}  // namespace croton::ir
