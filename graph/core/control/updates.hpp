#pragma once

// Updates that are made inside a graph, such as a batch norm's, put in order.
//
//   written:  a = with_update(a, n, n + 1);  b = with_update(b * n, n, 2 * n)
//   result:   b is multiplied by n + 1, and n becomes 2 * (n + 1)
//
// An operation on a shared value that has been updated takes it through a `read` node, which says
// how many updates came before. A loop carries what its steps update, and a branch gives it as a
// further result.

#include "ir/rewrite.hpp"

namespace croton::ir {

/// The shared values whose updates `roots` depend on, among the nodes made from `first_serial` on.
Tensors updated_by(const Tensors& roots, std::uint64_t first_serial = 0);

/// Tensors with the updates of some shared values taken out, and every read of those resolved.
struct Settled {
  Tensors roots;
  /// Each target's value after all of its updates.
  Tensors values;
};
/// `before` holds what the targets are before the first update. Those in `overridden` stay so.
Settled settle(const Tensors& roots, const Tensors& targets, const Tensors& before,
               std::uint64_t first_serial, const TensorSet& overridden = {});

/// A loop's step, with a carry for each shared value that it updates.
struct CarriedState {
  CarriedState(const Tensors& step_outputs, std::uint64_t first_serial);

  Tensors targets;
  /// The targets before a step.
  Tensors parameters;
  Settled step;
};

/// `results`, such that using any of them sets each of `targets` to its value.
Tensors updating(Tensors results, const Tensors& targets, const Tensors& values);
/// A function's results, with no `read` node, and one update at most of each shared value.
Tensors with_updates_joined(const Tensors& roots, const TensorSet& overridden);

}  // namespace croton::ir
