#pragma once

// A target must have its input's shape: nothing broadcasts, so [n, 1] against [n] is an error.
// `reduction` is "mean", "sum" or "none". Losses of float16 and bfloat16 inputs are float32.

#include "croton/tensor.hpp"

namespace croton::nn {

struct LossOptions {
  std::string reduction = "mean";
};
Tensor mse_loss(const Operand& input, const Operand& target, const LossOptions& options = {});
Tensor l1_loss(const Operand& input, const Operand& target, const LossOptions& options = {});

struct HuberOptions {
  std::string reduction = "mean";
  double delta = 1;
};
/// Half the squared error up to `delta`, and linear beyond.
Tensor huber_loss(const Operand& input, const Operand& target, const HuberOptions& options = {});

/// Of probabilities. Their logarithms count as -100 at least.
Tensor binary_cross_entropy(const Operand& input, const Operand& target,
                            const LossOptions& options = {});

struct LogitsOptions {
  std::string reduction = "mean";
  /// Multiplies the positive term, and broadcasts to the input.
  Tensor pos_weight;
};
Tensor binary_cross_entropy_with_logits(const Operand& input, const Operand& target,
                                        const LogitsOptions& options = {});

struct ClassLossOptions {
  std::string reduction = "mean";
  /// One per class. With integer labels, the mean is weighted.
  Tensor weight;
  /// The part of each label that is spread evenly over the classes.
  double label_smoothing = 0;
  /// The axis of the classes.
  int axis = -1;
};
/// Of logits, against probabilities or integers. A negative label counts for nothing.
Tensor cross_entropy_loss(const Operand& input, const Operand& target,
                          const ClassLossOptions& options = {});
/// The same, of log probabilities.
Tensor nll_loss(const Operand& input, const Operand& target, const ClassLossOptions& options = {});

/// target * (log(target) - input). It also takes "batchmean": the sum over the first axis's size.
Tensor kl_div(const Operand& input, const Operand& target, const LossOptions& options = {});

}  // namespace croton::nn
