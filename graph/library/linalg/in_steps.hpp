#pragma once

// Small factorisations as arithmetic on rows and elements, for Routine::in_steps.

#include "ir/node.hpp"

namespace croton::linalg {

Tensors cholesky_in_steps(const ir::Node& node);
/// `a` has been transposed already, if it is to be.
Tensors substitution_in_steps(const Tensor& a, const Tensor& b, bool lower, bool unit_diagonal);

}  // namespace croton::linalg
