#pragma once

// How a kernel's loops run on a CPU: their order, which is vectorised, and which is split into
// tasks.

#include "c/nest.hpp"

namespace croton::codegen {

/// How a range is cut into tasks. It depends on shapes alone, so results do not depend on threads.
struct Split {
  Size chunk;
  Size tasks = 1;
  std::int64_t most_tasks = 1;
};

struct Schedule {
  int shared_loops = 0;
  /// One per stage.
  std::vector<Nest> nests;
  /// The position of the loop that is split, or -1.
  int split_loop = -1;
  /// If more than 1, so many leading loops are split as one, since any of them may prove short.
  int flattened = 0;
  Split split;
  /// Results so large that they would leave the caches before anyone read them.
  std::vector<passes::BufferId> streamed;
};

Schedule schedule_kernel(const passes::Plan& plan, const passes::Kernel& kernel, bool may_split);
/// `work` counts the simple operations per index of the range. Chunks are multiples of `unit`.
Split split_range(const Size& extent, const Size& work, std::int64_t unit, std::int64_t most_tasks);

}  // namespace croton::codegen
