#pragma once

// Rewrites that only make a core graph faster or smaller. Each also handles the graph's bodies.

#include "rules/pattern.hpp"

namespace croton::passes {

using ir::Graph;

/// Makes equal nodes one, and joins loops that run the same recurrence.
///   before:  sin(x) * y + y * sin(x)
///   after:   t = sin(x) * y;  t + t
Graph merge_duplicates(const Graph& graph);

/// Takes the value and the derivatives of a traced routine from one run of it.
///   before:  gammainc(a, x),  gammainc_by_a(a, x)
///   after:   gammainc_and_by_a(a, x)
Graph share_runs(const Graph& graph);

/// Folds constants, applies the algebraic rules, and tidies views.
///   before:  x[2:][3:] ** 3 / (1 + 1)
///   after:   t = x[5:];  t * t * t * 0.5
Graph simplify(const Graph& graph);

/// Keeps the back ends' reordering from making a NaN or an infinity that the written order would
/// not.
///   before:  a * a - b * b      one product fuses, so equal ones leave a rounding error
///   after:   unfused_subtract(a * a, b * b)
///   before:  prod(x)            one lane overflows, and another vanishes
///   after:   prod(x), or if that is not a normal number, exp(sum(log(abs(x)))) with its sign
Graph keep_cancellations(const Graph& graph);

/// Drops the results, carries and inputs of loops and branches that nothing needs.
///   before:  scan(lambda c, x: (c + x, exp(c)), 0, xs)[0]
///   after:   scan(lambda c, x: (c + x, None), 0, xs)[0]
Graph prune_bodies(const Graph& graph);

/// Adds the gradients of indexing straight into their sums, also through loops and branches.
///   before:  s + cond(c, lambda: zeros.at[i].add(g), lambda: zeros)
///   after:   cond(c, lambda: s.at[i].add(g), lambda: s)
Graph add_in_place(const Graph& graph);

/// Updates only the rows of a table for which its gradient is not zero.
///   before:  w - 0.1 * zeros.at[i].add(g)
///   after:   w.at[i].set(w[i] - 0.1 * t)      where t sums the rows of g that have equal indices
Graph update_rows(const Graph& graph);
/// There, the rate must be a constant, since a branch on it would make the host wait.
Graph update_rows_for_gpu(const Graph& graph);

/// Moves work out of loops: what is invariant, and products that can serve many steps at once.
///   before:  scan(lambda h, x: h * exp(a) + x @ w, h, xs)
///   after:   e = exp(a);  scan(lambda h, y: h * e + y, h, xs @ w)
Graph hoist_from_loops(const Graph& graph);
/// There, no branch decides when a product is due.
Graph hoist_from_loops_for_gpu(const Graph& graph);

// A program's code does not depend on its large constants, so these two precede the program.

/// Computes a costly function of scalars and of a constant with few values once for each value.
///   before:  gammaln(counts + a)
///   after:   gammaln(distinct_counts + a)[index]
Graph tabulate(const Graph& graph);

/// Drops the checks of constant indices that are in range.
Graph trust_constant_indices(const Graph& graph);

/// Turns tensors that are small, and used element by element, into scalars.
///   before:  (stack([a, b, c]) * stack([u, v, w]))[1]
///   after:   b * v
Graph scalarize(const Graph& graph);

/// Makes derivatives' products ordinary ones, and small contractions loops that can fuse.
///   before:  a @ v
///   after:   sum(a * v, axis=1)
Graph lower_products(const Graph& graph);
/// There, products of bytes become loops too.
Graph lower_products_for_gpu(const Graph& graph);

/// Gives each index of a short last axis tensors of its own.
///   before:  sum(p * p, axis=1)      for p of shape [n, 2]
///   after:   p[:, 0] * p[:, 0] + p[:, 1] * p[:, 1]
Graph unroll_short_axes(const Graph& graph);

/// Turns sums of overlapping inserts of one tensor, as in a stencil's gradient, into sums of
/// slices.
///   before:  zeros.at[:-2].add(g).at[1:-1].add(g).at[2:].add(g)
///   after:   p = pad(g, 2);  p[2:] + p[1:-1] + p[:-2]
Graph gather_inserts(const Graph& graph);

/// Computes elementwise work in the order in which its operands lie, so that no kernel transposes.
///   before:  relu(permute(nhwc) + bias)      the kernel reads NHWC and writes NCHW
///   after:   permute(relu(nhwc + bias'))     the next convolution's permutation cancels this one
Graph follow_layouts(const Graph& graph);
/// The same for a CPU, where only tensors whose channels lie last lead the way.
Graph follow_channels(const Graph& graph);

/// Rounds to halves before views and assembly, so that no wide copy is stored on the way.
///   before:  half(reshape(permute(float32(h))))
///   after:   reshape(permute(h))
Graph narrow_early(const Graph& graph);

/// Keeps only the padded copy of a value, as at the start of a residual block. For small code.
///   before:  conv(pad(x)) + x
///   after:   p = pad(x);  conv(p) + p[1:-1, 1:-1]
Graph read_from_padding(const Graph& graph);

std::span<const ir::Rule> algebraic_rules();

}  // namespace croton::passes
