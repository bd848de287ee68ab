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

  /// The buffer, and then the size of each open axis. If `x` comes from the corner of such a buffer
  /// by appending, cutting off its end or small writes, it stays in that one. Else it is copied
  /// into `spare`, or into zeros.
  Tensors wrap(const Tensor& x, const Tensor& spare = {}) const;
  Tensor unwrap(const Tensors& wrapped) const;

 private:
  Size measured(const Tensor& size, int axis) const;
  /// `buffer`, after the checks that a tensor of this shape fits into it.
  Tensor with_room(const Tensor& buffer, const Shape& shape) const;
  Tensor in_place(const Tensor& x) const;

  Type buffer_;
  std::vector<int> axes_;
};

/// Whether the node is a slice from the start of every axis, with no gaps.
bool is_corner(const Node& node);
/// The buffer of a parcel in which `wrap` could leave `x`, or an undefined tensor.
Tensor buffer_behind(const Tensor& x);

/// What follows the parcels in `wrapped` stays as it is.
Tensors unwrap_all(const std::vector<Parcel>& parcels, const Tensors& wrapped);

/// Whether two sizes are meant to differ, like n and n + 1. Those with different names are not.
bool differ_in_general(const Size& a, const Size& b);

}  // namespace croton::ir
