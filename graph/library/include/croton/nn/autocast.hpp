#pragma once

#include "croton/tensor.hpp"

namespace croton::nn {

/// `outputs`, built again so that every float32 product and convolution takes and gives float16 or
/// bfloat16, as do their derivatives. Weights and all other arithmetic stay float32.
Tensors autocast(const Tensors& outputs, DType dtype, Site site = Site::here());
Tensor autocast(const Operand& output, DType dtype);

}  // namespace croton::nn
