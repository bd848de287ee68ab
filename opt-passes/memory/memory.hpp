#pragma once

// Trading time for memory. These run last, since merging duplicates would undo them. They fix the
// order of a graph's steps by listing all of its nodes among its effects.

#include "ir/node.hpp"

namespace croton::passes {

/// Runs what a checkpoint computes again only when its cotangents are ready, and takes out the
/// nodes that say so. A graph with no checkpoint stays as it is.
///   before:  h = f(x);  dh = ...;  f'(f(delay(x, dh)), dh)
///   after:   h = f(x);  dh = ...;  barrier;  f'(f(x), dh)
ir::Graph place_recomputations(const ir::Graph& graph);

struct Fitted {
  ir::Graph graph;
  std::int64_t bytes = 0;
};

/// Does the same, and chooses more to compute again: as little as brings `bytes_of` within the
/// limit, or else what makes it least.
///   before:  a = f(x);  b = g(a);  ...;  f'(a, da)       a waits for the backward pass
///   after:   b = g(f(x));  ...;  barrier;  f'(f(x), da)
Fitted fit_memory(const ir::Graph& graph, std::int64_t limit,
                  const std::function<std::int64_t(const ir::Graph&)>& bytes_of);

}  // namespace croton::passes
