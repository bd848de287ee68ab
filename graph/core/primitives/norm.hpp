#pragma once

#include "ir/primitive.hpp"

namespace croton::ir {

struct Norm {
  /// Sorted. The result lacks them.
  std::vector<int> axes;
  /// Finite, and neither 0 nor 1.
  double order = 2;
  void list(auto& each) { each(axes, order); }
};

/// A composite that does not overflow on the way, and whose kink at 0 the rules know.
extern const Primitive kNorm;

}  // namespace croton::ir
