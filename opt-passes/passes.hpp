#pragma once

// Rewrites that only make a core graph faster or smaller. Each also handles the graph's bodies.

#include "rules/pattern.hpp"

namespace croton::passes {

using ir::Graph;

/// Makes equal nodes one, and joins loops that run the same recurrence.
Graph merge_duplicates(const Graph& graph);
/// Folds constants, applies the algebraic rules, and tidies views.
Graph simplify(const Graph& graph);
/// Guards differences of products, and products along axes, against the back ends' reordering.
Graph keep_cancellations(const Graph& graph);
/// Drops the results, carries and inputs of loops and branches that nothing needs.
Graph prune_bodies(const Graph& graph);
/// Moves work out of loops: what is invariant, and products that can serve all steps at once.
Graph hoist_from_loops(const Graph& graph);
/// Turns tensors that are small, and used element by element, into scalars.
Graph scalarize(const Graph& graph);
/// Makes derivatives' products ordinary ones, and small contractions loops that can fuse.
Graph lower_products(const Graph& graph);

/// Gives each index of a short last axis tensors of its own.
Graph unroll_short_axes(const Graph& graph);
/// Turns sums of overlapping inserts of one tensor into sums of slices.
Graph gather_inserts(const Graph& graph);
/// Computes elementwise work in the order in which its operands lie in memory.
Graph follow_layouts(const Graph& graph);
/// Lets contractions read and write halves, and sum them in float32, as a GPU can. Comes last.
Graph narrow_products(const Graph& graph);

std::span<const ir::Rule> algebraic_rules();

}  // namespace croton::passes
