#pragma once

#include <functional>
#include <map>
#include <typeinfo>
#include <variant>

#include "croton/tensor.hpp"

namespace croton::nn {

using State = std::map<std::string, Array>;
using NamedTensors = std::vector<std::pair<std::string, Tensor>>;

/// Weights for a module. An array is copied into a new shared value. A shared value stays shared
/// with its other users. Any other tensor is used as it is, and is no parameter.
using Param = std::variant<std::monostate, Array, Tensor>;
using Params = std::map<std::string, Param>;

struct CallOptions {
  /// By default that of the enclosing call of a module, or else false.
  std::optional<bool> training;
};

struct LoadStateOptions {
  /// Refuses a state that lacks a variable, or holds one too many.
  bool strict = true;
  /// Only the names that begin with this count, and without it.
  std::string prefix;
};

struct LoadStateResult {
  std::vector<std::string> missing;
  std::vector<std::string> unexpected;
};

/// Named variables and inner modules, with a way to build a graph from them. Copies of a Module
/// are the same module. Names with dots, as in "encoder.0.weight", reach into inner modules.
class Module {
 public:
  /// `kind` names the module in summaries and errors.
  explicit Module(std::string kind = "Module");
  virtual ~Module() = default;

  Tensor operator()(const Operand& x, CallOptions options = {}) const;
  /// What subclasses define. It should `get` its variables each time, since `cast` replaces them.
  virtual Tensor forward(const Operand& x) const;
  /// Runs `build` as a call of this module, for subclasses with other arguments or results.
  Tensors call(CallOptions options, const std::function<Tensors()>& build) const;
  /// Whether the call being built is for training.
  static bool training();

  void add_parameter(const std::string& name, const Param& value, Site site = Site::here()) const;
  /// A variable that is saved with the parameters, but not trained.
  void add_buffer(const std::string& name, const Param& value, Site site = Site::here()) const;
  template <std::derived_from<Module> Inner>
  Inner add_module(const std::string& name, const Inner& inner, Site site = Site::here()) const {
    adopt(name, typeid(inner) == typeid(Inner) ? std::make_shared<Inner>(inner) : nullptr, site);
    return inner;
  }

  /// A variable as `forward` should use it. Undefined for one left out, such as a bias.
  Tensor get(const std::string& name, Site site = Site::here()) const;
  /// Puts another of the same shape in a variable's place, which is how weights are tied.
  void set(const std::string& name, const Param& value, Site site = Site::here()) const;

  /// Those that are not frozen, each once.
  Tensors parameters() const;
  NamedTensors named_parameters() const;
  /// All parameters and buffers, under each of their names.
  NamedTensors variables() const;

  /// These act on the variable or inner module of that name, or on everything.
  void freeze(const std::string& name = "", Site site = Site::here()) const;
  void unfreeze(const std::string& name = "", Site site = Site::here()) const;

  /// Replaces the float variables by converted ones. Graphs built earlier keep the old ones.
  void cast(DType dtype, Site site = Site::here()) const;
  /// Brings the variables to "cpu", "cuda" or "cuda:N" now, not in the first call there.
  void to(const std::string& device, Site site = Site::here()) const;

  /// A table of the inner modules and their parameters.
  std::string summary() const;
  /// The same, with the type and shape of what each gives for this input.
  std::string summary(const Operand& x) const;

  /// Copies of all variables.
  State state() const;
  /// Changes nothing if it fails. Floats are converted to the variables' types.
  LoadStateResult load_state(const State& state, const LoadStateOptions& options = {},
                             Site site = Site::here()) const;
  /// The same, as a safetensors file.
  void save(const std::string& path, Site site = Site::here()) const;
  LoadStateResult load(const std::string& path, const LoadStateOptions& options = {},
                       Site site = Site::here()) const;

 private:
  friend struct Contents;

  void adopt(const std::string& name, std::shared_ptr<const Module> inner, Site site) const;

  std::shared_ptr<struct Contents> contents_;
};

/// Applies modules and plain functions in turn. They are named "0", "1" and so on.
class Sequential : public Module {
 public:
  template <class... Layers>
  explicit Sequential(const Layers&... layers) : Module("Sequential") {
    (append(layers), ...);
  }

  template <class Layer>
  void append(const Layer& layer) const {
    if constexpr (std::derived_from<Layer, Module>) {
      add_module(std::to_string(size()), layer, {});
    } else {
      append_function(layer);
    }
  }
  std::size_t size() const;
  const Module& operator[](std::size_t index) const;

  Tensor forward(const Operand& x) const override;

 private:
  void append_function(std::function<Tensor(const Operand&)> function) const;
};

/// `result`, such that any function which uses it also sets `target` to `value`. This is how
/// running statistics update without being listed.
Tensor with_update(const Operand& result, const Tensor& target, const Operand& value);

}  // namespace croton::nn
