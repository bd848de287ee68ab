#pragma once

#include <string_view>

#include "croton/axes.hpp"
#include "croton/tensor.hpp"

namespace croton {

/// Multiplies the matrices in the last two axes, and broadcasts the others. Takes vectors too.
Tensor matmul(const Operand& a, const Operand& b);
/// Sums over the last axis of `a` and the last but one of `b`, or its only one.
Tensor dot(const Operand& a, const Operand& b);
/// Sums over the last axis of each.
Tensor inner(const Operand& a, const Operand& b);
/// Sums over one axis, and broadcasts the others.
Tensor vecdot(const Operand& a, const Operand& b, LastAxis options = {});
/// Sums over the last `axes` axes of `a` and the first of `b`.
Tensor tensordot(const Operand& a, const Operand& b, int axes = 2);
/// Sums over pairs of axes.
Tensor tensordot(const Operand& a, const Operand& b, const std::vector<int>& a_axes,
                 const std::vector<int>& b_axes);

/// Flattens both first.
Tensor outer(const Operand& a, const Operand& b);
Tensor kron(const Operand& a, const Operand& b);
/// The axis has size 3.
Tensor cross(const Operand& a, const Operand& b, LastAxis options = {});

/// NumPy's einsum. Three or more operands are multiplied in pairs, in a greedy order.
Tensor einsum(std::string_view subscripts, const Tensors& operands, Site site = Site::here());

}  // namespace croton
