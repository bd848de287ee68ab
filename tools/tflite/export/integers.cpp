// Float operators between DEQUANTIZE and QUANTIZE as operators on bytes, where TFLite has a kernel
// for their scales. Any other stays in floats, which gives the same result.

#include <cmath>

#include "ir/node.hpp"
#include "tflite/export/fusing.hpp"

namespace croton::tflite {
namespace {

/// Those that take any scales, with how many of their first inputs are data.
const std::map<std::string_view, std::size_t> kRescaling{
    {"ADD", 2},        {"SUB", 2},          {"MUL", 2},          {"SQUARED_DIFFERENCE", 2},
    {"PRELU", 2},      {"BATCH_MATMUL", 2}, {"MEAN", 1},         {"SUM", 1},
    {"RELU", 1},       {"RELU6", 1},        {"RELU_N1_TO_1", 1}, {"LEAKY_RELU", 1},
    {"HARD_SWISH", 1},
};

class Lowering {
 public:
  Lowering(Editor& editor, int reals, const Slot& wanted)
      : editor_(editor),
        op_(*editor.producer(reals)),
        result_{wanted.dtype, editor.slot(reals).shape, wanted.scaling} {}

  int result() {
    const std::string name = op_.name;
    if (name == "AVERAGE_POOL_2D") return mean_pool();
    if (name == "CONCATENATION") return concatenation();
    if (LayerInputs::of(op_) != nullptr) return name != "CONV_3D" ? layer() : kAbsent;
    if (name == "SOFTMAX" || name == "LOGISTIC" || name == "TANH") return with_fixed_scale();
    if (name == "MAXIMUM" || name == "MINIMUM")
      return take_bytes(2) && has_results_scale(0) && has_results_scale(1) ? made() : kAbsent;
    if (!kRescaling.contains(name) || !take_bytes(kRescaling.at(name))) return kAbsent;
    if (result_.dtype != int8 && (name == "BATCH_MATMUL" || name == "SQUARED_DIFFERENCE"))
      return kAbsent;
    // The kernel has no room for a result that is much finer than its input.
    if (name == "HARD_SWISH" && input(0).scaling.scales[0] >= 128 * result_.scaling.scales[0])
      return kAbsent;
    return made();
  }

 private:
  Slot& input(std::size_t which) { return editor_.slot(op_.inputs[which]); }
  bool has_results_scale(std::size_t which) { return input(which).scaling == result_.scaling; }
  int made() { return editor_.add(op_, result_); }

  /// Makes an input the bytes that it was dequantised from.
  bool take(std::size_t which) {
    const Operator* source = editor_.producer(op_.inputs[which]);
    if (source == nullptr || source->name != "DEQUANTIZE") return false;
    op_.inputs[which] = source->inputs[0];
    return input(which).dtype == result_.dtype;
  }
  bool take_activation(std::size_t which) {
    return take(which) && input(which).scaling.scales.size() == 1;
  }
  bool take_bytes(std::size_t count) {
    return take_activation(0) && (count == 1 || take_activation(1));
  }

  int layer() {
    const LayerInputs& places = *LayerInputs::of(op_);
    return take_activation(places.data) && take(places.weights) ? with_integer_bias(places)
                                                                : kAbsent;
  }

  int with_integer_bias(const LayerInputs& places) {
    const Scaling weights = input(places.weights).scaling;
    const bool has_axis = weights.scales.size() > 1;
    const bool is_symmetric = std::ranges::count(weights.zeros, 0) == std::ssize(weights.zeros);
    if ((result_.dtype == int8 ? !is_symmetric : has_axis) ||
        (has_axis && weights.axis != places.output_axis) || !input(places.bias).data)
      return kAbsent;
    Scaling scaling{weights.scales, std::vector(weights.scales.size(), 0.0)};
    for (double& scale : scaling.scales)
      scale = static_cast<float>(scale * input(places.data).scaling.scales[0]);
    const Array bias = input(places.bias).data->astype(float64);
    std::size_t next = 0;
    for (double& value : bias.values<double>()) {
      value = std::round(value / scaling.scales[has_axis ? next++ : 0]);
      if (!(std::abs(value) <= INT32_MAX)) return kAbsent;
    }
    op_.inputs[places.bias] = editor_.add({int32, {bias.size()}, scaling, bias.astype(int32)});
    return made();
  }

  /// Its kernel keeps the scale, so a change of scale takes a convolution with equal weights.
  int mean_pool() {
    if (!take_bytes(1)) return kAbsent;
    if (has_results_scale(0)) return made();
    std::map<std::string, double>& numbers = op_.options.numbers;
    const Size channels = result_.shape[3];
    if (numbers["padding"] != static_cast<double>(PaddingRule::valid) || !channels.is_static())
      return kAbsent;
    const auto height = static_cast<std::int64_t>(numbers.extract("window_h").mapped());
    const auto width = static_cast<std::int64_t>(numbers.extract("window_w").mapped());
    const Array ones = Array::from(std::vector<std::int8_t>(height * width * channels.value(), 1),
                                   {1, height, width, channels.value()});
    const Scaling share{{1.0F / static_cast<float>(height * width)}, {0}};
    op_.inputs.push_back(editor_.add(
        {result_.dtype, {1, height, width, channels}, share, ones.astype(result_.dtype)}));
    op_.inputs.push_back(
        editor_.add({float32, {channels}, {}, Array::zeros(float32, {channels.value()})}));
    op_.name = "DEPTHWISE_CONV_2D";
    op_.options.table = "DepthwiseConv2D";
    numbers["depth_multiplier"] = numbers["dilation_h"] = numbers["dilation_w"] = 1;
    return with_integer_bias(*LayerInputs::of(op_));
  }

  /// Each part is brought to the result's scale first.
  int concatenation() {
    for (int& part : op_.inputs) {
      const Operator* source = editor_.producer(part);
      const bool is_bytes = source != nullptr && source->name == "DEQUANTIZE" &&
                            editor_.slot(source->inputs[0]).dtype == result_.dtype &&
                            editor_.slot(source->inputs[0]).scaling.scales.size() == 1;
      if (is_bytes) part = source->inputs[0];
      if (editor_.slot(part).scaling == result_.scaling) continue;
      const int lowered = in_integers(editor_, part, result_);
      part = lowered != kAbsent
                 ? lowered
                 : editor_.add({"QUANTIZE", {part}},
                               {result_.dtype, editor_.slot(part).shape, result_.scaling});
    }
    return made();
  }

  int with_fixed_scale() {
    const Scaling fixed = fixed_scaling(op_.name, result_.dtype);
    if (!take_bytes(1) || result_.scaling.scales[0] < 0.99 * fixed.scales[0]) return kAbsent;
    if (result_.scaling == fixed) return made();
    return editor_.add({"QUANTIZE", {editor_.add(op_, {result_.dtype, result_.shape, fixed})}},
                       result_);
  }

  Editor& editor_;
  /// A copy, so a refusal changes nothing.
  Operator op_;
  Slot result_;
};

}  // namespace

Scaling fixed_scaling(std::string_view op, DType bytes) {
  const double middle = bytes == int8 ? 0 : 128;
  return op == "TANH" ? Scaling{{1.0 / 128}, {middle}} : Scaling{{1.0 / 256}, {middle - 128}};
}

int in_integers(Editor& editor, int reals, const Slot& wanted) {
  const bool is_possible = editor.slot(reals).dtype == float32 && itemsize(wanted.dtype) == 1 &&
                           editor.producer(reals) != nullptr;
  return is_possible ? Lowering(editor, reals, wanted).result() : kAbsent;
}

}  // namespace croton::tflite
