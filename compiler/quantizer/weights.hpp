#pragma once

#include "quantization/grid.hpp"
#include "quantizer/layers.hpp"

namespace croton::quantizer {

/// The present values of tensors that depend on no input.
std::vector<Array> evaluated(const Tensors& tensors);

/// A layer's weights as int8 and its bias as int32, with its steps folded in.
class LayerWeights {
 public:
  /// What must be evaluated for it.
  static Tensors needs(const Layer& layer);
  LayerWeights(const Layer& layer, std::span<const Array> values, double input_scale);

  /// The layer's product and bias, given the product's inputs with the activation dequantised.
  Tensor applied_to(Tensors inputs) const;

 private:
  const Layer& layer_;
  Tensor weights_;
  /// Undefined if it would be 0.
  Tensor bias_;
};

}  // namespace croton::quantizer
