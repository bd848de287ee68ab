#pragma once

#include <functional>

#include "croton/tensor.hpp"

namespace croton {

// Each callable runs while the graph is built, and may use any tensor from outside. What it builds
// belongs to the loop or branch.

struct ScanOptions {
  /// The number of steps. Needed when there are no sequences.
  std::optional<Size> length;
  /// Runs from the last row to the first. Results keep the sequences' order.
  bool reverse = false;
};

using ScanStep = std::function<std::pair<Tensors, Tensors>(const Tensors& carry, const Tensors& x)>;

/// Runs `step(carry, x) -> {carry, y}` over the rows of `xs`. Gives the last carry and stacked ys.
std::pair<Tensors, Tensors> scan(const ScanStep& step, const Tensors& init, const Tensors& xs,
                                 const ScanOptions& options = {}, Site site = Site::here());
std::pair<Tensor, Tensor> scan(
    const std::function<std::pair<Tensor, Tensor>(const Tensor& carry, const Tensor& x)>& step,
    const Operand& init, const Operand& xs, const ScanOptions& options = {});

struct WhileOptions {
  /// The loop stops here, without error.
  std::optional<Size> max_steps;
};

/// Applies `step` for as long as `test` holds.
Tensors while_loop(const std::function<Tensor(const Tensors&)>& test,
                   const std::function<Tensors(const Tensors&)>& step, const Tensors& init,
                   const WhileOptions& options = {}, Site site = Site::here());
Tensor while_loop(const std::function<Tensor(const Tensor&)>& test,
                  const std::function<Tensor(const Tensor&)>& step, const Operand& init,
                  const WhileOptions& options = {});

/// Computes only the branch that the scalar `test` picks.
Tensors cond(const Operand& test, const std::function<Tensors()>& if_true,
             const std::function<Tensors()>& if_false);
Tensor cond(const Operand& test, const std::function<Tensor()>& if_true,
            const std::function<Tensor()>& if_false);

}  // namespace croton
