#pragma once

// What a module holds, for the layers and for bindings whose modules are written elsewhere.

#include "croton/nn/module.hpp"

namespace croton::nn {

struct Variable {
  std::string name;
  /// Undefined if the layer was made without it. Only a shared value is trained or saved.
  Tensor value;
  bool is_buffer = false;
  bool frozen = false;
};

struct Contents {
  static Contents& of(const Module& module) { return *module.contents_; }

  /// Null if there is none.
  Variable* variable(const std::string& name);
  /// Visits this module and all within it, each with the prefix of its variables' names.
  void walk(const std::function<void(const std::string& prefix, Contents&)>& visit,
            const std::string& prefix = "");
  /// Throws if a plain function within has called a layer whose weights are not within too.
  void require_whole();
  /// Notes that its plain function, which has not run yet, names `layer`.
  void expect_call(const Module& layer);

  std::string kind;
  std::vector<Variable> variables;
  std::vector<std::pair<std::string, std::shared_ptr<const Module>>> children;
  /// Weights that are computed from variables. One hides a variable of its name from `get`.
  std::map<std::string, std::function<Tensor(Contents&)>> derived;
  /// Names that variables may have in files, and their names here.
  std::map<std::string, std::string> aliases;
  /// Whether it holds a plain function, and the modules that this has called. Until it has run,
  /// those are the ones that the function's code names, if a binding can tell.
  bool is_function = false;
  bool has_run = false;
  std::vector<std::shared_ptr<Contents>> called;
  /// The axis of "weight" that runs over the outputs.
  int output_axis = 0;
};

/// The module's summary, with the results of the calls that `run` makes.
std::string traced_summary(const Module& module, const std::function<void()>& run);

}  // namespace croton::nn
