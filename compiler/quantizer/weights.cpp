#include "quantizer/weights.hpp"

#include <cmath>

#include "croton/function.hpp"
#include "ir/provenance.hpp"

namespace croton::quantizer {

using namespace ir;
using quantization::Grid;

namespace {

/// The weights are symmetric, as TFLite and most hardware want them.
constexpr double kLargestWeight = 127;
constexpr double kLargestBias = 1 << 29;

/// The fake quantisation that the weights were trained with, or null.
const Node* trained_rounding(const Layer& layer) {
  const Node* node = &node_of(layer.weights());
  while (is_view(node->op) || node->op == Op::after) node = &node_of(node->inputs[0]);
  return node->primitive == &quantization::kFakeQuantize ? node : nullptr;
}

/// Each channel's result is `factor` times the product, plus `offset`.
struct Affine {
  double factor = 1;
  double offset = 0;

  void apply(const ChannelStep& step, double number) {
    const std::string_view name = step.node->attributes.scalar->name;
    if (name == "subtract" && step.input == 1) factor = -factor, offset = -offset;
    if (name == "multiply") factor *= number, offset *= number;
    if (name == "divide") factor /= number, offset /= number;
    if (name == "add" || name == "subtract")
      offset += name == "subtract" && step.input == 0 ? -number : number;
  }
};

/// The float32 weights of each channel.
class Channels {
 public:
  Channels(const Array& weights, int axis)
      : values_(weights.values<float>()), count_(axis < 0 ? 1 : weights.shape()[axis]) {
    for (int inner = axis + 1; inner < weights.ndim(); ++inner) run_ *= weights.shape()[inner];
  }

  std::int64_t count() const { return count_; }
  /// Calls `visit(place, weight)`.
  void for_each(std::int64_t channel, const auto& visit) const {
    for (std::int64_t start = channel * run_; start < std::ssize(values_); start += count_ * run_) {
      for (std::int64_t i = start; i < start + run_; ++i) visit(i, values_[i]);
    }
  }

  /// The trained step if the weights lie on it, and else the finest that holds them all.
  double step_of(std::int64_t channel, double trained) const {
    double largest = 0;
    bool is_on_grid = trained > 0;
    for_each(channel, [&](std::int64_t, double weight) {
      largest = std::isnan(weight) ? weight : std::max(largest, std::abs(weight));
      const double steps = weight / trained;
      is_on_grid = is_on_grid && std::abs(std::remainder(steps, 1)) < 1e-3 &&
                   std::abs(steps) < kLargestWeight + 1.5 && steps < kLargestWeight + 0.5;
    });
    return is_on_grid ? trained : largest / kLargestWeight;
  }

 private:
  std::span<const float> values_;
  std::int64_t count_;
  std::int64_t run_ = 1;
};

double number_for(const Array& numbers, std::int64_t channel) {
  return numbers.values<float>()[numbers.size() == 1 ? 0 : channel % numbers.size()];
}

}  // namespace

std::vector<Array> evaluated(const Tensors& tensors) {
  return tensors.empty() ? std::vector<Array>() : function({}, tensors)(std::vector<Array>());
}

Tensors LayerWeights::needs(const Layer& layer) {
  const Node* trained = trained_rounding(layer);
  Tensors tensors{layer.weights(),
                  trained != nullptr ? trained->inputs[1] : zeros_of({float32, {}})};
  for (const ChannelStep& step : layer.steps) tensors.push_back(step.numbers);
  return tensors;
}

LayerWeights::LayerWeights(const Layer& layer, std::span<const Array> values, double input_scale)
    : layer_(layer) {
  const Channels channels(values[0], layer.weight_axis);
  const Array bytes = Array::empty(int8, {values[0].shape().begin(), values[0].shape().end()});
  std::vector<double> scales;
  std::vector<double> sum_scales;
  std::vector<double> bias;
  for (std::int64_t channel = 0; channel < channels.count(); ++channel) {
    Affine affine;
    for (std::size_t i = 0; i < layer.steps.size(); ++i)
      affine.apply(layer.steps[i], number_for(values[2 + i], channel));
    const double step =
        channels.step_of(channel, number_for(values[1], channel)) * std::abs(affine.factor);
    if (!std::isfinite(step) || !std::isfinite(affine.offset))
      fail<Error>("the weights of {} are not all finite", describe({layer.product->origin}));
    // Tiny weights take a coarser step, so that their bias still fits.
    const double least = std::max(std::abs(affine.offset) / kLargestBias, 1e-30) / input_scale;
    const double scale = scales.emplace_back(static_cast<float>(std::max({step, least, 1e-30})));
    channels.for_each(channel, [&](std::int64_t place, double weight) {
      static_cast<std::int8_t*>(bytes.data())[place] = static_cast<std::int8_t>(
          std::lround(std::min(weight * affine.factor / scale, kLargestWeight)));
    });
    bias.push_back(std::round(affine.offset / sum_scales.emplace_back(scale * input_scale)));
  }
  weights_ = Grid::of(scales, {0}, int8, layer.weight_axis).dequantize(constant_node(bytes));
  if (std::ranges::count(bias, 0) < std::ssize(bias))
    bias_ = Grid::of(sum_scales, {0}, int32, 0)
                .dequantize(constant_node(Array::from(bias).astype(int32)));
}

Tensor LayerWeights::applied_to(Tensors inputs) const {
  const Node& product = *layer_.product;
  inputs[layer_.weight_input] = weights_;
  Tensor result =
      output_of(new_node(*product.primitive, inputs, product.attributes, product.types));
  return bias_.defined()
             ? map(kAdd, {result, broadcast(bias_, result.shape(), {layer_.result_axis})})
             : result;
}

}  // namespace croton::quantizer
