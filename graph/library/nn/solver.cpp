// What all solvers share: their state, clipping, master weights and loss scaling.

#include "control/updates.hpp"
#include "croton/elementwise.hpp"
#include "croton/linalg.hpp"
#include "croton/manipulation.hpp"
#include "croton/reductions.hpp"
#include "ir/rewrite.hpp"
#include "nn/solver_setup.hpp"

namespace croton::solvers {
namespace {

using nn::State;
using nn::widened;

/// The loss scale stays within these, so that it can always recover.
constexpr double kSmallestScale = 0x1p-24;
constexpr double kLargestScale = 0x1p64;

/// A solver's shared values. Those of parameters and streams are made when `updates` meets them.
struct Store {
  /// Takes the loaded value of that name, if one is waiting.
  void add(const std::string& name, const Tensor& value) {
    if (const auto saved = waiting.extract(name)) {
      Shared(value).set_value(nn::fitting(saved.mapped(), ir::type_of(value), name));
    }
    values.emplace(name, value);
  }

  std::map<std::string, Tensor> values;
  /// What was loaded before its shared value was made.
  State waiting;
  Tensors parameters;
  Tensors streams;
};

/// Where `x` stands in the list, which it joins if it is new.
std::size_t position_in(Tensors& list, const Tensor& x) {
  const auto found = std::ranges::find_if(list, [&](const Tensor& other) { return other.is(x); });
  if (found != list.end()) return found - list.begin();
  list.push_back(x);
  return list.size() - 1;
}

/// The streams that a function of `roots` would draw from, the latest first.
Tensors streams_of(const Tensors& roots) {
  Tensors streams;
  const std::vector<ir::NodePtr> order = ir::topological_order(roots);
  for (auto node = order.rbegin(); node != order.rend(); ++node) {
    if ((*node)->op == ir::Op::update && ir::is_random_state((*node)->inputs[0]))
      position_in(streams, (*node)->inputs[0]);
  }
  return streams;
}

void require_parameters(const Tensors& parameters) {
  if (parameters.empty()) ir::fail<Error>("there are no parameters to train: are all frozen?");
  ir::TensorSet seen;
  for (const Tensor& parameter : parameters) {
    nn::require_float(Shared(parameter).dtype());
    if (seen.insert(parameter)) continue;
    ir::fail<Error>("the parameter '{}' ({}) is listed twice", parameter.name(),
                    ir::describe(parameter));
  }
}

void require_valid(const LossScale& scale) {
  if (!(scale.initial >= kSmallestScale && scale.initial <= kLargestScale)) {
    ir::fail<Error>("the initial loss scale must be from 2^-24 to 2^64, not {}", scale.initial);
  }
  nn::require_nonnegative("growth_factor - 1", scale.growth_factor - 1);
  nn::require_positive("backoff_factor", scale.backoff_factor);
  nn::require_fraction("backoff_factor", scale.backoff_factor);
  nn::require_size("growth_interval", scale.growth_interval);
}

Array filled(DType dtype, const Shape& shape, double value) {
  Array array = Array::zeros(dtype, ir::value_of(shape, {}));
  if (value == 0) return array;
  for (std::int64_t i = 0; i < array.size(); ++i) runtime::store(array, i, {.real = value});
  return array;
}

}  // namespace

struct Solver::Core {
  /// The prefix of the names of a parameter's state, which is made if it is new. New parameters
  /// that have taken equally many steps count them in one of `counters`.
  std::string enrol(Store& draft, const Tensor& parameter,
                    std::map<std::int64_t, Tensor>& counters) const {
    const std::string prefix = fmt::format("{}.", position_in(draft.parameters, parameter));
    if (draft.values.contains(prefix + "step")) return prefix;
    std::map<std::string, double> slots = setup.slots;
    if (runtime::is_half(parameter.dtype())) slots["master"] = 0;
    for (const auto& [slot, first] : slots) {
      if (!draft.waiting.empty() && !draft.waiting.contains(prefix + slot)) {
        ir::fail<Error>("the state that was loaded lacks '{}{}'", prefix, slot);
      }
      const DType dtype = ir::working_type(parameter.dtype());
      draft.add(prefix + slot, shared(filled(dtype, parameter.shape(), first), slot));
    }
    const auto saved = draft.waiting.extract(prefix + "step");
    const std::int64_t taken =
        saved ? nn::fitting(saved.mapped(), {int64, {}}, saved.key()).values<std::int64_t>()[0] : 0;
    Tensor& counter = counters[taken];
    if (!counter.defined()) counter = shared(Array::scalar(taken), "step");
    draft.add(prefix + "step", counter);
    return prefix;
  }

