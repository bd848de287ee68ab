#pragma once

// Data is laid out as [batch, channels, spatial...]. A window with one entry serves for every axis
// after the first two; one with more entries slides over that many last axes.

#include "croton/convolution.hpp"

namespace croton {

struct MaxPoolOptions {
  /// Empty means the window.
  PerAxis stride;
  Padding padding;
  PerAxis dilation = 1;
  /// Keeps a last, partial window, if it starts before the padding at the end.
  bool ceil_mode = false;
};
/// Keeps NaN. The gradient goes to the first maximum of each window.
Tensor max_pool(const Operand& x, const PerAxis& window, const MaxPoolOptions& options = {});

struct AvgPoolOptions {
  PerAxis stride;
  Padding padding;
  PerAxis dilation = 1;
  bool ceil_mode = false;
  /// Whether the divisor counts padding. It never counts what ceil_mode adds.
  bool count_include_pad = true;
};
Tensor avg_pool(const Operand& x, const PerAxis& window, const AvgPoolOptions& options = {});

/// Over all spatial axes, which stay with size 1.
Tensor global_max_pool(const Operand& x);
Tensor global_avg_pool(const Operand& x);

}  // namespace croton
