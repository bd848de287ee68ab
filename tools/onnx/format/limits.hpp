#pragma once

// What a model may ask of whoever loads it. Each limit throws FormatError.

#include "format/model.hpp"

namespace croton::onnx {

/// Of graphs within nodes, and of calls of functions.
inline constexpr int kDeepestNesting = 48;

/// The nodes that import may still translate. A large model has more.
class NodeBudget {
 public:
  /// Throws at once for a model that nests too deeply, or whose functions and loops overspend.
  explicit NodeBudget(const Model& model);

  void spend(double nodes);

 private:
  std::int64_t limit_ = 0;
  double spent_ = 0;
};

/// The limit on sparse and external tensors, which take `bytes` in memory together.
void require_room(double bytes, double bytes_of_files, const Allowance& allowance);

}  // namespace croton::onnx
