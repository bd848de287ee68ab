#pragma once

#include <atomic>
#include <map>
#include <mutex>
#include <shared_mutex>

#include "croton/array.hpp"
#include "host/fork_safe_mutex.hpp"
#include "values/panels.hpp"

namespace croton::ir {

/// The storage of a shared value: one array on the host and one on each GPU that has used it.
/// Elements move only when a stale array is asked for. While only matrix units read a weight, the
/// host holds it in their panels alone.
struct SharedState {
  /// The present elements, on `device`. Hold `mutex`.
  const Array& read(int device = kHostMemory) {
    return on_gpus_ || is_packed_ || device >= 0 ? fetch(device) : value;
  }
  /// The same, for a caller that may change them. Hold `mutex` alone.
  const Array& modify(int device = kHostMemory) {
    read(device);
    ++changes;
    return on_gpus_ ? keep_only(device) : value;
  }
  /// Replaces the elements, on the device that `elements` is on. Hold `mutex` alone.
  void assign(const Array& elements);
  /// For a value that can change its size. Its arrays are never written, so a call may go on
  /// reading an old one. This takes `mutex` itself, and keeps `elements`.
  void replace(const Array& elements);
  /// A copy on the host, which leaves a packed weight as it is. Hold `mutex`.
  Array copy();

  /// The present elements in this layout, shared among all who ask. Hold `mutex`.
  std::shared_ptr<const Array> in_panels(const runtime::Panels& layout);
  /// Frees the plain array, unless a call is using it or it has been needed back before. Says
  /// whether it did.
  bool hold_only(const runtime::Panels& layout);

  /// On the host. Its elements may be stale or absent, so get them through `read`.
  Array value;
  /// Grows whenever the elements may change.
  std::uint64_t changes = 0;
  /// The turn of the latest update that was written inside a graph, or 0.
  std::atomic<std::uint64_t> latest_turn = 0;
  /// Calls that only read hold it together. Take several in order of address.
  runtime::SharedMutex mutex;
  /// Held from reading a value to replacing it. Take several in order of address, before any
  /// `mutex`.
  runtime::SharedMutex replacing;

 private:
  struct Copy {
    Array array;
    bool is_current = false;
  };

  struct Packed {
    std::weak_ptr<const Array> array;
    std::uint64_t changes = 0;
  };

  Array unpacked() const;
  void hold_plain(Array plain);
  const Array& fetch(int device);
  const Array& keep_only(int device);
  Copy& copy_on(int device);

  std::atomic<bool> on_gpus_ = false;
  std::atomic<bool> is_packed_ = false;
  std::atomic<bool> was_unpacked_ = false;
  /// Guards what follows among readers.
  std::mutex moving_;
  /// By device, the host included. Empty until a GPU is used.
  std::map<int, Copy> copies_;
  std::map<runtime::Panels, Packed> panels_;
  /// The only elements, while `is_packed_`.
  std::shared_ptr<const Array> held_;
  runtime::Panels held_layout_;
};

}  // namespace croton::ir
