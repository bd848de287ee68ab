// Modules, layers, losses, checkpoints and solvers.

#include "bind.hpp"
#include "croton/nn.hpp"
#include "croton/solvers.hpp"
#include "ir/origin.hpp"
#include "nn/contents.hpp"

namespace croton::python {
namespace {

using ModulePtr = std::shared_ptr<const nn::Module>;
using Extents = std::vector<std::int64_t>;
using nn::Contents;
using nn::Param;
using nn::State;
using solvers::Solver;

constinit const Imported kModuleClass("croton.nn._module", "Module");

}  // namespace

// Argument-dependent lookup finds the readers, so they cannot be in an unnamed namespace.

static ModulePtr read(const Argument& argument, As<ModulePtr>) {
  if (!kModuleClass.is_type_of(argument.value)) argument.refuse("a Module");
  return unwrap<ModulePtr>(argument.value);
}

static Solver read(const Argument& argument, As<Solver>) { return unwrap<Solver>(argument.value); }

static Param read(const Argument& argument, As<Param>) {
  if (argument.value.is_none()) return {};
  return argument.is_tensor() ? Param(argument.as<Tensor>()) : Param(argument.as<Array>());
}

static solvers::LossScale read(const Argument& argument, As<solvers::LossScale>) {
  if (!nb::hasattr(argument.value, "growth_interval")) argument.refuse("a LossScale");
  const auto field = [&](const char* name) { return argument.value.attr(name); };
  const auto real = [&](const char* name) { return argument.part(field(name)).as<double>(); };
  return {real("initial"), real("growth_factor"), real("backoff_factor"),
          argument.part(field("growth_interval")).as<std::int64_t>()};
}

namespace {

template <class Value>
std::map<std::string, Value> map_of(const Argument& mapping) {
  if (!nb::hasattr(mapping.value, "items")) mapping.refuse("a dict");
  const nb::object items = mapping.value.attr("items")();
  const auto pairs = mapping.part(items).as<std::vector<std::pair<std::string, Value>>>();
  return {pairs.begin(), pairs.end()};
}

template <class Named>
nb::object dict_of(const Named& named) {
  nb::dict result;
  for (const auto& [name, value] : named) result[write(name)] = write(value);
  return result;
}

nb::object or_none(const Tensor& x) { return x.defined() ? write(x) : nb::none(); }

/// Another thread may hold the shared values for the length of a call.
template <class Work>
auto unlocked(const Work& work) {
  const WithoutGil released;
  return work();
}

template <class Layer>
nb::object handle_of(const Layer& layer) {
  return capsule_of(new ModulePtr(std::make_shared<Layer>(layer)));
}

/// Takes the members that Python keeps: inner modules, and the shared values in lists and dicts,
/// whose names hold a dot.
void arrange(const ModulePtr& self, const std::string& kind,
             const std::vector<std::pair<std::string, ModulePtr>>& children,
             const nn::NamedTensors& listed) {
  Contents& contents = Contents::of(*self);
  contents.kind = kind;
  contents.children = children;
  std::vector<nn::Variable> variables = contents.variables;
  std::erase_if(variables, [](const auto& own) { return own.name.find('.') != std::string::npos; });
  for (const auto& [name, value] : listed) {
    const nn::Variable* old = contents.variable(name);
    variables.push_back({name, value, !is_floating(value.dtype()), old != nullptr && old->frozen});
  }
  contents.variables = std::move(variables);
}

void bind_modules(const Binder& bind) {
  using Self = const ModulePtr&;
  using Name = const std::string&;
  using Build = const std::function<Tensors()>&;
  using Loading = const nn::LoadStateOptions&;
  bind("Module::new", +[] { return handle_of(nn::Module()); });
  bind("Module::arrange", arrange);
  bind(
      "Module::call",
      +[](Self self, Build build, nn::CallOptions options) { self->call(options, build); });
  bind("Module::forward", +[](Self self, const Operand& x) { return self->forward(x); });
  bind("Module::training", nn::Module::training);
  bind(
      "Module::child", +[](Self self) -> nb::object {
        return capsule_of(new ModulePtr(Contents::of(*self).children.at(0).second));
      });
  bind(
      "Module::has", +[](Self self, Name name) {
        return Contents::of(*self).variable(name) != nullptr ||
               Contents::of(*self).derived.contains(name);
      });
  bind(
      "Module::add_parameter",
      +[](Self self, Name name, const Param& x) { self->add_parameter(name, x); });
  bind(
      "Module::add_buffer",
      +[](Self self, Name name, const Param& x) { self->add_buffer(name, x); });
  bind("Module::get", +[](Self self, Name name) { return or_none(self->get(name)); });
  bind("Module::set", +[](Self self, Name name, const Param& x) { self->set(name, x); });
  bind("Module::named_parameters", +[](Self self) { return dict_of(self->named_parameters()); });
  bind("Module::variables", +[](Self self) { return dict_of(self->variables()); });
  bind("Module::freeze", +[](Self self, Name name) { self->freeze(name); });
  bind("Module::unfreeze", +[](Self self, Name name) { self->unfreeze(name); });
  bind("Module::cast", +[](Self self, DType dtype) { self->cast(dtype); });
  bind("Module::to", +[](Self self, Name device) { unlocked([&] { self->to(device); }); });
  bind("Module::summary", +[](Self self, Build run) { return nn::traced_summary(*self, run); });
  bind(
      "Module::state", +[](Self self) { return dict_of(unlocked([&] { return self->state(); })); });
  bind(
      "Module::load_state", +[](Self self, Argument state, Loading options) {
        const State arrays = map_of<Array>(state);
        const auto result = unlocked([&] { return self->load_state(arrays, options); });
        return write_tuple(result.missing, result.unexpected);
      });
  bind("Module::save", +[](Self self, Name path) { unlocked([&] { self->save(path); }); });
  bind(
      "Module::load", +[](Self self, Name path, Loading options) {
        const auto result = unlocked([&] { return self->load(path, options); });
        return write_tuple(result.missing, result.unexpected);
      });
  CROTON_BIND(nn::with_update);
  bind(
      "nn::autocast",
      +[](const Tensors& outputs, DType dtype) { return nn::autocast(outputs, dtype); });
  bind(
      "nn::weight_norm",
      +[](Self self, const nn::WeightNormOptions& options) { nn::weight_norm(*self, options); });
  bind(
      "nn::spectral_norm", +[](Self self, const nn::SpectralNormOptions& options) {
        nn::spectral_norm(*self, options);
      });
  bind(
      "nn::weight_standardization", +[](Self self, const nn::StandardizationOptions& options) {
        nn::weight_standardization(*self, options);
      });
}

// A layer is made by NAME_new or NAME_from_params.

template <class Layer, class... Parameters>
void bind_new(const Binder& bind, const std::string& name) {
  bind((name + "::new").c_str(),
       +[](const Parameters&... given) { return handle_of(Layer(given...)); });
}
template <class Layer, class... Parameters>
void bind_from_params(const Binder& bind, const std::string& name) {
  bind((name + "::from_params").c_str(),
       +[](const Parameters&... given) { return handle_of(Layer::from_params(given...)); });
}

void bind_layers(const Binder& bind) {
  using Int = std::int64_t;
  using namespace nn;
  bind_new<Linear, Int, Int, LinearOptions>(bind, "Linear");
  bind_from_params<Linear, Param, Param>(bind, "Linear");
  bind_new<Embedding, Int, Int, EmbeddingOptions>(bind, "Embedding");
  bind_from_params<Embedding, Param, EmbeddingOptions>(bind, "Embedding");
  bind_new<Dropout, double, DropoutOptions>(bind, "Dropout");
  bind_new<Flatten, int>(bind, "Flatten");
  bind_new<LayerNorm, Extents, NormOptions>(bind, "LayerNorm");
  bind_from_params<LayerNorm, Param, Param, NormOptions>(bind, "LayerNorm");
  bind_new<RMSNorm, Extents, NormOptions>(bind, "RMSNorm");
  bind_from_params<RMSNorm, Param, NormOptions>(bind, "RMSNorm");
  bind_new<GroupNorm, Int, Int, NormOptions>(bind, "GroupNorm");
  bind_from_params<GroupNorm, Int, Param, Param, NormOptions>(bind, "GroupNorm");
  bind_new<MultiheadAttention, Int, Int, AttentionOptions>(bind, "MultiheadAttention");

  bind(
      "ChannelNorm::new", +[](bool across_batch, Int size, const ChannelNormOptions& options) {
        return across_batch ? handle_of(BatchNorm(size, options))
                            : handle_of(InstanceNorm(size, options));
      });
  bind(
      "ChannelNorm::from_params",
      +[](bool across_batch, const Param& weight, const Param& bias, const Param& mean,
          const Param& var, const ChannelNormOptions& options) {
        return across_batch
                   ? handle_of(BatchNorm::from_params(weight, bias, mean, var, options))
                   : handle_of(InstanceNorm::from_params(weight, bias, mean, var, options));
      });

  using nn::detail::Convolution;
  bind(
      "Conv::new", +[](int rank, bool transposed, Int in, Int out, const PerAxis& kernel,
                       const ConvLayerOptions& options) {
        return handle_of(Convolution({rank, transposed}, in, out, kernel, options, {}));
      });
  bind(
      "Conv::from_params", +[](int rank, bool transposed, const Param& weight, const Param& bias,
                               const ConvLayerOptions& options) {
        return handle_of(Convolution({rank, transposed}, weight, bias, options, {}));
      });

  using nn::detail::Cell;
  using nn::detail::Recurrent;
  bind(
      "Recurrent::new", +[](int cell, Int input, Int hidden, const RecurrentOptions& options) {
        return handle_of(Recurrent(static_cast<Cell>(cell), input, hidden, options, {}));
      });
  bind(
      "Recurrent::from_params", +[](int cell, Argument params, const RecurrentOptions& options) {
        return handle_of(Recurrent(static_cast<Cell>(cell), map_of<Param>(params), options, {}));
      });
  bind(
      "Recurrent::forward",
      +[](const ModulePtr& self, const Operand& x, const RecurrentCall& given) {
        const RecurrentResult result = dynamic_cast<const Recurrent&>(*self)(x, given);
        return write_tuple(result.output, result.hidden, or_none(result.cell));
      });
  bind(
      "MultiheadAttention::from_params",
      +[](Argument params, Int heads, const AttentionOptions& options) {
        return handle_of(MultiheadAttention::from_params(map_of<Param>(params), heads, options));
      });
  bind(
      "MultiheadAttention::forward",
      +[](const ModulePtr& self, const Operand& query, const Operand& key, const Operand& value,
          const AttentionCall& given) {
        return dynamic_cast<const MultiheadAttention&>(*self)(query, key, value, given);
      });
  CROTON_BIND(nn::scaled_dot_product_attention);
  CROTON_BIND(nn::mse_loss);
  CROTON_BIND(nn::l1_loss);
  CROTON_BIND(nn::huber_loss);
  CROTON_BIND(nn::binary_cross_entropy);
  CROTON_BIND(nn::binary_cross_entropy_with_logits);
  CROTON_BIND(nn::cross_entropy_loss);
  CROTON_BIND(nn::nll_loss);
  CROTON_BIND(nn::kl_div);
}

/// Binds a function that makes a function, with the argument of the second put first.
template <auto kMaker, class Result, class First, class... Parameters>
void bind_applied(const Binder& bind, const char* name,
                  std::function<Result(First)> (* /*signature*/)(Parameters...)) {
  bind(name, +[](First first, Parameters... parameters) { return kMaker(parameters...)(first); });
}
#define CROTON_BIND_APPLIED(maker) bind_applied<maker>(bind, #maker, maker)

void bind_initializers(const Binder& bind) {
  namespace init = nn::init;
  CROTON_BIND_APPLIED(init::constant);
  CROTON_BIND_APPLIED(init::uniform);
  CROTON_BIND_APPLIED(init::normal);
  CROTON_BIND_APPLIED(init::truncated_normal);
  CROTON_BIND_APPLIED(init::xavier_uniform);
  CROTON_BIND_APPLIED(init::xavier_normal);
  CROTON_BIND_APPLIED(init::kaiming_uniform);
  CROTON_BIND_APPLIED(init::kaiming_normal);
  CROTON_BIND_APPLIED(init::orthogonal);
}

/// Each is a shared value, or a pair of callables for its state, which take the GIL when run.
nn::Groups groups_of(const Argument& given) {
  nn::Groups groups;
  // The caller's dict keeps these alive.
  for (const auto& [name, owner] : map_of<Argument>(given)) {
    if (owner.is_tensor()) {
      groups.emplace(name, Shared(owner.as<Tensor>()));
      continue;
    }
    const auto methods = owner.as<std::pair<Argument, Argument>>();
    const auto get = [method = methods.first] {
      const nb::gil_scoped_acquire held;
      return map_of<Array>(method.part(call_back(method.value, write_tuple())));
    };
    const auto set = [method = methods.second](const State& state) {
      const nb::gil_scoped_acquire held;
      call_back(method.value, write_tuple(dict_of(state)));
    };
    groups.emplace(name, nn::Stateful(get, set));
  }
  return groups;
}

template <void (*kTransfer)(const std::string&, const nn::Groups&, Site)>
void transfer(const std::string& path, Argument given) {
  const nn::Groups groups = groups_of(given);
  unlocked([&] { kTransfer(path, groups, {}); });
}

void bind_checkpoints(const Binder& bind) {
  bind("nn::save_checkpoint", transfer<nn::save_checkpoint>);
  bind("nn::load_checkpoint", transfer<nn::load_checkpoint>);
  bind(
      "nn::save_safetensors", +[](const std::string& path, Argument arrays, Argument metadata) {
        const nn::Safetensors file{map_of<Array>(arrays), map_of<std::string>(metadata)};
        unlocked([&] { nn::save_safetensors(path, file.arrays, file.metadata); });
      });
  bind(
      "nn::load_safetensors", +[](const std::string& path) {
        const nn::Safetensors file = unlocked([&] { return nn::load_safetensors(path); });
        return write_tuple(dict_of(file.arrays), dict_of(file.metadata));
      });
}

template <class Kind, class Options>
nb::object new_solver(const Operand& rate, const Options& options) {
  return capsule_of(new Solver(Kind(rate, options)));
}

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
  bind("Solver::state", +[](Self self) { return dict_of(unlocked([&] { return self.state(); })); });
  bind(
      "Solver::load_state", +[](Self self, Argument state) {
        const State arrays = map_of<Array>(state);
        unlocked([&] { self.load_state(arrays); });
      });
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

}  // namespace

void bind_networks(const Binder& bind) {
  bind_modules(bind);
  bind_layers(bind);
  bind_initializers(bind);
  bind_checkpoints(bind);
  bind_solvers(bind);
}

}  // namespace croton::python
