#pragma once

#include <cstddef>
#include <map>
#include <mutex>
#include <set>
#include <vector>

namespace croton::runtime::gpu {

/// The books of a device's memory: which blocks are in use, and which wait to be used again. It
/// never calls the driver, so giving a block back never waits. A block is ready at once for more
/// work on the device's one stream, unless another library has seen it.
class Pool {
 public:
  /// The size of the block that holds `bytes`, at most an eighth more.
  static std::size_t block_size(std::size_t bytes);

  /// An idle block of this size, or null. The lowest, so that repeated calls repeat addresses.
  void* take(std::size_t size);
  /// Notes a block that is new, and in use.
  void add(void* block, std::size_t size);
  void give_back(void* block);
  /// Forgets the idle blocks, which the caller must free.
  std::vector<void*> remove_idle();
  std::size_t bytes_in_use() const;

  /// Notes that other streams may use the block around `address`, even after it is given back.
  void lend(const void* address);
  /// Whether `address` is in a block that was never lent.
  bool is_private(const void* address) const;
  /// If lent blocks of this size have come back, those and all others that have. Once the whole
  /// device has been waited for, they may be given back again.
  std::vector<void*> recall(std::size_t size);

 private:
  struct Block {
    std::size_t size = 0;
    bool lent = false;
  };
  using Blocks = std::map<const void*, Block>;

  /// The start of the block around `address`, or null.
  const void* start_of(const void* address) const;

  mutable std::mutex mutex_;
  Blocks blocks_;
  std::set<std::pair<std::size_t, void*>> idle_;
  std::vector<void*> returned_loans_;
  std::size_t in_use_ = 0;
};

}  // namespace croton::runtime::gpu
