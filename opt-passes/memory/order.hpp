#pragma once

#include "ir/rewrite.hpp"

namespace croton::passes {

/// A graph with its nodes in the order in which they are to run.
struct Ordered {
  ir::Graph graph;
  /// May hold barriers, and nodes that the graph does not need.
  std::vector<ir::NodePtr> nodes;

  /// The graph, such that topological_order follows `nodes`.
  ir::Graph pinned() const;
};

/// An order that keeps few values alive. Delay nodes are obeyed and then removed.
Ordered order_for_memory(const ir::Graph& graph);

/// An effect that does nothing, but no kernel spans it. It keeps a value and its second computation
/// from being fused into one trip through memory.
ir::NodePtr barrier();

/// With typical values for run-time sizes.
std::int64_t estimated_bytes(const ir::Type& type);

}  // namespace croton::passes
