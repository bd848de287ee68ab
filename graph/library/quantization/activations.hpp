#pragma once

// Recognises activations, for which TFLite has kernels with roundings of their own.

#include <cmath>

#include "quantization/grid.hpp"

namespace croton::quantization {

/// The float that fills the tensor, if one does.
std::optional<double> filling_of(const Tensor& x);

/// Any tensor, as `x` within bounds.
struct Clipped {
  Tensor x;
  double low = -HUGE_VAL;
  double high = HUGE_VAL;

  static Clipped of(const Tensor& reals);
};

/// Any tensor, as `x * factor`.
struct Scaled {
  Tensor x;
  double factor = 1;

  static Scaled of(const Tensor& reals);
};

/// The operand and the negative slope, if the tensor is a leaky_relu.
std::optional<Scaled> as_leaky_relu(const Tensor& reals);
/// The operand, if the tensor is x * clip(x + 3, 0, 6) / 6, however that is scaled and bracketed.
Tensor hard_swish_operand(const Tensor& reals);
/// The operand, if the tensor is a short elementwise formula of one tensor.
Tensor sole_operand(const Tensor& reals);

/// What such a formula gives on `result`, for each byte of `source` from the lowest up.
Array table_of(const Tensor& reals, const Tensor& operand, const Grid& source, const Grid& result);

/// The steps of `result` that TFLite gives for a softmax of bytes, or an undefined tensor.
Tensor softmax_steps(const ir::Node& softmax, const Grid& result);

}  // namespace croton::quantization
