#pragma once

#include <atomic>
#include <map>
#include <mutex>
#include <shared_mutex>

#include "croton/array.hpp"
#include "host/fork_safe_mutex.hpp"

namespace croton::ir {

/// The storage of a shared value: one array on the host and one on each GPU that has used it. Their
/// addresses, type and shape never change, and elements move only when a stale array is asked for.
struct SharedState {
  /// The present elements, on `device`. Hold `mutex`.
  const Array& read(int device = kHostMemory) {
    return on_gpus_ || device >= 0 ? fetch(device) : value;
  }
  /// The same, for a caller that may change them. Hold `mutex` alone.
  const Array& modify(int device = kHostMemory) {
    ++changes;
    if (!on_gpus_ && device < 0) return value;
    fetch(device);
    return keep_only(device);
  }
  /// Replaces the elements, on the device that `elements` is on. Hold `mutex` alone.
  void assign(const Array& elements);

  /// On the host. Its elements may be stale, so get them through `read`.
  Array value;
  /// Grows whenever the elements may change.
  std::uint64_t changes = 0;
  /// The turn of the latest update that was written inside a graph, or 0.
  std::atomic<std::uint64_t> latest_turn = 0;
  /// Calls that only read hold it together. Take several in order of address.
  runtime::SharedMutex mutex;

 private:
  struct Copy {
    Array array;
    bool is_current = false;
  };

  const Array& fetch(int device);
  const Array& keep_only(int device);
  Copy& copy_on(int device);

  std::atomic<bool> on_gpus_ = false;
  /// Guards `copies_` among readers.
  std::mutex moving_;
  /// By device, the host included. Empty until a GPU is used.
  std::map<int, Copy> copies_;
};

}  // namespace croton::ir
