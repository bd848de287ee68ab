#pragma once

#include "croton/convolution.hpp"

namespace croton {

struct InterpolateOptions {
  /// Give either sizes or scales: one for each spatial axis, or one for all.
  Shape size;
  std::vector<double> scale_factor;
  /// "nearest", "nearest-exact" or "linear". "bilinear" and "trilinear" mean "linear".
  std::string mode = "nearest";
  /// For "linear": lines up the centres of the first and last elements, instead of their edges.
  bool align_corners = false;
};
/// Resizes the axes of [batch, channels, spatial...] after the first two.
Tensor interpolate(const Operand& x, const InterpolateOptions& options);

struct InterpOptions {
  /// The values beyond the ends. The defaults are the first and last of `fp`.
  std::optional<Operand> left;
  std::optional<Operand> right;
};
/// The piecewise linear function through the points (xp, fp), where xp ascends, at `x`.
Tensor interp(const Operand& x, const Operand& xp, const Operand& fp,
              const InterpOptions& options = {});

struct RoiAlignOptions {
  /// From the boxes' units to elements of the image.
  double spatial_scale = 1;
  /// Samples along each side of a bin. 0 or less means the bin's side, rounded up.
  std::int64_t sampling_ratio = -1;
  /// Puts the centres of elements at halves, and allows boxes smaller than one element.
  bool aligned = false;
};
/// Averages bilinear samples of x, [batch, channels, height, width], over a grid of bins in each
/// box. A row of `boxes` is (image, x1, y1, x2, y2). Gives [boxes, channels, output_size...].
Tensor roi_align(const Operand& x, const Operand& boxes, const PerAxis& output_size,
                 const RoiAlignOptions& options = {});

}  // namespace croton
