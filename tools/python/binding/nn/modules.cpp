#include "common.hpp"
#include "croton/nn/autocast.hpp"
#include "croton/nn/normalization.hpp"
#include "nn/contents.hpp"

namespace croton::python {
namespace {

using nn::Contents;

constinit const Imported kModuleClass("croton.nn._module", "Module");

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

}  // namespace

ModulePtr read(const Argument& argument, As<ModulePtr>) {
  if (!kModuleClass.is_type_of(argument.value)) argument.refuse("a Module");
  return unwrap<ModulePtr>(argument.value);
}

Param read(const Argument& argument, As<Param>) {
  if (argument.value.is_none()) return {};
  return argument.is_tensor() ? Param(argument.as<Tensor>()) : Param(argument.as<Array>());
}

void bind_modules(const Binder& bind) {
  using Self = const ModulePtr&;
  using Name = const std::string&;
  using Build = const std::function<Tensors()>&;
  using Loading = const nn::LoadStateOptions&;
  bind("Module::new", +[] { return handle_of(nn::Module()); });
  bind("Module::arrange", arrange);
  bind("Module::wrap_function", +[](Self self) { Contents::of(*self).is_function = true; });
  bind(
      "Module::expect_call",
      +[](Self self, Self layer) { Contents::of(*self).expect_call(*layer); });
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
  bind("Module::named_parameters", +[](Self self) { return write_dict(self->named_parameters()); });
  bind("Module::variables", +[](Self self) { return write_dict(self->variables()); });
  bind("Module::freeze", +[](Self self, Name name) { self->freeze(name); });
  bind("Module::unfreeze", +[](Self self, Name name) { self->unfreeze(name); });
  bind("Module::cast", +[](Self self, DType dtype) { self->cast(dtype); });
  bind("Module::to", +[](Self self, Name device) { unlocked([&] { self->to(device); }); });
  bind("Module::summary", +[](Self self, Build run) { return nn::traced_summary(*self, run); });
  bind("Module::state", +[](Self self) { return unlocked([&] { return self->state(); }); });
  bind(
      "Module::load_state", +[](Self self, const State& state, Loading options) {
        const auto result = unlocked([&] { return self->load_state(state, options); });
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

}  // namespace croton::python
