#include "tflite/export/fusing.hpp"

#include "ir/node.hpp"

namespace croton::tflite {
namespace {

constexpr LayerInputs kLayers[] = {
    {"CONV_2D"},
    {"FULLY_CONNECTED"},
    {.op = "DEPTHWISE_CONV_2D", .output_axis = 3},
    {.op = "CONV_3D", .output_axis = 4},
    {.op = "TRANSPOSE_CONV", .data = 2, .bias = 3},
};

std::vector<double> numbers_of(const Slot& slot) {
  const Array wide = slot.data->astype(float64);
  return {wide.values<double>().begin(), wide.values<double>().end()};
}

bool has_activation(const Operator& op) { return op.options.numbers.contains("activation"); }

/// The slot below a reshape, or below the crop of a transposed convolution. Neither changes what an
/// elementwise operator after it does to a channel.
int before_trimming(Editor& editor, int slot) {
  const Operator* trim = editor.sole_producer(slot);
  if (trim == nullptr || (trim->name != "RESHAPE" && trim->name != "STRIDED_SLICE")) return slot;
  const Operator* source = editor.sole_producer(trim->inputs[0]);
  if (source == nullptr) return slot;
  if (trim->name == "RESHAPE") return trim->inputs[0];
  constexpr int kChannels = 1 << 3;
  const bool crops = source->name == "TRANSPOSE_CONV" &&
                     (static_cast<int>(trim->options.numbers.at("end_mask")) & kChannels) != 0;
  return crops ? trim->inputs[0] : slot;
}

/// One number for each channel, if that is how the constant spreads over `shape`.
std::vector<double> per_channel(const Slot& constant, const Shape& shape, const Size& channels) {
  if (!constant.data || constant.dtype != float32 || !channels.is_static()) return {};
  if (constant.data->size() == 1) return std::vector(channels.value(), numbers_of(constant)[0]);
  Shape own = constant.shape;
  while (!own.empty() && own[0] == 1) own.erase(own.begin());
  const bool is_last =
      own.size() <= shape.size() && own == ir::part(shape, shape.size() - own.size());
  return is_last && channels == constant.data->size() ? numbers_of(constant)
                                                      : std::vector<double>();
}

/// Takes a sum or a product with a constant into a layer's bias and weights, as for a batch norm.
bool fold_constant(Editor& editor, Operator& layer, const std::string& op,
                   std::vector<double> numbers) {
  const LayerInputs& places = *LayerInputs::of(layer);
  const bool scales = op == "MUL" || op == "DIV";
  Slot weights = editor.slot(layer.inputs[places.weights]);
  for (double& number : numbers) number = op == "SUB" ? -number : op == "DIV" ? 1 / number : number;
  if (scales &&
      (!weights.data || !std::ranges::all_of(numbers, [](double x) { return std::isfinite(x); })))
    return false;
  std::vector<double> bias = numbers_of(editor.slot(layer.inputs[places.bias]));
  for (std::size_t i = 0; i < bias.size(); ++i)
    bias[i] = scales ? bias[i] * numbers[i] : bias[i] + numbers[i];
  layer.inputs[places.bias] = editor.add({float32, {bias.size()}, {}, Array::from(bias)});
  if (!scales) return true;
  weights.data = weights.data->astype(float32);
  const std::size_t run = ir::product(ir::part(weights.shape, places.output_axis + 1)).value();
  std::size_t next = 0;
  for (float& weight : weights.data->values<float>())
    weight = static_cast<float>(weight * numbers[next++ / run % numbers.size()]);
  layer.inputs[places.weights] = editor.add(std::move(weights));
  return true;
}

bool fold_activation(Operator& first, const std::string& op) {
  const std::vector<std::string_view> others{"ADD",        "SUB", "MUL", "DIV", "AVERAGE_POOL_2D",
                                             "MAX_POOL_2D"};
  const Activation activation = op == "RELU"           ? Activation::relu
                                : op == "RELU6"        ? Activation::relu6
                                : op == "RELU_N1_TO_1" ? Activation::relu_n1_to_1
                                                       : Activation::none;
  if (activation == Activation::none ||
      (LayerInputs::of(first) == nullptr && !ir::contains(others, first.name)))
    return false;
  first.options.numbers["activation"] = static_cast<double>(activation);
  return true;
}

bool fold_count(Editor& editor, Operator& sum, const Slot& divisor) {
  Size count = 1;
  for (const double axis : numbers_of(editor.slot(sum.inputs[1])))
    count = count * editor.slot(sum.inputs[0]).shape[static_cast<int>(axis)];
  if (!divisor.data || !count.is_static() ||
      numbers_of(divisor) != std::vector{static_cast<double>(count.value())})
    return false;
  sum.name = "MEAN";
  return true;
}

/// Whether what gives `source` now also does the work of `op`, whose input `which` comes from it.
bool fold(Editor& editor, const Operator& op, std::size_t which, int source) {
  Operator* first = editor.sole_producer(source);
  if (first == nullptr || has_activation(*first) || !is_floating(editor.slot(source).dtype))
    return false;
  if (op.inputs.size() == 1) return fold_activation(*first, op.name);
  const bool commutes = op.name == "ADD" || op.name == "MUL";
  if ((!commutes && op.name != "SUB" && op.name != "DIV") || (which == 1 && !commutes))
    return false;
  const Slot other = editor.slot(op.inputs[1 - which]);
  const Shape shape = editor.slot(op.inputs[which]).shape;
  if (shape != editor.slot(op.outputs[0]).shape) return false;
  if (first->name == "SUM" && op.name == "DIV") return fold_count(editor, *first, other);
  if (LayerInputs::of(*first) == nullptr) return false;
  const std::vector<double> numbers = per_channel(other, shape, editor.slot(source).shape.back());
  return !numbers.empty() && fold_constant(editor, *first, op.name, numbers);
}

void merge_into_producer(Editor& editor, std::size_t place) {
  // A copy, since the list of operators may grow.
  const Operator op = editor.graph().operators[place];
  for (std::size_t which = 0; which < std::min<std::size_t>(op.inputs.size(), 2); ++which) {
    const int input = op.inputs[which];
    if (op.name.empty() || input == kAbsent) return;
    const int source = before_trimming(editor, input);
    if (op.name == "QUANTIZE") {
      const Slot wanted = editor.slot(op.outputs[0]);
      const int integers = in_integers(editor, source, wanted);
      if (integers == kAbsent) return;
      if (source != input) editor.producer(input)->inputs[0] = integers;
      return editor.redirect(source != input ? input : integers, op.outputs[0]);
    }
    if (fold(editor, op, which, source)) return editor.redirect(input, op.outputs[0]);
  }
}

}  // namespace

const LayerInputs* LayerInputs::of(const Operator& op) {
  const LayerInputs* found = std::ranges::find(kLayers, op.name, &LayerInputs::op);
  return found != std::end(kLayers) ? found : nullptr;
}

Subgraph fused(const Subgraph& graph) {
  Editor editor(pruned(graph));
  const std::size_t count = editor.graph().operators.size();
  for (std::size_t i = 0; i < count; ++i) merge_into_producer(editor, i);
  return pruned(editor.graph());
}

}  // namespace croton::tflite
