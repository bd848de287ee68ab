// The tree of modules and variables, and calls of it.

#include <fmt/core.h>

#include <array>

#include "control/updates.hpp"
#include "croton/operators.hpp"
#include "ir/rewrite.hpp"
#include "ir/shared_state.hpp"
#include "nn/parts.hpp"
#include "values/placement.hpp"

namespace croton::nn {
namespace {

/// What each module gave in its last call.
using Trace = std::map<const Contents*, std::string>;

struct Context {
  bool training = false;
  Trace* trace = nullptr;
  /// The innermost of the calling modules that holds a plain function.
  Contents* function = nullptr;
};

thread_local Context context;

class ContextScope {
 public:
  explicit ContextScope(Context inner) : outer_(std::exchange(context, inner)) {}
  ~ContextScope() { context = outer_; }
  ContextScope(const ContextScope&) = delete;
  ContextScope& operator=(const ContextScope&) = delete;

 private:
  Context outer_;
};

bool is_shared(const Variable& variable) {
  return variable.value.defined() && ir::op_of(variable.value) == ir::Op::shared;
}

/// Visits the variables that are shared values, with their full names.
void for_each_variable(const Module& module,
                       const std::function<void(const std::string&, Variable&)>& visit) {
  Contents::of(module).walk([&](const std::string& prefix, Contents& contents) {
    for (Variable& variable : contents.variables) {
      if (is_shared(variable)) visit(prefix + variable.name, variable);
    }
  });
}

Tensor tensor_of(const Param& value, const std::string& name) {
  if (const auto* array = std::get_if<Array>(&value)) return shared(*array, name);
  return is_given(value) ? std::get<Tensor>(value) : Tensor();
}

void require_new_name(Contents& contents, const std::string& name) {
  require_plain_name(name);
  const bool taken = std::ranges::any_of(contents.children,
                                         [&](const auto& child) { return child.first == name; });
  if (taken || contents.variable(name) != nullptr || contents.derived.contains(name)) {
    ir::fail<Error>("{} already has a member '{}'", contents.kind, name);
  }
}

/// The module that holds the variable of that full name, and its name there.
std::pair<Contents*, std::string> owner_of(Contents& contents, const std::string& name) {
  if (contents.variable(name) != nullptr || contents.derived.contains(name))
    return {&contents, name};
  for (const auto& [label, child] : contents.children) {
    if (name.starts_with(label + "."))
      return owner_of(Contents::of(*child), name.substr(label.size() + 1));
  }
  ir::fail<Error>("{} has no variable '{}'", contents.kind, name);
}

void set_frozen(const Module& module, const std::string& name, bool frozen) {
  ir::TensorSet chosen;
  bool found = false;
  Contents::of(module).walk([&](const std::string& prefix, Contents&) {
    found = found || name.empty() || prefix.starts_with(name + ".");
  });
  for_each_variable(module, [&](const std::string& full, const Variable& variable) {
    if (name.empty() || full == name || full.starts_with(name + ".")) chosen.insert(variable.value);
  });
  if (!found && chosen.empty()) ir::fail<Error>("there is no variable or module '{}'", name);
  // A tied weight changes under all of its names.
  for_each_variable(module, [&](const std::string&, Variable& variable) {
    if (chosen.contains(variable.value)) variable.frozen = frozen;
  });
}

/// "1,234,567"
std::string grouped(std::int64_t number) {
  std::string text = std::to_string(number);
  for (auto at = std::ssize(text) - 3; at > 0; at -= 3) text.insert(at, ",");
  return text;
}

std::string totals_of(const Module& module) {
  std::int64_t trained = 0, parameters = 0, bytes = 0;
  ir::TensorSet seen;
  for_each_variable(module, [&](const std::string&, const Variable& variable) {
    if (!seen.insert(variable.value)) return;
    const std::int64_t count = variable.value.size().value();
    parameters += variable.is_buffer ? 0 : count;
    trained += variable.is_buffer || variable.frozen ? 0 : count;
    bytes += count * static_cast<std::int64_t>(itemsize(variable.value.dtype()));
  });
  return fmt::format("{} parameters, {} of them frozen; {} bytes with buffers", grouped(parameters),
                     grouped(parameters - trained), grouped(bytes));
}

std::string summary_of(const Module& module, const Trace& trace) {
  using Row = std::array<std::string, 5>;
  std::vector<Row> rows{{"Name", "Kind", trace.empty() ? "" : "Output", "Count", "Parameters"}};
  Contents::of(module).walk([&](const std::string& prefix, Contents& contents) {
    std::string shapes;
    std::int64_t count = 0;
    for (const Variable& variable : contents.variables) {
      if (!is_shared(variable) || variable.is_buffer) continue;
      count += variable.value.size().value();
      shapes += fmt::format("{}{} {}{}", shapes.empty() ? "" : ", ", variable.name,
                            ir::describe(variable.value), variable.frozen ? " (frozen)" : "");
    }
    const auto result = trace.find(&contents);
    rows.push_back({prefix.substr(0, prefix.size() - 1), contents.kind,
                    result == trace.end() ? "" : result->second,
                    shapes.empty() ? "" : grouped(count), shapes});
  });
  std::array<std::size_t, 4> widths{};
  for (const Row& row : rows) {
    for (std::size_t i = 0; i < widths.size(); ++i) widths[i] = std::max(widths[i], row[i].size());
  }
  std::string text;
  for (const Row& row : rows) {
    text += fmt::format("{:{}}  {:{}}  {:{}}{:>{}}  {}", row[0], widths[0], row[1], widths[1],
                        row[2], trace.empty() ? 1 : widths[2] + 2, row[3], widths[3], row[4]);
    text.erase(text.find_last_not_of(' ') + 1);
    text += '\n';
  }
  return text + totals_of(module);
}

/// A plain function among the layers of a Sequential.
class Applied : public Module {
 public:
  explicit Applied(std::function<Tensor(const Operand&)> function)
      : Module("function"), function_(std::move(function)) {
    Contents::of(*this).is_function = true;
  }