  /// The new values of a parameter and its slots.
  TensorPairs step_of(const Store& draft, const std::string& prefix, const Tensor& parameter,
                      const Tensor& gradient, bool decays) const {
    Step step{parameter, gradient, current_rate,
              ir::cast(draft.values.at(prefix + "step") + 1, float64),
              decays ? setup.weight_decay : 0};
    for (const auto& [slot, first] : setup.slots) step.slots[slot] = draft.values.at(prefix + slot);
    Tensor master;
    if (runtime::is_half(parameter.dtype())) {
      master = draft.values.at(prefix + "master");
      // Where the copy does not round to the parameter, someone has set the parameter since.
      step.weight =
          where(ir::cast(master, parameter.dtype()) == parameter, master, widened(parameter));
    }
    const Tensor weight = setup.rule(step);
    TensorPairs updates{{parameter, ir::cast(weight, parameter.dtype())}};
    if (master.defined()) updates.emplace_back(master, weight);
    for (const auto& [slot, value] : step.slots)
      updates.emplace_back(draft.values.at(prefix + slot), value);
    return updates;
  }

  /// `updates` if all gradients are finite, and the loss scale's own updates.
  TensorPairs guarded(TensorPairs updates, const Tensors& gradients) const {
    Tensor finite = ir::filled({bool_, {}}, 1);
    for (const Tensor& gradient : gradients) finite = finite & all(isfinite(gradient));
    for (auto& [target, value] : updates) value = where(finite, value, target);
    // Running statistics must not take in what overflowed either.
    const Tensors buffers = ir::updated_by(gradients);
    Tensors kept;
    for (const Tensor& buffer : buffers)
      kept.push_back(where(finite, buffer, ir::as_at_start(buffer)));
    updates[0].second = ir::updating({updates[0].second}, buffers, kept)[0];
    const LossScale& options = *setup.loss_scale;
    const Tensor scale = store.values.at("loss_scale");
    const Tensor streak = store.values.at("good_steps");
    const Tensor grows = streak + 1 >= options.growth_interval;
    const Tensor next = where(finite, where(grows, scale * options.growth_factor, scale),
                              scale * options.backoff_factor);
    updates.emplace_back(scale, clip(next, kSmallestScale, kLargestScale));
    updates.emplace_back(streak, where(finite & ~grows, streak + 1, 0));
    return updates;
  }

  /// Whether `updates` could yet make a shared value of that name.
  bool may_come(const std::string& name) const {
    const std::size_t dot = name.find_first_not_of("0123456789");
    if (name.starts_with("random.")) return true;
    if (dot == 0 || dot == std::string::npos || name[dot] != '.') return false;
    const std::string slot = name.substr(dot + 1);
    return !store.values.contains(name.substr(0, dot) + ".step") &&
           (slot == "step" || slot == "master" || setup.slots.contains(slot));
  }

