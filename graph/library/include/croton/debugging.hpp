#pragma once

#include "croton/tensor.hpp"

namespace croton {

// Each gives `x` back, and acts in every function that uses the result or a derivative through it.

/// Writes the label, the type and the first values of `x` to the standard error. Without a label,
/// it writes the line of this call.
Tensor debug_print(const Operand& x, const std::string& label = "");

/// Throws Error with `message` at run time, unless every element of `condition` is true.
Tensor assert_that(const Operand& x, const Operand& condition,
                   const std::string& message = "the condition is false");

}  // namespace croton
