#pragma once

// What tells one solver from another.

#include "croton/solvers.hpp"
#include "nn/parts.hpp"

namespace croton::solvers {

/// One step of one parameter.
struct Step {
  /// Both are float32 or wider.
  Tensor weight;
  Tensor gradient;
  /// float64 scalars: the scheduled rate, and the number of this parameter's step, from 1.
  Tensor rate;
  Tensor number;
  double weight_decay = 0;
  /// The rule's state for this parameter, which it replaces by the next.
  std::map<std::string, Tensor> slots;

  /// A float64 scalar in the weight's type.
  Tensor narrow(const Tensor& scalar) const { return ir::cast(scalar, weight.dtype()); }
};

struct Solver::Setup {
  /// Takes what all options have in common.
  template <class Options>
  Setup(const Options& options, double decay)
      : weight_decay(decay),
        schedule(options.schedule),
        clip_value(options.clip_value),
        clip_norm(options.clip_norm),
        loss_scale(options.loss_scale) {}

  double weight_decay;
  Schedule schedule;
  std::optional<double> clip_value;
  std::optional<double> clip_norm;
  std::optional<LossScale> loss_scale;
  /// The first value of each slot.
  std::map<std::string, double> slots;
  /// Gives the new weight.
  std::function<Tensor(Step&)> rule;
};

}  // namespace croton::solvers
