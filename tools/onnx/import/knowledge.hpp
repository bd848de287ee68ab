#pragma once

// What can be known of a tensor's elements before any call: numbers, or expressions of sizes.
//
// ONNX computes shapes with ordinary operators. Evaluating the core nodes that those became turns
// such arithmetic back into sizes, and no operator needs a rule of its own for it.

#include "format/limits.hpp"
#include "ir/rewrite.hpp"

namespace croton::onnx {

/// Shapes pass through floats to be halved or scaled, so an element may be a fraction.
struct Fraction {
  Size top;
  std::int64_t bottom = 1;
};

struct Known {
  /// Empty if the elements are numbers, which `array` then holds.
  std::vector<Fraction> fractions;
  Array array;
  /// Whether it holds only for the present contents of shared values.
  bool uses_shared = false;

  bool is_numeric() const { return fractions.empty(); }
};

class Knowledge {
 public:
  /// Evaluation is paid for from `budget`.
  explicit Knowledge(NodeBudget& budget) : budget_(budget) {}

  /// Null if the elements depend on data, or are too many.
  const Known* find(const Tensor& x);
  /// A small tensor that is known for good, built directly from its elements. Any other as it is,
  /// and so is one that is dequantised.
  Tensor simplified(const Tensor& x);

 private:
  std::optional<Known> derive(const ir::NodePtr& node) const;

  NodeBudget& budget_;
  ir::TensorMap<std::optional<Known>> facts_;
  /// Keeps the keys alive.
  std::vector<ir::NodePtr> nodes_;
};

/// Whether the shape is static, and has no more elements than shapes, pads and scales do.
bool is_few(const Shape& shape);
/// The elements of an integer or bool tensor.
Shape sizes_in(const Known& known);
/// For a node that only moves elements, how many inputs hold them. The others hold indices. Else 0.
std::size_t moved_inputs(const ir::Node& node);
/// Where each element of its result lies in those inputs, laid end to end.
Integers positions_moved(const ir::Node& node, const std::vector<Array>& indices);

/// An int64 vector.
Tensor sizes_as_tensor(const Shape& sizes);
/// The number, if a small power of two makes it whole.
std::optional<Fraction> as_fraction(double number);

}  // namespace croton::onnx
