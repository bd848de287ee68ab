#include "croton/solvers.hpp"

#include "common.hpp"

namespace croton::python {

using solvers::Solver;

// Argument-dependent lookup finds the readers, so they cannot be in an unnamed namespace.

static Solver read(const Argument& argument, As<Solver>) { return unwrap<Solver>(argument.value); }

static solvers::LossScale read(const Argument& argument, As<solvers::LossScale>) {
  if (!nb::hasattr(argument.value, "growth_interval")) argument.refuse("a LossScale");
  const auto field = [&](const char* name) { return argument.value.attr(name); };
  const auto real = [&](const char* name) { return argument.part(field(name)).as<double>(); };
  return {real("initial"), real("growth_factor"), real("backoff_factor"),
          argument.part(field("growth_interval")).as<std::int64_t>()};
}

namespace {

template <class Kind, class Options>
nb::object new_solver(const Operand& rate, const Options& options) {
  return capsule_of(new Solver(Kind(rate, options)));
}

}  // namespace

void bind_solvers(const Binder& bind) {
  using namespace solvers;
  using Self = const Solver&;
  bind("solvers::SGD", new_solver<SGD, SGDOptions>);
  bind("solvers::AdaGrad", new_solver<AdaGrad, AdaGradOptions>);
  bind("solvers::RMSprop", new_solver<RMSprop, RMSpropOptions>);
  bind(
      "solvers::Adam",
      +[](const std::string& variant, const Operand& rate, const AdamOptions& options) {
        if (variant == "AdamW") return new_solver<AdamW>(rate, options);
        if (variant == "AdaBelief") return new_solver<AdaBelief>(rate, options);
        return variant == "LAMB" ? new_solver<LAMB>(rate, options)
                                 : new_solver<Adam>(rate, options);
      });
  bind(
      "Solver::gradients",
      +[](Self self, const Operand& loss, const Tensors& parameters, GradOptions options) {
        return self.gradients(loss, parameters, options);
      });
  bind(
      "Solver::updates",
      +[](Self self, const Tensors& gradients, const Tensors& parameters,
          const UpdateOptions& options) { return self.updates(gradients, parameters, options); });
  bind("Solver::learning_rate", +[](Self self) { return self.learning_rate(); });
  bind(
      "Solver::set_learning_rate",
      +[](Self self, double rate) { unlocked([&] { self.set_learning_rate(rate); }); });
  bind("Solver::current_rate", +[](Self self) { return self.current_rate(); });
  bind("Solver::steps", +[](Self self) -> Tensor { return self.steps(); });
  bind("Solver::loss_scale", +[](Self self) { return or_none(self.loss_scale()); });
  bind("Solver::state", +[](Self self) { return unlocked([&] { return self.state(); }); });
  bind(
      "Solver::load_state",
      +[](Self self, const State& state) { unlocked([&] { self.load_state(state); }); });
  CROTON_BIND(solvers::global_norm);
  CROTON_BIND(solvers::clip_by_norm);
  CROTON_BIND(solvers::clip_by_value);
  CROTON_BIND_APPLIED(solvers::exponential_decay);
  CROTON_BIND_APPLIED(solvers::step_decay);
  CROTON_BIND_APPLIED(solvers::multi_step_decay);
  CROTON_BIND_APPLIED(solvers::cosine_decay);
  CROTON_BIND_APPLIED(solvers::polynomial_decay);
  bind(
      "solvers::warmup",
      +[](const Tensor& step, std::int64_t steps, const std::optional<Schedule>& then) {
        return warmup(steps, then.value_or(nullptr))(step);
      });
}

}  // namespace croton::python
