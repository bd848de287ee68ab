// Measures each activation's range on the samples, rebuilds the graph on those grids, and measures
// what that has lost.

#include <cmath>

#include "croton/elementwise.hpp"
#include "croton/operators.hpp"
#include "croton/quantizer.hpp"
#include "croton/reductions.hpp"
#include "function/callable.hpp"
#include "ir/provenance.hpp"
#include "primitives/core.hpp"
#include "quantizer/weights.hpp"
#include "spatial/sliding.hpp"

namespace croton {
namespace quantizer {
namespace {

using namespace ir;
using quantization::Grid;
using quantization::Rounding;
using Samples = std::vector<std::vector<Array>>;

Tensor over_all(const ScalarOp& op, const Tensor& x) { return reduce(op, x, axis_range(x.ndim())); }

/// Calls `take(index, number)` for each scalar and each sample.
void measure(const Tensors& inputs, const Tensors& scalars, const Samples& samples,
             const std::function<void(std::size_t, double)>& take) {
  Tensors items;
  for (const Tensor& scalar : scalars) items.push_back(reshape(cast(scalar, float64), {1}));
  // A sample may be a whole data set, so nothing but these numbers is kept.
  const Function f = function(inputs, {concatenate(items, 0)});
  for (const std::vector<Array>& sample : samples) {
    const Array numbers = f(sample)[0];
    for (std::size_t i = 0; i < scalars.size(); ++i) take(i, numbers.values<double>()[i]);
  }
}

/// The node that computes the elements which `x` rearranges.
const Node& maker_of(const Tensor& x) {
  const Node* node = &node_of(x);
  while (node->op == Op::after || node->op == Op::reshape || node->op == Op::permute)
    node = &node_of(node->inputs[0]);
  return *node;
}

std::string name_of_activation(const Tensor& x) {
  if (op_of(x) == Op::input) return x.name().empty() ? "an input" : x.name();
  return describe({maker_of(x).origin});
}

class Quantizer {
 public:
  Quantizer(const Definition& definition, const Int8Options& options)
      : definition_(definition),
        graph_{definition.inputs, definition.outputs},
        network_(graph_, options.integer_io),
        rounding_(options.rounding == "onnx" ? Rounding::onnx : Rounding::tflite) {
    if (network_.layers.empty()) {
      fail<Error>(
          "found no product or convolution of float32 with weights, outside loops and branches");
    }
    for (const Tensor& x : network_.activations) {
      numbers_[x] = report_.size();
      report_.push_back({name_of_activation(x)});
    }
  }

  void calibrate(const Samples& samples) {
    Tensors extremes;
    for (const Tensor& x : network_.activations)
      extremes.insert(extremes.end(), {-over_all(kMinimum, x), over_all(kMaximum, x)});
    // Zero is always on the grid, as padding needs.
    std::vector<double> reach(extremes.size());
    measure(graph_.inputs, extremes, samples, [&](std::size_t i, double number) {
      if (!(number < HUGE_VAL))
        fail<Error>("on the samples, {} is not always finite", report_[i / 2].name);
      reach[i] = std::max(reach[i], number);
    });
    for (std::size_t i = 0; i < report_.size(); ++i)
      choose_grid(network_.activations[i], -reach[2 * i], reach[2 * i + 1], report_[i]);
  }

  /// The outputs. `values` gets each activation, dequantised.
  Tensors rebuild(Tensors& values) const {
    const NodeMap<std::shared_ptr<LayerWeights>> weights = quantized_weights();
    values = network_.activations;
    NodeMap<int> folded;
    for (const Layer& layer : network_.layers) {
      for (const ChannelStep& step : layer.steps) folded[step.node] = step.input;
    }
    return rewrite(graph_,
                   [&](const NodePtr& node, const NodePtr& original) {
                     Tensors results = outputs_of(node);
                     if (node->op == Op::shared)
                       results[0] = constant_node(Shared(results[0]).get_value());
                     if (const int* input = folded.find(original.get()))
                       results[0] = node->inputs[*input];
                     if (const auto* own = weights.find(original.get()))
                       results[0] = (*own)->applied_to(node->inputs);
                     for (int i = 0; i < std::ssize(results); ++i) {
                       if (!numbers_.contains({*original, i})) continue;
                       const Grid grid = grid_of(output_of(original, i));
                       const bool is_faked = node->primitive == &quantization::kFakeQuantize &&
                                             is_one_byte_grid(*original);
                       results[i] = values[numbers_.at(output_of(original, i))] =
                           grid.dequantize(grid.quantize(is_faked ? node->inputs[0] : results[i]));
                     }
                     return results;
                   })
        .outputs;
  }

  void measure_errors(const Tensors& values, const Samples& samples) {
    Tensors squares;
    for (std::size_t i = 0; i < values.size(); ++i) {
      const Tensor& x = network_.activations[i];
      const Tensor rounded = grid_of(x).dequantize(grid_of(x).quantize(x));
      for (const Tensor& each : {x, values[i] - x, rounded - x})
        squares.push_back(over_all(kAdd, each * each));
    }
    std::vector<double> totals(squares.size());
    measure(graph_.inputs, squares, samples, [&](std::size_t i, double sum) { totals[i] += sum; });
    for (std::size_t i = 0; i < values.size(); ++i) {
      const double whole = totals[3 * i] > 0 ? totals[3 * i] : 1;
      report_[i].error = std::sqrt(totals[3 * i + 1] / whole);
      report_[i].own_error = std::sqrt(totals[3 * i + 2] / whole);
    }
  }

