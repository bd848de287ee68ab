#pragma once

#include <array>

// Rewrites that look at one node and its inputs. Each gives an undefined tensor to keep the node.

#include "ir/build.hpp"
#include "ir/rewrite.hpp"

namespace croton::passes {

class Pieces {
 public:
  /// The piece of a concatenation that holds all of `region`, which then counts from that piece.
  const Tensor* holding(const ir::Node& node, ir::Region& region);

 private:
  /// Where each piece ends.
  ir::NodeMap<Shape> ends_;
};

/// Joins a view with the view or concatenation below it.
Tensor simplify_view(const ir::Node& node, Pieces& pieces);
/// Elementwise rules that depend on a constant's value or on broadcasts.
Tensor simplify_map(const ir::Node& node);
/// A sum of equal terms, as a product.
Tensor simplify_sum(const ir::Node& node);
/// Rules that take over an input, which `is_last_use` must allow.
Tensor absorb_input(const ir::Node& node, const std::function<bool(int input)>& is_last_use);

/// Evaluates small nodes whose inputs are known.
class ConstantFolder {
 public:
  Tensor fold(const ir::NodePtr& node);

 private:
  std::optional<Array> value_of(const Tensor& tensor) const;

  ir::TensorMap<Array> known_;
};

/// Zeros that stand for no term at all, so that adding them may be left out even to -0.
class AbsentTerms {
 public:
  Tensor like(const ir::Type& type);
  /// The operation's result, if such zeros or a derivative's zeros and ones spare the work.
  Tensor drop(const ir::ScalarOp& op, const Tensors& operands);

 private:
  std::array<Tensor, static_cast<std::size_t>(float64) + 1> zeros_;
};

/// For one body, unrolls a last axis that is mostly used index by index, as a state vector is in a
/// batch of states or of directions.
ir::Graph unroll_picked_axes(const ir::Graph& graph);

}  // namespace croton::passes