  Tensor forward(const Operand& x) const override { return function_(x); }

 private:
  std::function<Tensor(const Operand&)> function_;
};

}  // namespace

Variable* Contents::variable(const std::string& name) {
  const auto found = std::ranges::find(variables, name, &Variable::name);
  return found == variables.end() ? nullptr : &*found;
}

void Contents::walk(const std::function<void(const std::string&, Contents&)>& visit,
                    const std::string& prefix) {
  visit(prefix, *this);
  for (const auto& [name, child] : children) of(*child).walk(visit, prefix + name + ".");
}

void Contents::expect_call(const Module& layer) {
  if (!has_run && !ir::contains(called, layer.contents_)) called.push_back(layer.contents_);
}

void Contents::require_whole() {
  ir::TensorSet own;
  walk([&](const std::string&, const Contents& contents) {
    for (const Variable& variable : contents.variables) {
      if (is_shared(variable)) own.insert(variable.value);
    }
  });
  walk([&](const std::string& prefix, const Contents& function) {
    for (const std::shared_ptr<Contents>& layer : function.called) {
      layer->walk([&](const std::string&, const Contents& contents) {
        for (const Variable& variable : contents.variables) {
          if (!is_shared(variable) || variable.frozen || own.contains(variable.value)) continue;
          ir::fail<Error>(
              "the function at '{}' calls a layer ({}) that is no part of this module, so it would "
              "be neither trained nor saved: make the layer an attribute, or freeze it",
              prefix.substr(0, prefix.size() - 1), layer->kind);
        }
      });
    }
  });
}

Module::Module(std::string kind)
    : contents_(std::make_shared<Contents>(Contents{std::move(kind)})) {}

Tensor Module::operator()(const Operand& x, CallOptions options) const {
  return call(options, [&] { return Tensors{forward(x)}; })[0];
}

Tensor Module::forward(const Operand& x) const {
  throw Error(x.site(), contents_->kind + " does not define forward");
}

Tensors Module::call(CallOptions options, const std::function<Tensors()>& build) const {
  if (context.function != nullptr && !ir::contains(context.function->called, contents_))
    context.function->called.push_back(contents_);
  if (!std::exchange(contents_->has_run, true)) contents_->called.clear();
  const ContextScope scope({options.training.value_or(context.training), context.trace,
                            contents_->is_function ? contents_.get() : context.function});
  Tensors results = build();
  if (context.trace != nullptr && !results.empty() && results[0].defined()) {
    (*context.trace)[contents_.get()] = ir::describe(results[0]);
  }
  return results;
}

bool Module::training() { return context.training; }

void Module::add_parameter(const std::string& name, const Param& value, Site site) const {
  const ir::PublicCall call("add_parameter", site);
  require_new_name(*contents_, name);
  const Tensor tensor = tensor_of(value, name);
  if (tensor.defined()) require_float(tensor.dtype());
  contents_->variables.push_back({name, tensor});
}

void Module::add_buffer(const std::string& name, const Param& value, Site site) const {
  const ir::PublicCall call("add_buffer", site);
  require_new_name(*contents_, name);
  contents_->variables.push_back({name, tensor_of(value, name), true});
}

void Module::adopt(const std::string& name, std::shared_ptr<const Module> inner, Site site) const {
  const ir::PublicCall call("add_module", site);
  require_new_name(*contents_, name);
  if (!inner) ir::fail<Error>("pass '{}' as its own class, not as a base of it", name);
  inner->contents_->walk([&](const std::string&, const Contents& contents) {
    if (&contents == contents_.get()) ir::fail<Error>("a module cannot hold itself");
  });
  contents_->children.emplace_back(name, std::move(inner));
}

Tensor Module::get(const std::string& name, Site site) const {
  const ir::PublicCall call("get", site);
  const auto [owner, own] = owner_of(*contents_, name);
  const auto derived = owner->derived.find(own);
  return derived != owner->derived.end() ? derived->second(*owner) : owner->variable(own)->value;
}

void Module::set(const std::string& name, const Param& value, Site site) const {
  const ir::PublicCall call("set", site);
  const auto [owner, own] = owner_of(*contents_, name);
  Variable* variable = owner->variable(own);
  if (variable == nullptr) ir::fail<Error>("'{}' is computed from other variables", name);
  const Tensor tensor = tensor_of(value, own);
  const auto title = [](const Tensor& x) { return x.defined() ? ir::describe(x) : "left out"; };
  if (title(tensor) != title(variable->value)) {
    ir::fail<ShapeError>("'{}' is {}, and cannot become {}", name, title(variable->value),
                         title(tensor));
  }
  variable->value = tensor;
}

NamedTensors Module::named_parameters() const {
  contents_->require_whole();
  ir::TensorSet left_out;
  for_each_variable(*this, [&](const std::string&, const Variable& variable) {
    if (variable.is_buffer || variable.frozen) left_out.insert(variable.value);
  });
  NamedTensors found = variables();
  std::erase_if(found, [&](const auto& named) { return !left_out.insert(named.second); });
  return found;
}

Tensors Module::parameters() const {
  Tensors found;
  for (const auto& [name, parameter] : named_parameters()) found.push_back(parameter);
  return found;
}

NamedTensors Module::variables() const {
  NamedTensors found;
  for_each_variable(*this, [&](const std::string& name, const Variable& variable) {
    found.emplace_back(name, variable.value);
  });
  return found;
}

void Module::freeze(const std::string& name, Site site) const {
  const ir::PublicCall call("freeze", site);
  set_frozen(*this, name, true);
}

void Module::unfreeze(const std::string& name, Site site) const {
  const ir::PublicCall call("unfreeze", site);
  set_frozen(*this, name, false);
}

void Module::cast(DType dtype, Site site) const {
  const ir::PublicCall call("cast", site);
  require_float(dtype);
  // Holding the old values keeps their addresses, which are the keys, from being used again.
  const NamedTensors before = variables();
  ir::Images images;
  for (const auto& [name, old] : before) {
    if (!is_floating(old.dtype()) || old.dtype() == dtype || images.has(old)) continue;
    images.set(old, shared(Shared(old).get_value().astype(dtype), old.name()));
  }
  contents_->walk([&](const std::string& prefix, Contents& contents) {
    for (const Variable& variable : contents.variables) {
      if (!variable.value.defined() || is_shared(variable) || variable.value.dtype() == dtype ||
          !is_floating(variable.value.dtype()))
        continue;
      // Its graph would go on reading the values that are being replaced.
      ir::fail<DTypeError>("'{}' is a computed tensor: cast first, then build the layer around it",
                           prefix + variable.name);
    }
  });
  for_each_variable(*this, [&](const std::string&, Variable& variable) {
    variable.value = images(variable.value);
  });
}

void Module::to(const std::string& device, Site site) const {
  const ir::PublicCall call("to", site);
  const int number = runtime::parse_device(device);
  for (const auto& [name, value] : variables()) {
    ir::SharedState& state = ir::state_of(ir::node_of(value));
    const std::unique_lock lock(state.mutex);
    state.read(number);
  }
}

std::string Module::summary() const { return summary_of(*this, {}); }

std::string Module::summary(const Operand& x) const {
  return traced_summary(*this, [&] { (*this)(x); });
}

std::string traced_summary(const Module& module, const std::function<void()>& run) {
  Trace trace;
  const ContextScope scope({false, &trace});
  run();
  return summary_of(module, trace);
}

std::size_t Sequential::size() const { return Contents::of(*this).children.size(); }

const Module& Sequential::operator[](std::size_t index) const {
  if (index >= size()) ir::fail<IndexError>("Sequential: no layer {} among {}", index, size());
  return *Contents::of(*this).children[index].second;
}

Tensor Sequential::forward(const Operand& x) const {
  Tensor result = x;
  for (std::size_t i = 0; i < size(); ++i) result = (*this)[i]({result, x.site()});
  return result;
}

void Sequential::append_function(std::function<Tensor(const Operand&)> function) const {
  append(Applied(std::move(function)));
}

Tensor with_update(const Operand& result, const Tensor& target, const Operand& value) {
  const ir::PublicCall call("with_update", result.site());
  const Tensor fitted = ir::fitted(value, ir::type_of(Shared(target)), "the new value");
  return ir::updating({ir::as_updated(result)}, {target}, {ir::as_updated(fitted)})[0];
}

}  // namespace croton::nn
