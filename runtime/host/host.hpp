#pragma once

#include <cstdint>

namespace croton::runtime {

/// One piece of a parallel loop. `worker` is below Host::workers, and no two tasks of one loop run
/// with the same value at once, so it may select scratch memory. A task must not throw.
using Task = void (*)(void* job, std::int64_t task, int worker);

/// The services that generated code may use. Laid out exactly as its `ct_host`.
struct Host {
  /// Runs tasks 0 to `tasks - 1`, each once, and returns when all have finished.
  void (*parallel_for)(void* context, Task task, void* job, std::int64_t tasks);
  void* context;
  int workers;
  /// As in collectives/collectives.hpp.
  void (*all_reduce)(void* to, const void* from, std::int64_t count, int dtype, int combine,
                     int number);
};

/// The services of the process-wide thread pool. CROTON_THREADS is read once, and a bad value
/// throws Error.
const Host& host();

}  // namespace croton::runtime
