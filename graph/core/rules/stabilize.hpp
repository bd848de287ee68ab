#pragma once

#include "rules/pattern.hpp"

namespace croton::ir {

/// Replaces textbook forms that overflow or cancel, in bodies too.
///   before:  log(1 + exp(x)) - log(sum(exp(z)))
///   after:   softplus(x) - logsumexp(z)
Graph stabilize(const Graph& graph);

/// The stable form of some outputs, for a derivative to be taken of.
class StableCopy {
 public:
  /// No rule reaches across a variable, and each that is computed gets a node of its own.
  StableCopy(const Tensors& outputs, const Tensors& variables);

  /// Rebuilds what was made from the copy on the tensors that the copy stands for. Otherwise a
  /// later replacement of one of those, or a derivative for it, would miss the results.
  Tensors on_originals(const Tensors& results) const;
  /// Lists on the derivatives the tensors that a rule or a checkpoint made them bypass, as the
  /// later inputs of a kSwallowed. Replacing one of those would miss the derivative.
  Tensors noting_swallowed(Tensors derivatives) const;

  Tensors outputs;
  Tensors variables;

 private:
  std::uint64_t first_serial_ = next_serial();
  Images originals_;
  Tensors swallowed_;
};

std::span<const Rule> stabilizing_rules();

}  // namespace croton::ir
