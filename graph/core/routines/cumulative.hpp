#pragma once

// Running totals, which the core needs for the derivative of a product. Each of these routines
// works down the columns of matrices.

#include "routines/routine.hpp"

namespace croton::routines {

/// In the order of accumulate.inc.
enum class Total : std::uint8_t { sum, product, maximum, minimum };
const ir::ScalarOp& operation_of(Total total);

struct Summing {
  bool upward = false;
  void list(auto& each) { each(upward); }
};

struct Accumulating {
  Total total = Total::sum;
  void list(auto& each) { each(total); }
};

struct Recurrence {
  bool upward = false;
  /// Whether a zero beats infinity and NaN in its products.
  bool masked = false;
  void list(auto& each) { each(upward, masked); }
};

extern const ir::Primitive kCumsum, kAccumulate, kRecurrence;

Tensor running_total(Total total, const Tensor& values, int axis);

}  // namespace croton::routines