  const char* name;
  Setup setup;
  Store store;
  Tensor learning_rate;
  Tensor current_rate;
};

Solver::Solver(const Operand& learning_rate, const std::function<Setup()>& setup,
               const char* name) {
  const ir::PublicCall call(name, learning_rate.site());
  core_ = std::make_shared<Core>(Core{name, setup()});
  auto& [title, options, store, base_rate, rate] = *core_;
  nn::require_nonnegative("weight_decay", options.weight_decay);
  nn::require_positive("clip_value", options.clip_value.value_or(1));
  nn::require_positive("clip_norm", options.clip_norm.value_or(1));
  const auto add = [&](const char* label, auto first) {
    core_->store.add(label, shared(Array::scalar(first), label));
  };
  add("steps", std::int64_t{0});
  if (options.loss_scale) {
    require_valid(*options.loss_scale);
    add("loss_scale", static_cast<float>(options.loss_scale->initial));
    add("good_steps", std::int64_t{0});
  }
  base_rate = learning_rate;
  if (learning_rate.ndim() == 0 && ir::op_of(learning_rate) == ir::Op::constant) {
    const double number = nn::evaluate(ir::cast(learning_rate, float64)).values<double>()[0];
    nn::require_nonnegative("the learning rate", number);
    add("learning_rate", number);
    base_rate = store.values.at("learning_rate");
  }
  rate = ir::fitted(base_rate, {float64, {}}, "the learning rate");
  // The schedule is part of the graph from here on, and need not outlive the constructor.
  if (const Schedule schedule = std::exchange(options.schedule, nullptr)) {
    const Tensor factor = schedule(ir::cast(steps(), float64));
    rate = rate * ir::fitted(factor, {float64, {}}, "the schedule's factor");
  }
}

Tensors Solver::gradients(const Operand& loss, const Tensors& parameters,
                          GradOptions options) const {
  const ir::PublicCall call(core_->name, loss.site());
  require_parameters(parameters);
  const Tensor scale = loss_scale();
  Tensors results =
      grad(scale.defined() ? widened(loss) * scale : Tensor(loss), parameters, options);
  for (Tensor& result : results)
    result = scale.defined() ? widened(result) * (1 / scale) : widened(result);
  return results;
}

TensorPairs Solver::updates(const Operand& loss, const Tensors& parameters,
                            const UpdateOptions& options) const {
  return updates(gradients(loss, parameters, {options.disconnected}), parameters, options,
                 loss.site());
}

TensorPairs Solver::updates(const Tensors& gradients, const Tensors& parameters,
                            const UpdateOptions& options, Site site) const {
  const ir::PublicCall call(core_->name, site);
  require_parameters(parameters);
  if (gradients.size() != parameters.size()) {
    ir::fail<ShapeError>("there are {} gradients for {} parameters", gradients.size(),
                         parameters.size());
  }
  const Setup& setup = core_->setup;
  Tensors given;
  for (std::size_t i = 0; i < parameters.size(); ++i) {
    given.push_back(ir::fitted(gradients[i], ir::type_of(widened(parameters[i])),
                               fmt::format("gradient {}", i)));
  }
  Tensors clipped = setup.clip_value ? clip_by_value(given, *setup.clip_value) : given;
  if (setup.clip_norm) clipped = clip_by_norm(clipped, *setup.clip_norm);

  Store draft = core_->store;
  const ir::TensorSet no_decay = ir::set_of(options.no_decay);
  std::map<std::int64_t, Tensor> new_counters;
  ir::TensorSet updated = ir::set_of(parameters);
  TensorPairs updates{{steps(), steps() + 1}};
  for (std::size_t i = 0; i < parameters.size(); ++i) {
    const std::string prefix = core_->enrol(draft, parameters[i], new_counters);
    updates =
        ir::joined(std::move(updates), core_->step_of(draft, prefix, parameters[i], clipped[i],
                                                      !no_decay.contains(parameters[i])));
    const Tensor& counter = draft.values.at(prefix + "step");
    if (updated.insert(counter)) updates.emplace_back(counter, counter + 1);
  }
  for (const Tensor& stream : streams_of(given))
    draft.add(fmt::format("random.{}", position_in(draft.streams, stream)), stream);
  core_->store = std::move(draft);
  return setup.loss_scale ? core_->guarded(updates, given) : updates;
}

Tensor Solver::learning_rate() const { return core_->learning_rate; }

void Solver::set_learning_rate(double rate, Site site) const {
  const ir::PublicCall call(core_->name, site);
  nn::require_nonnegative("the learning rate", rate);
  const Shared value(learning_rate());
  value.set_value(Array::scalar(rate).astype(value.dtype()));
}

Tensor Solver::current_rate() const { return core_->current_rate; }

Shared Solver::steps() const { return Shared(core_->store.values.at("steps")); }

Tensor Solver::loss_scale() const {
  return core_->setup.loss_scale ? core_->store.values.at("loss_scale") : Tensor();
}

State Solver::state() const {
  State arrays;
  for (const auto& [name, array] : core_->store.waiting) arrays[name] = array.copy();
  for (const auto& [name, value] : core_->store.values) arrays[name] = Shared(value).get_value();
  return arrays;
}

void Solver::load_state(const State& state, Site site) const {
  const ir::PublicCall call("load_state", site);
  State waiting = state;
  std::vector<std::pair<Shared, Array>> values;
  std::vector<std::string> missing;
  for (const auto& [name, value] : core_->store.values) {
    if (const auto saved = waiting.extract(name)) {
      values.emplace_back(Shared(value), nn::fitting(saved.mapped(), ir::type_of(value), name));
    } else if (!ir::is_random_state(value)) {
      missing.push_back(name);
    }
  }
  if (!missing.empty()) {
    ir::fail<Error>("the state is not this {}'s: it lacks {}", core_->name, nn::listing(missing));
  }
  for (auto& [name, array] : waiting) {
    if (!core_->may_come(name)) {
      ir::fail<Error>("the state is not this {}'s: nothing takes '{}'", core_->name, name);
    }
    array = array.to("cpu").copy();
  }
  for (const auto& [target, array] : values) target.set_value(array);
  core_->store.waiting = std::move(waiting);
}

Tensor global_norm(const Tensors& tensors, Site site) {
  const ir::PublicCall call("global_norm", site);
  Tensors lengths{ir::filled({float32, {}}, 0)};
  for (const Tensor& x : tensors)
    lengths.push_back(linalg::vector_norm(widened(ir::as_floating(x))));
  return linalg::vector_norm(stack(lengths));
}

Tensors clip_by_norm(const Tensors& gradients, const Operand& limit) {
  const ir::PublicCall call("clip_by_norm", limit.site());
  // The norm of finite gradients may be out of range itself. A power of two changes no digit.
  constexpr double kShrink = 0x1p-20;
  Tensors shrunk;
  for (const Tensor& x : gradients) shrunk.push_back(widened(ir::as_floating(x)) * kShrink);
  const Tensor factor = minimum(limit * kShrink / (global_norm(shrunk) + 1e-6 * kShrink), 1);
  Tensors results;
  for (const Tensor& x : gradients) results.push_back(ir::cast(x * factor, x.dtype()));
  return results;
}

Tensors clip_by_value(const Tensors& gradients, const Operand& limit) {
  const ir::PublicCall call("clip_by_value", limit.site());
  Tensors results;
  for (const Tensor& x : gradients) {
    const Tensor bound = ir::convert(limit, x.dtype());
    results.push_back(clip(x, -bound, bound));
  }
  return results;
}

}  // namespace croton::solvers
