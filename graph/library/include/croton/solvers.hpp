#pragma once

// Solvers build the updates that `function` takes. Formulas and defaults are PyTorch's.

#include <functional>
#include <map>

#include "croton/derivatives.hpp"

namespace croton::solvers {

/// A factor of the learning rate, from the number of steps so far as a float64 scalar. It is part
/// of the graph, so nothing recompiles.
using Schedule = std::function<Tensor(const Tensor& step)>;

/// gamma ^ step.
Schedule exponential_decay(double gamma);
/// Falls by `gamma` after every `every` steps.
Schedule step_decay(std::int64_t every, double gamma = 0.1);
/// Falls by `gamma` at each milestone.
Schedule multi_step_decay(const std::vector<std::int64_t>& milestones, double gamma = 0.1);

struct CosineOptions {
  double end = 0;
  /// Starts again after every `steps`.
  bool restart = false;
};
/// Falls from 1 to `end` along half a cosine, and stays there.
Schedule cosine_decay(std::int64_t steps, CosineOptions options = {});

struct PolynomialOptions {
  double power = 1;
  double end = 0;
};
/// Falls from 1 to `end` as (1 - step / steps) ^ power, and stays there.
Schedule polynomial_decay(std::int64_t steps, PolynomialOptions options = {});

/// Rises as (step + 1) / steps. Then it is 1, or follows `then` from its beginning.
Schedule warmup(std::int64_t steps, const Schedule& then = nullptr);

/// The length of all the tensors together, in float32 or wider.
Tensor global_norm(const Tensors& tensors, Site site = Site::here());
/// The gradients, scaled down alike if their global norm is above `limit`.
Tensors clip_by_norm(const Tensors& gradients, const Operand& limit);
/// The gradients, with each element brought within [-limit, limit].
Tensors clip_by_value(const Tensors& gradients, const Operand& limit);

/// Dynamic loss scaling, which keeps small gradients from vanishing in float16.
struct LossScale {
  double initial = 65536;
  /// Applied after `growth_interval` good steps in a row.
  double growth_factor = 2;
  /// Applied when a gradient is not finite. That step changes nothing else but the random state.
  double backoff_factor = 0.5;
  std::int64_t growth_interval = 2000;
};

struct UpdateOptions {
  /// Parameters that weight decay leaves alone.
  Tensors no_decay;
  Disconnected disconnected = Disconnected::raise;
};

/// What all solvers do. Copies are the same solver.
///
/// A step takes the gradients, clips them by value and then by norm, and applies weight decay and
/// the solver's rule. A float16 or bfloat16 parameter is trained through a float32 copy.
class Solver {
 public:
  /// One step, for `function`. Calling it again for the same parameters uses the same state.
  TensorPairs updates(const Operand& loss, const Tensors& parameters,
                      const UpdateOptions& options = {}) const;
  /// The same in two halves, so that gradients can be reduced or changed in between.
  Tensors gradients(const Operand& loss, const Tensors& parameters, GradOptions options = {}) const;
  TensorPairs updates(const Tensors& gradients, const Tensors& parameters,
                      const UpdateOptions& options = {}, Site site = Site::here()) const;

  /// The rate before the schedule. A number that the solver was given is now a shared value.
  Tensor learning_rate() const;
  /// Takes effect in the functions that are already built.
  void set_learning_rate(double rate, Site site = Site::here()) const;
  /// The rate of the next step.
  Tensor current_rate() const;
  /// How many steps were taken, without those skipped.
  Shared steps() const;
  /// The present scale, or undefined if the loss is not scaled.
  Tensor loss_scale() const;

  /// Includes the random streams that the loss draws from.
  std::map<std::string, Array> state() const;
  /// May come before or after `updates`. Changes nothing if it fails.
  void load_state(const std::map<std::string, Array>& state, Site site = Site::here()) const;

 protected:
  struct Setup;
  Solver(const Operand& learning_rate, const std::function<Setup()>& setup, const char* name);

 private:
  struct Core;

  std::shared_ptr<Core> core_;
};

struct SGDOptions {
  double momentum = 0;
  double dampening = 0;
  bool nesterov = false;
  double weight_decay = 0;
  Schedule schedule;
  std::optional<double> clip_value;
  std::optional<double> clip_norm;
  std::optional<LossScale> loss_scale;
};
struct SGD : Solver {
  explicit SGD(const Operand& learning_rate = 1e-3, const SGDOptions& options = {});
};

struct AdaGradOptions {
  double lr_decay = 0;
  double initial_accumulator_value = 0;
  double eps = 1e-10;
  double weight_decay = 0;
  Schedule schedule;
  std::optional<double> clip_value;
  std::optional<double> clip_norm;
  std::optional<LossScale> loss_scale;
};
struct AdaGrad : Solver {
  explicit AdaGrad(const Operand& learning_rate = 1e-2, const AdaGradOptions& options = {});
};

struct RMSpropOptions {
  double alpha = 0.99;
  double eps = 1e-8;
  double momentum = 0;
  bool centered = false;
  double weight_decay = 0;
  Schedule schedule;
  std::optional<double> clip_value;
  std::optional<double> clip_norm;
  std::optional<LossScale> loss_scale;
};
struct RMSprop : Solver {
  explicit RMSprop(const Operand& learning_rate = 1e-2, const RMSpropOptions& options = {});
};

struct AdamOptions {
  std::pair<double, double> betas{0.9, 0.999};
  /// Defaults to 1e-8; to 1e-16 for AdaBelief, and 1e-6 for LAMB.
  std::optional<double> eps;
  /// Divides by the largest second moment so far.
  bool amsgrad = false;
  /// Defaults to 0; to 0.01 for AdamW.
  std::optional<double> weight_decay;
  Schedule schedule;
  std::optional<double> clip_value;
  std::optional<double> clip_norm;
  std::optional<LossScale> loss_scale;
};
/// Weight decay is added to the gradient, as in the solvers above.
struct Adam : Solver {
  explicit Adam(const Operand& learning_rate = 1e-3, const AdamOptions& options = {});
};
/// Weight decay shrinks the weights directly, as in the solvers below.
struct AdamW : Solver {
  explicit AdamW(const Operand& learning_rate = 1e-3, const AdamOptions& options = {});
};
/// Divides by the gradient's deviation from its running mean (Zhuang and others, 2020).
struct AdaBelief : Solver {
  explicit AdaBelief(const Operand& learning_rate = 1e-3, const AdamOptions& options = {});
};
/// Scales each parameter's step to that parameter's length (You and others, 2020).
struct LAMB : Solver {
  explicit LAMB(const Operand& learning_rate = 1e-3, const AdamOptions& options = {});
};

}  // namespace croton::solvers
