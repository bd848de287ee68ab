#pragma once

#include <atomic>
#include <cstdint>

namespace croton::runtime {

/// How a caller follows generated code while it runs. Laid out exactly as its `ct_watch`. Any
/// member may be null unless the code has marks, and no function may throw.
struct Watch {
  /// Loops give up once this is set.
  const std::atomic<int>* stop = nullptr;
  /// Gets the number of a print node, and its tensor's shape and first values, on the host.
  void (*print)(const void* context, int node, const std::int64_t* shape,
                const void* values) = nullptr;
  /// Called as each kernel starts, in code that was written for a profile.
  void (*mark)(void* context, int kernel) = nullptr;
  void* context = nullptr;
  /// Asked before each long kernel. Unlike `stop`, it costs a short call nothing to have ready.
  int (*should_stop)() = nullptr;
  /// Runs the callback of that node, given the addresses and then the sizes of its inputs and
  /// results. Gives 0 unless that failed.
  int (*call)(void* context, int node, void* const* buffers, const std::int64_t* sizes) = nullptr;
};

/// Code reports the number of a node that failed, and its two values. After these it has an element
/// for each room, which it raises to the most that was needed.
inline constexpr int kFailureElements = 3;

}  // namespace croton::runtime
