#pragma once

// Walks a model's graphs, and collects all that it must refuse before it throws.

#include <set>

#include "import/call.hpp"
#include "import/guesses.hpp"
#include "import/weights.hpp"

namespace croton::onnx {

/// Asks for a new import, in which these inputs are constants.
struct NeedsConstants {
  Names inputs;
};

struct ImportRules {
  /// The tensors that a new import could fix, with the inputs that they belong to.
  ir::TensorMap<std::string> fixable;
  bool is_for_backend = false;
  /// Initialisers that are shared values, whether or not they look like weights.
  Names shared;
};

class Importer {
 public:
  /// The model's float initialisers become the storage of shared values.
  Importer(const Model& model, ImportRules rules, Guesses& guesses);

  /// The outputs of the main graph. `given` holds its inputs, and overrides initialisers.
  Values run_main(std::unordered_map<std::string, Value> given);
  /// Notes something unsupported.
  void refuse(const std::string& problem, bool is_about_shapes = false);
  /// Throws if anything was noted.
  void require_no_refusals() const;

  // For Call.

  Values run_nested(const Graph& graph, Scope scope, const Values& inputs);
  Values either(const std::function<Values()>& first, const std::function<Values()>& second);
  Tensor rearranged(const Array& source, const std::string& way,
                    const std::function<Array()>& make);
  NodeBudget& budget() { return budget_; }
  Knowledge& knowledge() { return knowledge_; }
  DataSizes& data_sizes() { return data_sizes_; }
  Broadcaster& broadcaster() { return broadcaster_; }
  Guesses& guesses() { return guesses_; }
  [[noreturn]] void fail_undecided(const Tensor& x) const;
  bool is_for_backend() const { return rules_.is_for_backend; }

 private:
  struct Refusal {
    std::string text;
    bool is_about_shapes;
  };

  struct Rearrangements {
    /// Keeps its address from being used again.
    Array source;
    std::map<std::pair<std::string, Integers>, Tensor> by_way_and_shape;
  };

  /// Refuses unknown operators, also where translation will not reach them.
  void survey(const Graph& graph, const Opsets& opsets);
  const LocalFunction* function_for(const Node& node) const;
  Value initial_value(const Data& data);
  Values run_graph(const Graph& graph, Scope& scope);
  Values run_node(const Node& node, const Scope& scope);
  Values translate(const Node& node, const Scope& scope, const Values& inputs);

  const Model& model_;
  ImportRules rules_;
  Guesses& guesses_;
  Site site_;
  NodeBudget budget_;
  Knowledge knowledge_{budget_};
  DataSizes data_sizes_{knowledge_, budget_};
  Broadcaster broadcaster_{data_sizes_};
  Weights weights_{rules_.shared, model_.is_own};
  std::vector<Refusal> refusals_;
  std::set<const Node*> unknown_;
  std::set<const Graph*> surveyed_;
  /// A graph that is translated twice still has one shared value per initialiser.
  std::map<const Data*, Value> initializers_;
  std::map<const void*, Rearrangements> rearrangements_;
};

}  // namespace croton::onnx
