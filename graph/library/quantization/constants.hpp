#pragma once

// Scales and zero points as numbers, where the graph has them as constants.

#include "ir/build.hpp"

namespace croton::quantization {

/// The elements of a constant that has at most one long axis, or of a product of such scales, which
/// is then exact. Equal elements come as one. Empty if the tensor is anything else.
std::vector<double> numbers_in(const Tensor& x);
/// A scalar if there is one number, else a vector.
Tensor constant_of(const std::vector<double>& numbers, DType dtype);

}  // namespace croton::quantization
