#pragma once

#include <array>

#include "plan/plan.hpp"

namespace croton::codegen {

/// A contraction as a batch of matrix products, each side of which may span several axes.
struct MatrixProduct {
  struct Axis {
    Size extent;
    /// In the left operand, the right operand and the result.
    std::array<Size, 3> strides;
  };
  enum Group : std::uint8_t { batch, rows, columns, depth };

  /// Merges the axes that can be.
  explicit MatrixProduct(const passes::Step& step);

  Size extent(Group group) const;
  /// The same product, as that of the transposed operands in the other order.
  MatrixProduct swapped() const;

  std::array<std::vector<Axis>, 4> groups;
  /// Whether the node's second input is the left operand.
  bool is_swapped = false;
};

}  // namespace croton::codegen