  Int8Function finish(Tensors outputs, bool integer_io, const FunctionOptions& options) const {
    Tensors inputs = graph_.inputs;
    std::vector<QuantizedLayer> taken;
    std::vector<QuantizedLayer> given;
    TensorPairs replacements;
    for (Tensor& input : inputs) {
      if (!integer_io || !numbers_.contains(input)) continue;
      const Tensor integers = placeholder({int8, input.shape()}, input.name());
      replacements.emplace_back(input, grid_of(input).dequantize(integers));
      taken.push_back(report_[numbers_.at(input)]);
      input = integers;
    }
    for (std::size_t i = 0; integer_io && i < outputs.size(); ++i) {
      if (outputs[i].dtype() != float32) continue;
      const Tensor source = network_.source_of(graph_.outputs[i]);
      outputs[i] = grid_of(source).quantize(outputs[i]);
      given.push_back(report_[numbers_.at(source)]);
    }
    outputs = without_round_trips(substitute(outputs, replacements));
    return {compiler::packed_function(inputs, outputs, definition_.packing,
                                      definition_.output_names, options),
            report_, taken, given};
  }

 private:
  static Tensors without_round_trips(const Tensors& outputs) {
    return rewrite({.outputs = outputs},
                   [](const NodePtr& node, const NodePtr&) -> Tensors {
                     if (node->primitive != &quantization::kQuantize) return {};
                     const auto x = quantization::Dequantized::of(node->inputs[0]);
                     return x && x->grid.equals(Grid::of(*node)) ? Tensors{x->integers} : Tensors();
                   })
        .outputs;
  }

  Grid grid_of(const Tensor& activation) const {
    const QuantizedLayer& entry = report_[numbers_.at(activation)];
    return Grid::of({entry.scale}, {static_cast<double>(entry.zero_point)}, int8, -1, rounding_);
  }

  /// Trained grids stay, and some operations have the ones that TFLite's kernels insist on.
  void choose_grid(const Tensor& x, double low, double high, QuantizedLayer& entry) const {
    const Node* node = &maker_of(x);
    const std::string_view name =
        node->op == Op::map ? node->attributes.scalar->name : node->primitive->name;
    const Tensor pooled =
        node->primitive == &spatial::kAvgPool ? network_.source_of(node->inputs[0]) : Tensor();
    if (pooled.defined()) {
      entry.scale = report_[numbers_.at(pooled)].scale;
      entry.zero_point = report_[numbers_.at(pooled)].zero_point;
    } else if (name == "softmax" || name == "sigmoid") {
      entry.scale = 1.0 / 256, entry.zero_point = -128;
    } else if (name == "tanh") {
      entry.scale = 1.0 / 128;
    } else if (name == "fake_quantize" && is_one_byte_grid(*node)) {
      const std::vector<Array> own = evaluated({node->inputs[1], cast(node->inputs[2], int64)});
      entry.scale = own[0].values<float>()[0];
      entry.zero_point =
          own[1].values<std::int64_t>()[0] - (node->inputs[2].dtype() == uint8 ? 128 : 0);
    } else if (high - low > 1e-30) {
      entry.scale = static_cast<float>((high - low) / 255);
      entry.zero_point = std::min<std::int64_t>(std::lround(-low / entry.scale) - 128, 127);
    }
  }

  static bool is_one_byte_grid(const Node& fake) {
    return Grid::of(fake).axis < 0 && itemsize(fake.inputs[2].dtype()) == 1 &&
           !has_any({.outputs = part(fake.inputs, 1)}, {Op::input});
  }

  NodeMap<std::shared_ptr<LayerWeights>> quantized_weights() const {
    Tensors needed;
    for (const Layer& layer : network_.layers)
      needed = joined(std::move(needed), LayerWeights::needs(layer));
    const std::vector<Array> values = evaluated(needed);
    NodeMap<std::shared_ptr<LayerWeights>> weights;
    std::span<const Array> rest = values;
    for (const Layer& layer : network_.layers) {
      const double scale = report_[numbers_.at(network_.source_of(layer.activation()))].scale;
      weights[layer.product] = std::make_shared<LayerWeights>(layer, rest, scale);
      rest = rest.subspan(LayerWeights::needs(layer).size());
    }
    return weights;
  }

  const Definition& definition_;
  Graph graph_;
  Network network_;
  Rounding rounding_;
  /// One entry per activation, and each activation's place there.
  std::vector<QuantizedLayer> report_;
  TensorMap<std::size_t> numbers_;
};

}  // namespace
}  // namespace quantizer

Int8Function to_int8(const Function& function, const std::vector<std::vector<Array>>& samples,
                     const Int8Options& options, Site site) {
  const ir::PublicCall call("to_int8", site);
  const compiler::Callable& callable = compiler::Access::callable(function);
  if (options.rounding != "onnx" && options.rounding != "tflite")
    ir::fail<Error>(R"(the rounding must be "onnx" or "tflite", not "{}")", options.rounding);
  if (samples.empty()) ir::fail<Error>("needs at least one sample");
  if (callable.program.updated + callable.program.replaced > 0) {
    ir::fail<Error>(
        "the function updates shared values or draws random numbers: give one that only predicts");
  }
  quantizer::Quantizer quantizer(callable.definition, options);
  quantizer.calibrate(samples);
  Tensors values;
  Tensors outputs = quantizer.rebuild(values);
  quantizer.measure_errors(values, samples);
  return quantizer.finish(std::move(outputs), options.integer_io, callable.options);
}

}  // namespace croton
