// From a model to a training step.

#include <fmt/core.h>
#include <fnmatch.h>

#include "cli/train/train.hpp"
#include "croton/distributed.hpp"
#include "croton/elementwise.hpp"
#include "croton/manipulation.hpp"
#include "croton/nn/losses.hpp"
#include "croton/operators.hpp"
#include "croton/reductions.hpp"
#include "function/callable.hpp"
#include "primitives/all_reduce.hpp"

namespace croton::cli {
namespace {

using Patterns = std::vector<std::string>;

Shape row_of(const Array& array) { return {array.shape().begin() + 1, array.shape().end()}; }

Tensor input_for(const Array& array, const Size& batch, const std::string& name) {
  return tensor(name, ir::joined({batch}, row_of(array)), array.dtype());
}

struct Objective {
  std::string name;
  Tensor loss;
  /// Undefined unless the targets are classes.
  Tensor accuracy;
};

Objective objective_of(const Tensor& output, const Array& targets, const Tensor& target,
                       const TrainOptions& options) {
  if (output.ndim() == 0)
    throw ShapeError("the model's first output is a scalar: if it is the loss, give no target");
  const Shape row = ir::part(output.shape(), 1);
  const Size classes = row.empty() ? 1 : row.back();
  const bool has_labels =
      classes != 1 && ir::product(row_of(targets)) * classes == ir::product(row);
  const std::string name =
      options.loss.empty() ? (has_labels ? "cross_entropy" : "mse") : options.loss;
  const auto shaped = [&](const Shape& wanted) {
    const Array rows = with_rows_like(targets, wanted, options.target_name);
    return reshape(target, ir::joined({target.shape(0)}, row_of(rows)));
  };
  if (has_labels && (name == "cross_entropy" || name == "nll")) {
    require_whole(targets, int64, options.target_name);
    const Tensor labels = shaped(ir::part(row, 0, row.size() - 1)).astype(int64);
    return {name,
            name == "nll" ? nn::nll_loss(output, labels) : nn::cross_entropy_loss(output, labels),
            sum(argmax(output, {.axis = -1}) == labels) / maximum(sum(labels >= 0), 1)};
  }
  const Tensor values = shaped(row).astype(output.dtype());
  if (name == "mse") return {name, nn::mse_loss(output, values)};
  if (name == "l1") return {name, nn::l1_loss(output, values)};
  if (name == "huber") return {name, nn::huber_loss(output, values)};
  if (name == "binary_cross_entropy") {
    return {name, nn::binary_cross_entropy_with_logits(output, values),
            mean((output > 0) == (values > 0.5))};
  }
  if (classes == 1)
    throw WrongCall(fmt::format(
        "the model gives one number per row, so {} would always be 0: use binary_cross_entropy",
        name));
  return {name,
          name == "nll" ? nn::nll_loss(output, values) : nn::cross_entropy_loss(output, values),
          mean(argmax(output, {.axis = -1}) == argmax(values, {.axis = -1}))};
}

bool matches(const Tensor& value, const Patterns& patterns) {
  return std::ranges::any_of(patterns, [&](const std::string& pattern) {
    return fnmatch(pattern.c_str(), value.name().c_str(), 0) == 0;
  });
}

/// Of the shared values that the model only reads.
Tensors parameters_among(const Tensors& values, const TrainOptions& options) {
  for (const std::string& pattern : ir::joined(options.only, options.freeze)) {
    if (std::ranges::any_of(values, [&](const Tensor& value) { return matches(value, {pattern}); }))
      continue;
    throw WrongCall(
        fmt::format("'{}' matches no weight's name: `croton inspect` lists them", pattern));
  }
  // A model for inference only reads its normalisation's statistics, but they are no weights.
  const Patterns frozen = ir::joined(options.freeze, {"*running_mean", "*running_var"});
  Tensors parameters;
  for (const Tensor& value : values) {
    if (is_floating(value.dtype()) && !matches(value, frozen) &&
        (options.only.empty() || matches(value, options.only)))
      parameters.push_back(value);
  }
  if (parameters.empty()) throw Error("the model has no float shared values left to train");
  return parameters;
}

template <class Options>
Options with_common(Options own, const TrainOptions& options, std::int64_t steps,
                    bool scales_loss) {
  if (const double decay = options.weight_decay.value_or(0); options.weight_decay)
    own.weight_decay = decay;
  own.clip_norm = options.clip_norm;
  if (options.schedule == "cosine")
    own.schedule = solvers::cosine_decay(std::max<std::int64_t>(steps - options.warmup, 1));
  if (options.warmup > 0) own.schedule = solvers::warmup(options.warmup, own.schedule);
  if (scales_loss) own.loss_scale = solvers::LossScale();
  return own;
}

solvers::Solver solver_named(const std::string& name, const TrainOptions& options,
                             std::int64_t steps, bool scales_loss) {
  using namespace solvers;
  const auto common = [&](const auto& own) {
    return with_common(own, options, steps, scales_loss);
  };
  const Operand rate(
      options.learning_rate.value_or(name == "adagrad" || name == "rmsprop" ? 1e-2 : 1e-3), Site{});
  if (name == "sgd") return SGD(rate, common(SGDOptions{.momentum = options.momentum}));
  if (name == "rmsprop") return RMSprop(rate, common(RMSpropOptions{.momentum = options.momentum}));
  if (options.momentum != 0) throw WrongCall("--momentum is only for sgd and rmsprop");
  if (name == "adagrad") return AdaGrad(rate, common(AdaGradOptions()));
  const AdamOptions adam = common(AdamOptions());
  if (name == "adamw") return AdamW(rate, adam);
  if (name == "adabelief") return AdaBelief(rate, adam);
  if (name == "lamb") return LAMB(rate, adam);
  return Adam(rate, adam);
}

}  // namespace

Trainer make_trainer(const Function& model, const std::vector<Array>& examples, const Size& batch,
                     std::int64_t steps, const TrainOptions& options) {
  // Errors should name no line of this file.
  const ir::PublicCall call("train", {});
  if (model.outputs().empty()) throw Error("the model has no output to take a loss from");
  const std::vector<std::string> names = input_names(model);
  Tensors inputs;
  Tensors arguments;
  for (std::size_t i = 0; i < names.size(); ++i) {
    const Tensor given = inputs.emplace_back(input_for(examples[i], batch, names[i]));
    const DType dtype = model.inputs()[i].dtype();
    arguments.push_back(is_floating(dtype) ? given.astype(dtype) * options.scale
                                           : given.astype(dtype));
  }
  const Tensor output = model(arguments)[0];

  const bool has_target = examples.size() > names.size();
  const bool is_loss = options.loss == "output" || (options.loss.empty() && output.ndim() == 0);
  if (!has_target && !is_loss) {
    throw WrongCall(fmt::format(
        "there is no target: give --target FILE, an array or column named '{}', or --loss output",
        options.target_name));
  }
  if (has_target) inputs.push_back(input_for(examples.back(), batch, options.target_name));
  const Objective objective = is_loss
                                  ? Objective{"the model's output", mean(output)}
                                  : objective_of(output, examples.back(), inputs.back(), options);
  std::vector<std::string> metric_names{"loss"};
  Tensors metrics{objective.loss.astype(float64)};
  if (objective.accuracy.defined()) {
    metric_names.emplace_back("accuracy");
    metrics.push_back(objective.accuracy.astype(float64));
  }

  const ir::Program& program = compiler::Access::callable(model).program;
  FunctionOptions running{.device = options.device};
  for (const Tensor& value : ir::part(program.shared, 0, program.updated))
    running.updates.emplace_back(value, value);
  const Function evaluate = function(inputs, metrics, running);

  running = {.device = options.device, .memory_limit = options.memory_limit};
  std::string name = options.solver;
  if (name.empty()) name = is_loss && !model.updates().empty() ? "none" : "adam";
  std::optional<solvers::Solver> solver;
  std::string description = "with the model's own updates";
  if (name != "none") {
    const Tensors parameters = parameters_among(ir::part(program.shared, program.updated), options);
    solver = solver_named(name, options, steps,
                          std::ranges::count(parameters, float16, &Tensor::dtype) > 0);
    const Tensor loss = distributed::size() > 1
                            ? distributed::data_parallel(objective.loss, parameters)
                            : objective.loss;
    running.updates = solver->updates(loss, parameters, {.disconnected = Disconnected::zero});
    std::int64_t count = 0;
    for (const Tensor& parameter : parameters) count += parameter.size().value();
    description = fmt::format("{} weights with {}", count, name);
  } else if (program.updated == 0) {
    throw WrongCall("the model updates nothing, so it needs a solver");
  } else if (distributed::size() > 1 && !ir::waits_for_ranks(program.graph)) {
    throw WrongCall(
        "the model's own updates do not combine the ranks' gradients, so each rank would train "
        "alone: build its loss with data_parallel, or run one process");
  }
  if (distributed::size() > 1)
    metrics = distributed::all_reduce(metrics, {distributed::Reduction::mean});
  return {function(inputs, metrics, running), evaluate, metric_names, solver,
          fmt::format("{}, to minimise {}", description, objective.name)};
}

}  // namespace croton::cli
