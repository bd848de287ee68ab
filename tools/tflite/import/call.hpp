#pragma once

// One operator of a model, as its translation sees it.
//
// A translation works on reals. Quantised inputs reach it dequantised, and its results are
// quantised afterwards, so one translation serves the float, int8 and uint8 forms of an operator:
//
//     int8 ADD with RELU:   quantize(relu(dequantize(a) + dequantize(b)))

#include <span>

#include "croton/croton.hpp"
#include "quantization/grid.hpp"
#include "tflite/import/importer.hpp"

namespace croton::tflite {

class Call {
 public:
  Call(Importer& importer, const Subgraph& graph, const Operator& op, Tensors inputs)
      : importer_(importer), graph_(graph), op_(op), inputs_(std::move(inputs)) {}

  Importer& importer() const { return importer_; }
  std::size_t input_count() const { return inputs_.size(); }
  std::size_t output_count() const { return op_.outputs.size(); }
  bool has(std::size_t input) const { return input < inputs_.size() && inputs_[input].defined(); }
  const Slot& slot(std::size_t input) const;
  const Slot& result(std::size_t output = 0) const { return graph_.slots[op_.outputs[output]]; }

  /// An input as reals, if it is quantised.
  Tensor operator[](std::size_t input) const;
  /// The same, for one that must have so many axes.
  Tensor of_rank(std::size_t input, int rank) const;
  /// The same, but a shared value if it is stored as floats, even if those are all equal.
  Tensor weight(std::size_t input, int rank) const;
  Tensors all() const;
  /// An input in its own type. Complex numbers have a last axis for their parts.
  const Tensor& stored(std::size_t input) const;
  /// The elements of an input that must be known before any call.
  Shape sizes(std::size_t input) const;
  Size size(std::size_t input) const;
  Integers integers(std::size_t input) const;
  /// Not negative, and each once.
  std::vector<int> axes(std::size_t input, int rank) const;
  int axis(std::size_t input) const;

  double number(const std::string& option, double otherwise = 0) const;
  int integer(const std::string& option, int otherwise = 0) const {
    return static_cast<int>(number(option, otherwise));
  }
  bool flag(const std::string& option) const { return number(option) != 0; }
  const Integers& list() const { return op_.options.list; }

  /// After the operator's fused activation.
  Tensor activated(const Tensor& x) const;
  /// A translation's results in the types of their slots.
  Tensors as_stored(Tensors results) const;

 private:
  Importer& importer_;
  const Subgraph& graph_;
  const Operator& op_;
  Tensors inputs_;
};

quantization::Grid grid_of(const Slot& slot);
/// Without the user's line and the public function's name.
std::string cause_of(const Error& error);

/// Throws Error for what it cannot translate.
using Translation = Tensors (*)(const Call&);

struct Row {
  std::string_view name;
  Translation translate;
};

std::span<const Row> control_rows();
std::span<const Row> elementwise_rows();
std::span<const Row> layer_rows();
std::span<const Row> reduction_rows();
std::span<const Row> resizing_rows();
std::span<const Row> sequence_rows();
std::span<const Row> shape_rows();

const std::map<std::string_view, Translation>& all_translations();
/// Null for an operator that has none.
Translation find_translation(std::string_view name);

}  // namespace croton::tflite
