#pragma once

#include "ir/primitive.hpp"

namespace croton::compiler {

/// Throws, naming the output's line, unless the elements at `compiled` are `expected`, to rounding.
void require_agreement(const Tensor& output, const Array& expected, void* compiled);

}  // namespace croton::compiler
