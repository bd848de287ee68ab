#pragma once

// Tells a model's weights from its other float initialisers, by how each node uses them.
//
//     scores = Mul(MatMul(x, w), scale)     // w stays a shared value, and scale becomes a constant
//
// Exporters store what they fold, like that scale, just as they store weights. As a shared value it
// would be trained along with them.

#include <set>

#include "import/call.hpp"

namespace croton::onnx {

class Weights {
 public:
  /// The initialisers named in `kept` are weights whatever their use. With `keeps_all`, all are.
  Weights(const Names& kept, bool keeps_all)
      : kept_(kept.begin(), kept.end()), keeps_all_(keeps_all) {}

  /// The inputs of an operator, with constants for the initialisers that are no weights.
  Values settled(std::string_view op, Values inputs);

 private:
  bool is_weight(const Tensor& initializer, std::string_view op, int input, const Values& inputs);
  bool is_mask(const Tensor& initializer);

  std::set<std::string> kept_;
  bool keeps_all_;
  /// By initialiser. The importer keeps those alive.
  ir::TensorMap<Tensor> constants_;
  ir::TensorMap<bool> masks_;
};

}  // namespace croton::onnx
