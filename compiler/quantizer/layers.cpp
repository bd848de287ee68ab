#include "quantizer/layers.hpp"

#include "quantization/in_integers.hpp"
#include "spatial/conv_primitives.hpp"

namespace croton::quantizer {

using namespace ir;

namespace {

bool rearranges(const Node& node) {
  return node.op == Op::reshape || node.op == Op::permute || node.op == Op::after;
}

bool is_named(const Node& node, std::initializer_list<std::string_view> names) {
  return node.op == Op::map && contains(names, node.attributes.scalar->name);
}

/// The input whose elements the node only moves or selects, or null.
const Tensor* moved_input(const Node& node) {
  if (is_view(node.op) || node.op == Op::after || node.primitive == &spatial::kMaxPool)
    return node.inputs.data();
  return node.op == Op::insert && is_filled_with(node.inputs[0], 0) ? &node.inputs[1] : nullptr;
}

bool clips(const Node& node) {
  const auto is_number = [](const Tensor& x) { return uniform_value(x).has_value(); };
  return is_named(node, {"relu"}) ||
         (is_named(node, {"maximum", "minimum"}) && std::ranges::any_of(node.inputs, is_number));
}

/// What `x` is a view of, if that has one number, or one for each index of x's `axis`.
Tensor channel_numbers(Tensor x, int axis) {
  const Size channels = x.shape()[axis];
  while (x.size() != 1 && x.size() != channels) {
    const Node& view = node_of(x);
    if (!rearranges(view) && view.op != Op::broadcast) return {};
    x = view.inputs[0];
    const std::vector<int> axes = axis_range(x.ndim());
    const auto below = std::ranges::find_if(
        axes, [&](int each) { return quantization::axis_in_view(view, each) == axis; });
    if (below == axes.end()) return x.size() == 1 ? x : Tensor();
    axis = *below;
  }
  return x;
}

}  // namespace

Network::Network(const Graph& graph, bool quantizes_edges) : uses_(count_uses(graph)) {
  // Also the inputs that no output depends on.
  const Order order = topological_order({graph.inputs, joined(graph.inputs, graph.outputs)});
  for (const NodePtr& node : order) {
    const auto is_open = [](const Type& type) { return !is_static(type.shape); };
    const auto varies = [&](const Tensor& input) { return !is_fixed(input); };
    if (node->op == Op::input || !is_static(sizes_of(*node)) ||
        std::ranges::any_of(node->types, is_open) || std::ranges::any_of(node->inputs, varies))
      varying_.insert(node.get());
    for (const Tensor& input : node->inputs) users_[input] = node;
    results_[node.get()] = output_of(node);
  }
  for (const NodePtr& node : order) {
    const Tensor result = output_of(node);
    if (result.dtype() != float32 || is_fixed(result)) continue;
    const auto is_quantized = [&](const Tensor& input) { return source_of(input).defined(); };
    if (std::optional<Layer> layer = layer_at(*node)) {
      mark_operand(layer->activation());
      mark_result(fold_steps(*layer));
      layers.push_back(std::move(*layer));
    } else if (node->primitive == &quantization::kFakeQuantize ||
               (node->op == Op::input && quantizes_edges)) {
      marked_.insert(result);
    } else if ((is_named(*node, {"add", "subtract", "multiply", "sigmoid", "tanh"}) ||
                node->primitive == &spatial::kAvgPool) &&
               std::ranges::all_of(node->inputs, is_quantized)) {
      mark_result(result);
    }
  }
  for (const Tensor& output : quantizes_edges ? graph.outputs : Tensors()) {
    if (output.dtype() == float32) mark_operand(output);
  }
  for (const NodePtr& node : order) {
    for (const Tensor& result : outputs_of(node)) {
      if (marked_.contains(result)) activations.push_back(result);
    }
  }
}

Tensor Network::source_of(const Tensor& x) const {
  const Tensor* source = &x;
  while (source != nullptr && !marked_.contains(*source)) {
    const Node& node = node_of(*source);
    source = is_named(node, {"relu"}) ? node.inputs.data() : moved_input(node);
  }
  return source != nullptr ? *source : Tensor();
}

const Node* Network::only_user(const Tensor& x) const {
  return uses_.at(x) == 1 && users_.contains(x) ? users_.at(x).get() : nullptr;
}

std::optional<Layer> Network::layer_at(const Node& node) const {
  const bool is_transposed = node.primitive == &spatial::kConvInputGradient;
  if (node.op != Op::contract && node.primitive != &spatial::kConv && !is_transposed)
    return std::nullopt;
  Layer layer{.product = &node,
              .weight_input = node.op == Op::contract && is_fixed(node.inputs[0]) ? 0 : 1};
  if (!is_fixed(layer.weights()) || layer.weights().size() == 0) return std::nullopt;
  if (node.op != Op::contract) {
    const int axis = is_transposed ? 1 : 0;
    if (layer.weights().shape(axis) == node.types[0].shape[1])
      layer.weight_axis = axis, layer.result_axis = 1;
    return layer;
  }
  Labels labels = labels_of(node);
  if (layer.weight_input == 0) std::swap(labels.a, labels.b);
  std::vector<int> own = labels.b;
  std::erase_if(own, [&](int label) { return contains(labels.a, label); });
  if (own.size() == 1) {
    layer.weight_axis = positions_in(labels.b, own)[0];
    layer.result_axis = positions_in(labels.result, own)[0];
  }
  return layer;
}

// Gives the last result that the layer then stands for.
Tensor Network::fold_steps(Layer& layer) const {
  Tensor folded = results_.at(layer.product);
  int axis = layer.result_axis;
  for (Tensor x = folded; axis >= 0 && only_user(x) != nullptr;) {
    const Node& user = *only_user(x);
    const int input = user.inputs[0].is(x) ? 0 : 1;
    if (rearranges(user) && input == 0) {
      axis = quantization::axis_in_view(user, axis);
      x = results_.at(&user);
      continue;
    }
    if (!is_named(user, {"add", "subtract", "multiply"}) &&
        !(is_named(user, {"divide"}) && input == 0))
      break;
    const Tensor numbers = channel_numbers(user.inputs[1 - input], axis);
    if (!numbers.defined() || !is_fixed(numbers)) break;
    layer.steps.push_back({&user, input, numbers});
    folded = x = results_.at(&user);
  }
  return folded;
}

// Clipping comes first, since that leaves a finer scale. A user's own rounding takes its place.
void Network::mark_result(Tensor x) {
  for (const Node* user = only_user(x); user != nullptr; user = only_user(x)) {
    if (user->primitive == &quantization::kFakeQuantize && user->inputs[0].is(x)) return;
    if (!clips(*user) && !(rearranges(*user) && user->inputs[0].is(x))) break;
    x = results_.at(user);
  }
  marked_.insert(x);
}

void Network::mark_operand(Tensor x) {
  if (source_of(x).defined()) return;
  while (const Tensor* input = moved_input(node_of(x))) x = *input;
  marked_.insert(x);
}

}  // namespace croton::quantizer
