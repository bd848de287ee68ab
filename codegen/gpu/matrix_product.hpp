#pragma once

#include <array>

#include "plan/plan.hpp"

namespace croton::codegen {

/// A product of plain operands as a batch of matrix products, each side of which may span several
/// axes.
struct MatrixProduct {
  struct Axis {
    Size extent;
    /// In the left operand, the right operand and the result.
    std::array<Size, 3> strides;
  };
  enum Group : std::uint8_t { batch, rows, columns, depth };

  /// Merges the axes that can be.
  MatrixProduct(const passes::Plan& plan, const passes::Step& step);

  Size extent(Group group) const;

  std::array<std::vector<Axis>, 4> groups;
  /// Of the left operand, the right operand and the result.
  std::array<passes::BufferId, 3> buffers{};
  std::array<Size, 3> bases;
};

/// Whether the step is a product in which zero beats NaN.
bool is_masked_product(const passes::Plan& plan, const passes::Step& step);

}  // namespace croton::codegen
