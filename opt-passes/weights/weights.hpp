#pragma once

// Work on values that are used many times before they change: the weights of a model that is only
// evaluated, and those that a loop captures.

#include <map>

#include "ir/build.hpp"
#include "ir/rewrite.hpp"
#include "values/panels.hpp"

namespace croton::passes {

/// The nodes that depend on nothing but `sources` and constants, and need no more room than those.
ir::NodeSet fixed_nodes(const std::vector<ir::NodePtr>& order, const Tensors& sources);

/// A contraction with one operand laid out in panels, which the matrix kernel reads in place.
class Packing {
 public:
  /// What stands for stored panels, by matrix and layout.
  using Stored = ir::TensorMap<std::map<std::vector<int>, Tensor>>;

  /// Nothing unless an operand is fixed, and gains by it or `packs_all`.
  static std::optional<Packing> of(const ir::Node& contraction,
                                   const std::function<bool(int input)>& is_fixed,
                                   bool packs_all = false);

  /// A view of the operand, to be stored.
  const Tensor& panels() const { return panels_; }
  /// If the operand only reorders the elements of the tensor below its views: their order in
  /// panels.
  std::optional<runtime::Panels> reordering() const;
  const Tensor& matrix() const { return node_->inputs[operand_]; }
  /// Products that read one matrix in one way share an entry. A new one is undefined.
  Tensor& entry_in(Stored& stored) const { return stored[matrix()][layout_]; }
  /// The contraction's result, given its present inputs and the stored panels.
  Tensor product(const Tensors& inputs, Tensor panels) const;

 private:
  const ir::Node* node_ = nullptr;
  int operand_ = 0;
  std::vector<int> layout_;
  int column_axis_ = 0;
  Tensor panels_;
  /// Of the panels as the contraction sees them.
  Shape shape_;
  /// Of the new contraction, in one list.
  std::vector<int> labels_;
};

/// Packs the matrices that a scan captures once, before it.
///   before:  scan(lambda h, x: h @ w, ...)      every step packs w for the matrix kernel
///   after:   p = panels(w);  scan(lambda h, x: h @ p, ...)
ir::Graph pack_outside_loops(const ir::Graph& graph);

/// One of a graph's inputs in panels.
struct PackedInput {
  std::int64_t input = 0;
  /// Whether the input is read only in panels.
  bool is_only_use = false;
  runtime::Panels layout;
};

struct Prepared {
  /// On the graph's own inputs, of which it reads only the sources.
  ir::Graph preparation;
  std::vector<PackedInput> packed;
  /// Takes the preparation's outputs as further inputs, and then the packed ones.
  ir::Graph rest;
};
/// Takes out the large computations that follow from `sources` alone, and packs their matrices.
///   before:  x @ (w * scale) @ v
///   after:   p = panels(w * scale) in the preparation, and x @ p @ panels(v) in each call
/// With `takes_all`, however little work that saves.
Prepared split_preparation(const ir::Graph& graph, const Tensors& sources, bool takes_all);

}  // namespace croton::passes
