#pragma once

#include <array>

#include "plan/plan.hpp"

namespace croton::codegen {

/// A contraction as the support code's matrix kernel takes it.
struct MatrixProduct {
  struct Axis {
    Size extent;
    /// In the left operand, the right operand and the result.
    std::array<Size, 3> strides;
  };
  enum Group : std::uint8_t { batch, rows, columns, depth };

  std::array<std::vector<Axis>, 4> groups;
  /// Whether the node's second input is the left operand.
  bool is_swapped = false;

  Size extent(Group group) const;
  Size scratch_bytes(DType dtype) const;
};

/// Merges the axes that can be, and picks the faster order of the operands.
MatrixProduct as_matrix_product(const passes::Step& step);

}  // namespace croton::codegen
