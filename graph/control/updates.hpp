#pragma once

// Updates that are made inside a graph, such as a batch norm's, put in order.
//
//   written:  a = with_update(a, n, n + 1);  b = with_update(b, n, 2 * n)
//   result:   n becomes 2 * (n + 1)
//
// A loop carries what its steps update, and a branch gives it as a further result. A random stream
// is no such state: it advances once in a call, however many draws there are.

#include "ir/node.hpp"

namespace croton::ir {

bool is_random_state(const Tensor& shared);

struct Updates {
  /// Those that `roots` depend on, among the nodes made from `first_serial` on.
  explicit Updates(const Tensors& roots, std::uint64_t first_serial = 0);

  /// `tensors`, no longer depending on these updates, and with `replacements` made as well.
  Tensors taken_out_of(const Tensors& tensors, TensorPairs replacements = {}) const;

  Tensors targets;
  /// Each target's value after all of its updates.
  Tensors values;
  Tensors effects;

 private:
  std::uint64_t first_serial_;
};

/// A loop's step, with a carry for each shared value that it updates.
struct CarriedState {
  CarriedState(const Tensors& step_outputs, std::uint64_t first_serial);

  Tensors targets;
  /// The targets before and after a step.
  Tensors parameters;
  Tensors values;
  Tensors outputs;
};

/// `results`, such that using any of them sets each of `targets` to its value.
Tensors updating(Tensors results, const Tensors& targets, const Tensors& values);
/// `roots`, with one update of each shared value in place of several.
Tensors with_updates_joined(const Tensors& roots);

}  // namespace croton::ir
