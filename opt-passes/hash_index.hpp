#pragma once

#include <cstdint>
#include <vector>

namespace croton::passes {

/// Finds the items of a list by their hash. It is one flat array, so that a lookup in a large graph
/// misses the cache once.
class HashIndex {
 public:
  /// The number of an earlier item for which `is_equal` holds. If there is none, it notes `next`.
  int find_or_add(std::size_t full_hash, int next, const auto& is_equal) {
    if (2 * count_ >= slots_.size()) grow();
    const auto hash = static_cast<std::uint32_t>((full_hash * 0x9e3779b97f4a7c15U) >> 32U);
    for (std::size_t at = hash;; ++at) {
      Slot& slot = slots_[at & (slots_.size() - 1)];
      if (slot.item < 0) {
        ++count_;
        slot = {hash, next};
        return next;
      }
      if (slot.hash == hash && is_equal(slot.item)) return slot.item;
    }
  }

 private:
  struct Slot {
    std::uint32_t hash = 0;
    int item = -1;
  };

  void grow() {
    std::vector<Slot> larger(slots_.empty() ? 64 : 2 * slots_.size());
    for (const Slot& slot : slots_) {
      std::size_t at = slot.hash;
      while (slot.item >= 0 && larger[at & (larger.size() - 1)].item >= 0) ++at;
      if (slot.item >= 0) larger[at & (larger.size() - 1)] = slot;
    }
    slots_ = std::move(larger);
  }

  /// Their number is a power of two.
  std::vector<Slot> slots_;
  std::size_t count_ = 0;
};

}  // namespace croton::passes
