#pragma once

#include "plan/plan.hpp"

namespace croton::codegen {

/// The elements of a library's result that are searched for trouble.
struct Sample {
  passes::BufferId buffer;
  /// An extent and a stride each.
  std::vector<std::pair<Size, Size>> loops;
  Size first;
};

}  // namespace croton::codegen
