#pragma once

// Work on values that are used many times before they change: the weights of a model that is only
// evaluated, and those that a loop captures.

#include <map>

#include "ir/build.hpp"
#include "ir/rewrite.hpp"

namespace croton::passes {

/// The nodes that depend on nothing but `sources` and constants, and need no more room than those.
ir::NodeSet fixed_nodes(const std::vector<ir::NodePtr>& order, const Tensors& sources);

/// A contraction with one operand laid out in panels, which the matrix kernel reads in place.
class Packing {
 public:
  /// What stands for stored panels, by matrix and layout.
  using Stored = ir::TensorMap<std::map<std::vector<int>, Tensor>>;

  /// Nothing unless an operand is fixed, and gains by it.
  static std::optional<Packing> of(const ir::Node& contraction,
                                   const std::function<bool(int input)>& is_fixed);

  /// A view of the operand, to be stored.
  const Tensor& panels() const { return panels_; }
  /// Products that read one matrix in one way share an entry. A new one is undefined.
  Tensor& entry_in(Stored& stored) const { return stored[node_->inputs[operand_]][layout_]; }
  /// The contraction's result, given the stored panels.
  Tensor product(const Tensor& panels) const;

 private:
  const ir::Node* node_ = nullptr;
  int operand_ = 0;
  std::vector<int> layout_;
  Tensor panels_;
  /// Of the new contraction, in one list.
  std::vector<int> labels_;
};

/// Packs the matrices that a scan captures once, before it.
///   before:  scan(lambda h, x: h @ w, ...)      every step packs w for the matrix kernel
///   after:   p = panels(w);  scan(lambda h, x: h @ p, ...)
ir::Graph pack_outside_loops(const ir::Graph& graph);

struct Prepared {
  /// On the graph's own inputs, of which it reads only the sources.
  ir::Graph preparation;
  /// Takes the preparation's outputs as further inputs.
  ir::Graph rest;
};
/// Takes out the large computations that follow from `sources` alone, and packs their matrices.
///   before:  x @ (w * scale)
///   after:   p = panels(w * scale) in the preparation, and x @ p in each call
Prepared split_preparation(const ir::Graph& graph, const Tensors& sources);

}  // namespace croton::passes
