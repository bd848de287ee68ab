// The formulas of the solvers and the schedules.

#include <numbers>

#include "croton/elementwise.hpp"
#include "nn/solver_setup.hpp"

namespace croton::solvers {
namespace {

using nn::require_fraction;
using nn::require_nonnegative;
using nn::require_size;

/// The gradient of the loss plus that of weight decay.
Tensor penalized(const Step& step) {
  return step.weight_decay == 0 ? step.gradient : step.gradient + step.weight_decay * step.weight;
}

/// Moves a running average toward `latest`.
Tensor blend(Tensor& average, double keep, const Tensor& latest) {
  return average = keep * average + (1 - keep) * latest;
}

Tensor sgd(Step& step, const SGDOptions& options) {
  Tensor direction = penalized(step);
  if (options.momentum > 0) {
    Tensor& velocity = step.slots.at("momentum_buffer");
    // The first step takes its whole gradient.
    const Tensor share = where(step.number == 1, 1.0, 1 - options.dampening);
    velocity = options.momentum * velocity +
               (options.dampening == 0 ? direction : step.narrow(share) * direction);
    direction = options.nesterov ? direction + options.momentum * velocity : velocity;
  }
  return step.weight - step.narrow(step.rate) * direction;
}

Tensor adagrad(Step& step, const AdaGradOptions& options) {
  const Tensor gradient = penalized(step);
  Tensor& total = step.slots.at("sum");
  total = total + square(gradient);
  const Tensor rate = step.narrow(step.rate / (1 + (step.number - 1) * options.lr_decay));
  return step.weight - rate * gradient / (sqrt(total) + options.eps);
}

Tensor rmsprop(Step& step, const RMSpropOptions& options) {
  const Tensor gradient = penalized(step);
  Tensor power = blend(step.slots.at("square_avg"), options.alpha, square(gradient));
  if (options.centered) {
    // Rounding can take the difference below 0 when the gradient is steady.
    power = maximum(power - square(blend(step.slots.at("grad_avg"), options.alpha, gradient)), 0);
  }
  Tensor direction = gradient / (sqrt(power) + options.eps);
  if (options.momentum > 0) {
    Tensor& velocity = step.slots.at("momentum_buffer");
    direction = velocity = options.momentum * velocity + direction;
  }
  return step.weight - step.narrow(step.rate) * direction;
}

enum class Variant : std::uint8_t { adam, adamw, adabelief, lamb };

Tensor adam(Step& step, Variant variant, const AdamOptions& options) {
  const auto [beta1, beta2] = options.betas;
  const double eps = *options.eps;
  const Tensor gradient = variant == Variant::adam ? penalized(step) : step.gradient;
  const Tensor first = blend(step.slots.at("exp_avg"), beta1, gradient);
  Tensor& average = step.slots.at(variant == Variant::adabelief ? "exp_avg_var" : "exp_avg_sq");
  if (variant == Variant::adabelief) {
    average = blend(average, beta2, square(gradient - first)) + eps;
  } else {
    blend(average, beta2, square(gradient));
  }
  Tensor second = average;
  if (options.amsgrad) {
    Tensor& largest = step.slots.at("max_exp_avg_sq");
    second = largest = maximum(largest, second);
  }
  const Tensor first_correction = 1 / (1 - pow(beta1, step.number));
  const Tensor spread = sqrt(second) * step.narrow(rsqrt(1 - pow(beta2, step.number))) + eps;
  if (variant == Variant::lamb) {
    const Tensor change =
        step.narrow(first_correction) * first / spread + step.weight_decay * step.weight;
    const Tensor own = global_norm({step.weight});
    const Tensor wanted = global_norm({change});
    const Tensor trust = where((own > 0) & (wanted > 0), own / wanted, 1);
    return step.weight - step.narrow(step.rate * trust) * change;
  }
  const bool shrinks = variant != Variant::adam && step.weight_decay > 0;
  const Tensor weight =
      shrinks ? step.weight * step.narrow(1 - step.rate * step.weight_decay) : step.weight;
  return weight - step.narrow(step.rate * first_correction) * first / spread;
}

/// Only a solver may name its Setup, so each passes the type in.
template <class Setup>
std::function<Setup()> adam_setup(Variant variant, const AdamOptions& given, double eps,
                                  double weight_decay) {
  return [=, options = given]() mutable {
    options.eps = options.eps.value_or(eps);
    require_nonnegative("eps", *options.eps);
    for (const double beta : {options.betas.first, options.betas.second}) {
      if (beta >= 0 && beta < 1) continue;
      ir::fail<Error>("betas must be at least 0 and below 1, not {}", beta);
    }
    Setup setup(options, options.weight_decay.value_or(weight_decay));
    setup.slots = {{"exp_avg", 0},
                   {variant == Variant::adabelief ? "exp_avg_var" : "exp_avg_sq", 0}};
    if (options.amsgrad) setup.slots["max_exp_avg_sq"] = 0;
    setup.rule = [=](Step& step) { return adam(step, variant, options); };
    return setup;
  };
}

}  // namespace

SGD::SGD(const Operand& learning_rate, const SGDOptions& options)
    : Solver(
          learning_rate,
          [&] {
            require_nonnegative("momentum", options.momentum);
            require_fraction("dampening", options.dampening);
            if (options.nesterov && (options.momentum == 0 || options.dampening != 0)) {
              ir::fail<Error>("nesterov needs momentum, and no dampening");
            }
            Setup setup(options, options.weight_decay);
            if (options.momentum > 0) setup.slots["momentum_buffer"] = 0;
            setup.rule = [options](Step& step) { return sgd(step, options); };
            return setup;
          },
          "SGD") {}

AdaGrad::AdaGrad(const Operand& learning_rate, const AdaGradOptions& options)
    : Solver(
          learning_rate,
          [&] {
            require_nonnegative("lr_decay", options.lr_decay);
            require_nonnegative("initial_accumulator_value", options.initial_accumulator_value);
            require_nonnegative("eps", options.eps);
            Setup setup(options, options.weight_decay);
            setup.slots["sum"] = options.initial_accumulator_value;
            setup.rule = [options](Step& step) { return adagrad(step, options); };
            return setup;
          },
          "AdaGrad") {}

RMSprop::RMSprop(const Operand& learning_rate, const RMSpropOptions& options)
    : Solver(
          learning_rate,
          [&] {
            require_fraction("alpha", options.alpha);
            require_nonnegative("eps", options.eps);
            require_nonnegative("momentum", options.momentum);
            Setup setup(options, options.weight_decay);
            setup.slots["square_avg"] = 0;
            if (options.centered) setup.slots["grad_avg"] = 0;
            if (options.momentum > 0) setup.slots["momentum_buffer"] = 0;
            setup.rule = [options](Step& step) { return rmsprop(step, options); };
            return setup;
          },
          "RMSprop") {}

Adam::Adam(const Operand& learning_rate, const AdamOptions& options)
    : Solver(learning_rate, adam_setup<Setup>(Variant::adam, options, 1e-8, 0), "Adam") {}

AdamW::AdamW(const Operand& learning_rate, const AdamOptions& options)
    : Solver(learning_rate, adam_setup<Setup>(Variant::adamw, options, 1e-8, 0.01), "AdamW") {}

AdaBelief::AdaBelief(const Operand& learning_rate, const AdamOptions& options)
    : Solver(learning_rate, adam_setup<Setup>(Variant::adabelief, options, 1e-16, 0), "AdaBelief") {
}

LAMB::LAMB(const Operand& learning_rate, const AdamOptions& options)
    : Solver(learning_rate, adam_setup<Setup>(Variant::lamb, options, 1e-6, 0), "LAMB") {}

Schedule exponential_decay(double gamma) {
  const ir::PublicCall call("exponential_decay", {});
  require_nonnegative("gamma", gamma);
  return [=](const Tensor& step) { return pow(gamma, step); };
}

Schedule step_decay(std::int64_t every, double gamma) {
  const ir::PublicCall call("step_decay", {});
  require_size("every", every);
  require_nonnegative("gamma", gamma);
  return [=](const Tensor& step) { return pow(gamma, floor_divide(step, every)); };
}

Schedule multi_step_decay(const std::vector<std::int64_t>& milestones, double gamma) {
  const ir::PublicCall call("multi_step_decay", {});
  require_nonnegative("gamma", gamma);
  return [=](const Tensor& step) {
    Tensor factor = ir::filled({float64, step.shape()}, 1);
    for (const std::int64_t milestone : milestones)
      factor = where(step >= milestone, factor * gamma, factor);
    return factor;
  };
}

Schedule cosine_decay(std::int64_t steps, CosineOptions options) {
  const ir::PublicCall call("cosine_decay", {});
  require_size("steps", steps);
  require_nonnegative("end", options.end);
  return [=](const Tensor& step) {
    const Tensor done = (options.restart ? step % steps : minimum(step, steps)) / steps;
    return options.end + (1 - options.end) * 0.5 * (1 + cos(std::numbers::pi * done));
  };
}

Schedule polynomial_decay(std::int64_t steps, PolynomialOptions options) {
  const ir::PublicCall call("polynomial_decay", {});
  require_size("steps", steps);
  require_nonnegative("power", options.power);
  require_nonnegative("end", options.end);
  return [=](const Tensor& step) {
    const Tensor left = maximum(steps - step, 0) / steps;
    return options.end + (1 - options.end) * pow(left, options.power);
  };
}

Schedule warmup(std::int64_t steps, const Schedule& then) {
  const ir::PublicCall call("warmup", {});
  require_nonnegative("steps", static_cast<double>(steps));
  return [=](const Tensor& step) {
    const Tensor later = then ? then(maximum(step - steps, 0)) : Tensor(Operand(1));
    return where(step < steps, (step + 1) / std::max<std::int64_t>(steps, 1), later);
  };
}

}  // namespace croton::solvers
