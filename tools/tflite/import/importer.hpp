#pragma once

// Translates a model's operators one by one, and collects all that it must refuse.

#include "import/knowledge.hpp"
#include "tflite/format/model.hpp"

namespace croton::tflite {

class Importer {
 public:
  Importer(const Model& model, std::int64_t allowance);

  /// The tensors for `wanted` slots of the first graph. Throws if anything has been refused.
  Tensors run_main(const Tensors& inputs, const std::vector<int>& wanted);
  /// The outputs of the body of a loop or a branch. Throws if anything in it is refused.
  Tensors run_body(std::int64_t graph, const Tensors& inputs);
  void refuse(const std::string& subject, const std::string& problem,
              const std::string& place = "");

  /// ONNX's import has the same need: to see sizes in the tensors that compute them.
  onnx::Knowledge& knowledge() { return knowledge_; }
  /// A stored tensor as a shared value, which is the same one at each use.
  Tensor weight(const Slot& slot);

 private:
  struct Refusal {
    std::string subject;
    std::string problem;
    /// The first result of the first operator with this problem.
    std::string place;
    std::int64_t count = 1;
  };

  /// A tensor that a refused operator should have given is undefined.
  Tensors run(const Subgraph& graph, const Tensors& inputs, const std::vector<int>& wanted);
  Tensors translate(const Subgraph& graph, const Operator& op, Tensors inputs);
  std::string list_refusals(const char* separator) const;

  const Model& model_;
  std::int64_t limit_;
  std::int64_t spent_ = 0;
  int depth_ = 0;
  onnx::NodeBudget budget_;
  onnx::Knowledge knowledge_{budget_};
  std::map<const Slot*, Tensor> weights_;
  std::vector<Refusal> refusals_;
};

}  // namespace croton::tflite
