#pragma once

// Small tensors as lists of *items*. An item is a scalar, or a vector that holds one whole axis of
// the tensor, its *lane* axis. A scalar also stands for a vector of equal elements.

#include "algebra/local.hpp"
#include "algebra/node_table.hpp"
#include "values/extents.hpp"

namespace croton::passes {

inline constexpr int kNoLane = -1;

/// Arithmetic on items, in which zeros and ones fold away, and equal results are one node.
class ItemMaths {
 public:
  Tensor apply(const ir::ScalarOp& op, const Tensors& operands, DType dtype);
  /// Pairwise, for short chains and small rounding errors.
  Tensor combine(const ir::ScalarOp& op, Tensors terms);
  /// With `is_structural`, a zero is no term of a sum, or of a product in the chain rule.
  Tensor number(runtime::Number value, DType dtype, bool is_structural);
  Tensor nothing(DType dtype) { return absent_.like({dtype, {}}); }
  bool is_nothing(const Tensor& item) { return item.is(nothing(item.dtype())); }
  /// A vector of these scalars.
  Tensor vector_of(const Tensors& scalars);
  Tensor unique(const Tensor& item);

  /// The operations made so far, less those that folded.
  std::int64_t made = 0;

 private:
  Tensor with_signs_outside(const ir::ScalarOp& op, const Tensors& operands);

  NodeTable table_;
  AbsentTerms absent_;
};

/// What has become of each tensor of a static shape: items, or a whole tensor of the new graph.
/// Either is made from the other on demand. Views are neither, and are read through.
class ItemStore {
 public:
  explicit ItemStore(ItemMaths& maths) : maths_(maths) {}

  /// `items` run over the other axes, in row-major order.
  void set_items(const Tensor& x, int lane, Tensors items);
  void set_whole(const ir::NodePtr& node);

  /// The item at `index`, whose place on the lane axis is 0.
  Tensor item(const Tensor& x, const runtime::Extents& index, int lane);
  Tensors whole(const Tensors& tensors);

  bool is_split(const Tensor& x) const;
  /// The axis of `x` along which its source's vectors run, or kNoLane.
  int lane_of(const Tensor& x) const;
  /// The share of its source's items that are not structural zeros.
  double density_of(const Tensor& x);

 private:
  struct Split {
    int lane;
    Tensors items;
  };
  /// `count` elements of a tensor that is no view, by their places in row-major order.
  struct Run {
    std::int64_t start;
    std::int64_t step;
    std::int64_t count;
  };

  Tensor read(const Tensor& source, Run run);
  Tensor read_split(const Tensor& source, const Split& split, Run run);
  Tensor sliced(const Tensor& vector, Run run);
  Tensor packed(const Split& split, const Shape& shape);

  ItemMaths& maths_;
  ir::TensorMap<Split> splits_;
  ir::Images wholes_;
};

/// With length 1 along the lane axis.
runtime::Extents item_counts(const Shape& shape, int lane);

}  // namespace croton::passes
