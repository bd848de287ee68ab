#pragma once

#include "ir/primitive.hpp"

namespace croton::ir {

/// Runs a decomposed graph, node by node. It is the oracle for generated code, so it stays plain.
class Interpreter {
 public:
  /// Sees each node after it ran, in bodies too, and may replace its results.
  using Observer = std::function<void(const Node&, const Arrays& inputs, Arrays& results)>;

  explicit Interpreter(Graph graph);

  /// Results may share memory with arguments and constants. Measured sizes are added to `sizes`.
  Arrays run(const Arrays& arguments, SizeMap& sizes, const Observer& observe = nullptr) const;

 private:
  Graph graph_;
  std::vector<NodePtr> order_;
};

}  // namespace croton::ir
