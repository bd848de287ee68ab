#pragma once

// The parts of make_plan, in order.

#include "ir/rewrite.hpp"
#include "plan/indexing.hpp"

namespace croton::passes {

/// The elementwise nodes and gathers that get a buffer. The others are computed where they are
/// read.
ir::TensorSet choose_stored(const ir::Graph& graph, Target target);
/// The graph's nodes, with each small sum or product as early as it can be.
ir::Order order_with_early_sums(const ir::Graph& graph, const ir::TensorSet& stored);
/// Whether a reshape joins axes, so that only a dense buffer can be indexed through it.
bool merges_axes(const ir::Node& reshape);

/// Reads tensors at an index, through their views and the nodes that are not stored.
class Reader {
 public:
  explicit Reader(ExprPool& exprs) : exprs_(exprs) {}

  /// The dense buffer of each stored tensor.
  ir::TensorMap<BufferId> stored;

  ExprId read(const Tensor& tensor, const NestIndex& index);
  /// An int64 tensor's value, for use as an index.
  Offset read_index(const Tensor& tensor, const NestIndex& index);

  /// The index of a nest over `shape`, whose axes of length 1 get no loop.
  static NestIndex loop_index(const Shape& shape);
  /// The same, but each axis keeps its number.
  static NestIndex index_of_axes(const Shape& shape);
  static Offset dense_offset(const Shape& shape, const NestIndex& index);

 private:
  using Memo = ir::TensorMap<ExprId>;
  ExprId read(const Tensor& tensor, const NestIndex& index, Memo& memo);
  ExprId apply(const ir::ScalarOp& op, std::vector<ExprId> operands, DType dtype);
  std::optional<Offset> as_index(ExprId id) const;

  ExprPool& exprs_;
};

/// Where the elements lie in the nearest tensor that is not a view.
Offset place_of(const Tensor& view);
/// How far apart they lie along each axis.
Shape strides_of(const Tensor& view);

/// Joins the single statements of `steps` into kernels. Those that write one of `last` come late.
/// Buffers numbered below `first_own` are also read elsewhere.
Block fuse(Plan& plan, Block steps, BufferId first_own, const std::vector<BufferId>& last);

/// Says which of its results a step may write over which of its operands.
class Overwrites {
 public:
  Overwrites(const Plan& plan, const Step& step);
  bool allows(BufferId target, BufferId source) const;

 private:
  struct Access {
    BufferId buffer;
    std::size_t stage;
    const Offset* offset;
    /// Null for a load.
    const Statement* store = nullptr;
  };

  const Plan& plan_;
  const Kernel& kernel_;
  /// Whether its stages wait for each other.
  bool is_ordered_;
  /// Both are sorted by buffer.
  std::vector<Access> loads_;
  std::vector<Access> stores_;
};

void bundle_small_maps(Plan& plan);

/// Gives every workspace buffer its offset, sharing memory between those that never live together.
void assign_workspace(Plan& plan);

}  // namespace croton::passes
