#pragma once

#include "croton/axes.hpp"
#include "croton/tensor.hpp"

namespace croton {

/// Has slope 0 at 0.
Tensor relu(const Operand& x);

struct LeakyReluOptions {
  double negative_slope = 0.01;
};
Tensor leaky_relu(const Operand& x, LeakyReluOptions options = {});

struct EluOptions {
  double alpha = 1;
};
Tensor elu(const Operand& x, EluOptions options = {});

/// x * sigmoid(x).
Tensor silu(const Operand& x);

struct SoftmaxOptions {
  Axes axis = -1;
};
Tensor softmax(const Operand& x, const SoftmaxOptions& options = {});
Tensor log_softmax(const Operand& x, const SoftmaxOptions& options = {});

/// One loss per row of `logits`, whose last axis runs over the classes.
///
/// Integer labels have one axis fewer: a negative one gives 0, and one too large an IndexError.
/// Float labels have the shape of `logits`, and are probabilities.
Tensor cross_entropy(const Operand& logits, const Operand& labels);

}  // namespace croton
