#pragma once

#include "spatial/sliding.hpp"

namespace croton::spatial {

/// A convolution of an input [N, C, sizes] with a kernel [O, C / groups, lengths], which gives an
/// output [N, O, counts]. Any two of the three give the third, or its gradient, and all three
/// composites have these attributes, with the product as their `scalar`.
struct Convolution {
  Slides slides;
  std::int64_t groups = 1;
  const ir::ScalarOp* product = &ir::kMultiply;

  void list(auto& each) { each(slides, groups); }
  static Convolution of(const ir::Attributes& attributes);

  Tensor output(const Tensor& input, const Tensor& kernel) const;
  Tensor input_gradient(const Tensor& output, const Tensor& kernel) const;
  Tensor kernel_gradient(const Tensor& input, const Tensor& output) const;
};

}  // namespace croton::spatial
