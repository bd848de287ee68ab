#pragma once

// How one thread runs a kernel's loops: their order, which is vectorised, and which is cut into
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
  /// Whether the kernel may run as several tasks.
  bool may_split = false;
  /// Whether costly functions of a block's scalars are computed together, as vectors.
  bool batches_maths = false;
  /// Whether a light loop takes turns among several sums, so as not to wait for each addition.
  bool rotates_sums = false;
  /// Whether its vectorised loops do so little that they take several whole vectors in a turn.
  bool is_unrolled = false;
};

/// Plain loops, in one task.
Schedule serial_schedule(const passes::Plan& plan, const passes::Kernel& kernel);

}  // namespace croton::codegen
