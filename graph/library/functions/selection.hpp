#pragma once

#include "functions/arguments.hpp"

namespace croton::functions {

/// What ir::gather and ir::scatter take: one tensor per leading axis, all of one shape.
using Coordinates = Tensors;

/// An index, resolved against a tensor. Its integers, slices and new axes choose a view, from
/// which its tensors then pick.
class Selection {
 public:
  Selection(const Tensor& x, const Index& index);

  /// What the integers, slices and new axes give by themselves.
  Tensor view() const;
  /// The whole tensor, with `values` of the view's shape written or added in its place.
  Tensor with_view(const Tensor& values, const ir::ScalarOp* combine = nullptr) const;

  bool has_tensors() const { return !picks_.empty(); }
  struct Places {
    Coordinates coordinates;
    /// Of what they pick, with its axes in NumPy's order.
    Shape shape;
  };
  /// The places that the tensors pick. They are in `whole()`, so a write need not copy the view.
  Places places() const;
  /// The tensor, after the checks of its integers.
  const Tensor& whole() const { return x_; }
  /// If the only tensor is a mask with at least `trailing` axes of the view after it: that mask,
  /// shaped to broadcast against the view. Otherwise undefined.
  Tensor sole_mask(int trailing) const;

 private:
  /// A tensor of the index, and the first axis of the view that it covers.
  struct Pick {
    Tensor tensor;
    int axis;
  };

  void take_position(const Size& position);
  void take_slice(const Slice& slice);
  void take_tensor(const Tensor& tensor);
  void keep_axes(int count);
  void add_axis(const Size& size);
  /// In the view.
  Coordinates coordinates() const;

  Tensor x_;
  ir::Region region_;
  Shape view_shape_;
  /// For each axis of `x_`, that of the view, or -1.
  std::vector<int> view_axes_;
  std::vector<Pick> picks_;
  /// The next axis of `x_` to index.
  int axis_ = 0;
  /// Whether the picked axes stay in place, as they do when no other subscript separates them.
  bool in_place_ = true;
};

}  // namespace croton::functions
