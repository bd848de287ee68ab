#pragma once

// Finds what the quantiser works on: the products with weights, and the activations between them.

#include "ir/rewrite.hpp"

namespace croton::quantizer {

/// Arithmetic on a product's result with one number for each channel, as in a batch norm.
struct ChannelStep {
  const ir::Node* node = nullptr;
  /// The input that comes from the product.
  int input = 0;
  /// The other one, below its views.
  Tensor numbers;
};

/// A product of an activation and weights.
struct Layer {
  const ir::Node* product = nullptr;
  int weight_input = 1;
  /// Of the channels, or -1 if the weights have no single such axis.
  int weight_axis = -1;
  int result_axis = -1;
  /// These fold into the weights and the bias.
  std::vector<ChannelStep> steps;

  const Tensor& weights() const { return product->inputs[weight_input]; }
  const Tensor& activation() const { return product->inputs[1 - weight_input]; }
};

class Network {
 public:
  /// With `quantizes_edges`, every float32 input and output counts as an activation.
  Network(const ir::Graph& graph, bool quantizes_edges);

  /// The activation whose integers `x` only moves or selects, or an undefined tensor.
  Tensor source_of(const Tensor& x) const;

  std::vector<Layer> layers;
  /// The tensors that become int8, in the order in which they are computed.
  Tensors activations;

 private:
  bool is_fixed(const Tensor& x) const { return !varying_.contains(&ir::node_of(x)); }
  const ir::Node* only_user(const Tensor& x) const;
  std::optional<Layer> layer_at(const ir::Node& node) const;
  Tensor fold_steps(Layer& layer) const;
  void mark_result(Tensor x);
  void mark_operand(Tensor x);

  ir::NodeSet varying_;
  ir::TensorMap<int> uses_;
  ir::TensorMap<ir::NodePtr> users_;
  /// The first of each node.
  ir::NodeMap<Tensor> results_;
  ir::TensorSet marked_;
};

}  // namespace croton::quantizer
