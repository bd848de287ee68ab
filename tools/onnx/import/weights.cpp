#include "import/weights.hpp"

#include "ir/build.hpp"
#include "ir/shared_state.hpp"
#include "scalar/scalar_op.hpp"

namespace croton::onnx {
namespace {

/// Inputs `first` to `last` of an operator.
struct Place {
  std::string_view op;
  int first = 0;
  int last = INT32_MAX;
};

/// These pass a value on, and leave the choice to the node that uses it.
constexpr Place kPassing[] = {{"Cast"},    {"CastLike"}, {"Expand"},    {"Flatten"},  {"Identity"},
                              {"Reshape"}, {"Squeeze"},  {"Transpose"}, {"Unsqueeze"}};

/// Where even a single number is a weight.
constexpr Place kWeights[] = {{"BatchNormalization", 1, 2},
                              {"Conv"},
                              {"ConvTranspose"},
                              {"DeformConv"},
                              {"Einsum"},
                              {"GRU", 1, 3},
                              {"Gemm"},
                              {"GroupNormalization"},
                              {"InstanceNormalization"},
                              {"LSTM", 1, 3},
                              {"LayerNormalization"},
                              {"MatMul"},
                              {"PRelu"},
                              {"RMSNormalization"},
                              {"RNN", 1, 3}};

/// Statistics, tables and the scales of quantisation, which are no weights at any size. The
/// floats of every QLinear operator are among them.
constexpr Place kSettings[] = {{"BatchNormalization", 3, 4},
                               {"DequantizeLinear"},
                               {"DynamicQuantizeLSTM", 8},
                               {"DynamicQuantizeMatMul", 2, 2},
                               {"GatherBlockQuantized"},
                               {"MatMulIntegerToFloat", 2, 3},
                               {"MatMulNBits", 1, 3},
                               {"NegativeLogLikelihoodLoss", 2},
                               {"OneHot"},
                               {"QAttention", 3, 4},
                               {"QEmbedLayerNormalization"},
                               {"QGemm"},
                               {"QuantizeLinear", 1},
                               {"Resize", 1},
                               {"RotaryEmbedding", 1},
                               {"SoftmaxCrossEntropyLoss", 2}};

constexpr Place kMasks[] = {{"Add"}, {"Attention", 3, 3}, {"Where"}};
/// BERT's mask has the mildest stand-in for minus infinity: -10000, which is this in bfloat16.
constexpr float kMaskedScore = -9984;

bool is_among(std::span<const Place> places, std::string_view op, int input) {
  return std::ranges::any_of(places, [&](const Place& place) {
    return place.op == op && place.first <= input && input <= place.last;
  });
}

/// What `x` only rearranges or converts.
Tensor source_of(Tensor x) {
  while (true) {
    const ir::Node& node = ir::node_of(x);
    const bool passes = node.op == ir::Op::reshape || node.op == ir::Op::permute ||
                        node.op == ir::Op::broadcast || node.op == ir::Op::after ||
                        (node.op == ir::Op::map && node.attributes.scalar == &ir::kCast);
    if (!passes) return x;
    x = node.inputs[0];
  }
}

bool is_initializer(const Tensor& x) { return ir::op_of(source_of(x)) == ir::Op::shared; }

/// Whether it is a product or a convolution with weights, so that what is added to it is a bias.
bool awaits_bias(const Value& value) {
  if (!value.tensor.defined()) return false;
  const Tensor source = source_of(value.tensor);
  const ir::Node& node = ir::node_of(source);
  return (node.op == ir::Op::contract || std::string_view(node.primitive->name) == "conv") &&
         std::ranges::any_of(node.inputs, is_initializer);
}

const Array& elements_of(const Tensor& initializer) {
  return ir::state_of(ir::node_of(initializer)).value;
}

}  // namespace

Values Weights::settled(std::string_view op, Values inputs) {
  if (keeps_all_ || is_among(kPassing, op, 0)) return inputs;
  for (int input = 0; input < std::ssize(inputs); ++input) {
    Tensor& x = inputs[input].tensor;
    if (!x.defined() || !is_initializer(x)) continue;
    const Tensor initializer = source_of(x);
    if (is_weight(initializer, op, input, inputs)) continue;
    Tensor& constant = constants_[initializer];
    if (!constant.defined()) constant = ir::constant_node(elements_of(initializer).copy());
    x = ir::substitute({x}, {{initializer, constant}}, ir::node_of(initializer).serial)[0];
  }
  return inputs;
}

bool Weights::is_weight(const Tensor& initializer, std::string_view op, int input,
                        const Values& inputs) {
  const std::string& name = initializer.name();
  if (kept_.contains(name)) return true;
  if (op.starts_with("QLinear") || is_among(kSettings, op, input) ||
      (is_among(kMasks, op, input) && is_mask(initializer)))
    return false;
  if (elements_of(initializer).size() != 1 || is_among(kWeights, op, input)) return true;
  const std::string last_word = name.substr(name.rfind('.') + 1);
  return last_word == "weight" || last_word == "bias" ||
         (op == "Add" && std::ranges::any_of(inputs, awaits_bias));
}

bool Weights::is_mask(const Tensor& initializer) {
  if (!masks_.contains(initializer)) {
    const Array elements = elements_of(initializer).astype(float32);
    // A large offset has no zeros, and is still a bias.
    const auto scores = elements.values<float>();
    masks_[initializer] =
        std::ranges::count(scores, 0) > 0 &&
        std::ranges::any_of(scores, [](float score) { return score <= kMaskedScore; });
  }
  return masks_.at(initializer);
}

}  // namespace croton::onnx
