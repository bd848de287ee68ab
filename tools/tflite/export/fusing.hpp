#pragma once

// Merges operators into the one before them, as TFLite's kernels expect.
//
//   before:  DEQUANTIZE, CONV_2D, ADD of a bias, RELU, QUANTIZE
//   after:   an int8 CONV_2D with a bias and an activation

#include "tflite/format/model.hpp"

namespace croton::tflite {

Subgraph fused(const Subgraph& graph);

/// The only scale that the quantised result of LOGISTIC, TANH or SOFTMAX may have.
Scaling fixed_scaling(std::string_view op, DType bytes);

// Its parts.

/// Without the operators and slots that no output needs, and with the others in order.
Subgraph pruned(const Subgraph& graph);

/// Where the operands of a convolution or a dense layer stand among its inputs.
struct LayerInputs {
  std::string_view op;
  int data = 0;
  int weights = 1;
  int bias = 2;
  /// The axis of the weights that runs over the outputs.
  int output_axis = 0;

  /// Null for any other operator.
  static const LayerInputs* of(const Operator& op);
};

/// A graph in which each slot knows what gives it.
class Editor {
 public:
  explicit Editor(Subgraph graph);

  Subgraph& graph() { return graph_; }
  Slot& slot(int index) { return graph_.slots[index]; }
  int add(Slot slot);
  /// The result of a new operator. References to slots and operators do not survive it.
  int add(Operator op, Slot result);
  /// Null for an input or a constant.
  Operator* producer(int slot);
  /// Null too if anything else reads the slot.
  Operator* sole_producer(int slot) { return uses_[slot] == 1 ? producer(slot) : nullptr; }
  /// Makes the operator that gives `from` give `to` instead.
  void redirect(int from, int to);

 private:
  Subgraph graph_;
  std::vector<int> producers_;
  std::vector<int> uses_;
};

/// Tries to make the float operator that gives `reals` one on integers, whose result is like
/// `wanted`. Then the slot that has that result, and otherwise kAbsent.
int in_integers(Editor& editor, int reals, const Slot& wanted);

}  // namespace croton::tflite
