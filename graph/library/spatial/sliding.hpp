#pragma once

// The geometry that convolution and pooling share.

#include "croton/convolution.hpp"
#include "functions/arguments.hpp"

namespace croton::spatial {

/// `count` windows of `length` taps along an axis of `size` elements, which is padded first.
struct Slide {
  Size size;
  Size before;
  Size after;
  Size count;
  Size length;
  std::int64_t stride = 1;
  std::int64_t dilation = 1;

  void list(auto& each) { each(size, before, after, count, length, stride, dilation); }

  /// From a window's first tap to its last.
  Size span() const { return (length - 1) * dilation + 1; }
};

/// One for each of a tensor's last axes.
using Slides = std::vector<Slide>;

/// One field of each.
Shape each(const Slides& slides, Size Slide::* field);

/// For the verifier: whether there are 1 to 3, with steps above 0.
bool are_valid(const Slides& slides);

struct MaxPooling {
  Slides slides;
  void list(auto& each) { each(slides); }
};

struct MeanPooling {
  Slides slides;
  bool counts_padding = false;
  void list(auto& each) { each(slides, counts_padding); }
};

/// Either kind, as the second.
MeanPooling pooling_of(const ir::Node& pool);

/// Each window's sum, as `dtype`.
Tensor window_sums(const Tensor& x, const Slides& slides, DType dtype);
/// How many taps of each window count towards its mean.
Tensor window_counts(const Slides& slides, bool count_padding);

/// One value per axis. Refuses any other number of them, and values below `least`.
std::vector<std::int64_t> expand(const PerAxis& option, int rank, const char* name,
                                 std::int64_t least);

/// Slides with only their lengths, strides and dilations, and with any padding that is a number.
Slides make_slides(const Shape& lengths, const PerAxis& stride, const Padding& padding,
                   const PerAxis& dilation);

/// `x`, after the requirement that the windows fit its last axes. Fills in the rest of `slides`.
Tensor fit_slides(const Tensor& x, Slides& slides, const Padding& padding, bool ceil_mode = false);

/// Where `x` lies within `padded(x)`.
ir::Region interior(const Shape& shape, const Slides& slides);
/// `fill` is a scalar of x's type, by default 0.
Tensor padded(const Tensor& x, const Slides& slides, const Tensor& fill = {});
/// A view of a padded tensor, with counts in place of its last axes and lengths after them.
Tensor windows(const Tensor& x, const Slides& slides);

/// The elements of a padded tensor that one tap of every window reads. Taps count row by row.
ir::Region tap_region(const Shape& shape, const Slides& slides, std::int64_t tap);

/// The number of spatial axes. Refuses any but 1 to 3.
int spatial_rank(const Tensor& x);

extern const ir::Primitive kConv, kConvInputGradient, kConvKernelGradient, kMaxPool, kAvgPool;

}  // namespace croton::spatial
