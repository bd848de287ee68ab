#include "gpu/pool.hpp"

#include <algorithm>
#include <bit>
#include <utility>

namespace croton::runtime::gpu {

std::size_t Pool::block_size(std::size_t bytes) {
  constexpr std::size_t kLargestExact = std::size_t{1} << 16U;
  const std::size_t step = bytes <= kLargestExact ? 16 : std::bit_floor(bytes) / 8;
  return std::max((bytes + step - 1) / step * step, step);
}

void* Pool::take(std::size_t size) {
  const std::scoped_lock lock(mutex_);
  const auto found = idle_.lower_bound({size, nullptr});
  if (found == idle_.end() || found->first != size) return nullptr;
  in_use_ += size;
  return idle_.extract(found).value().second;
}

void Pool::add(void* block, std::size_t size) {
  const std::scoped_lock lock(mutex_);
  blocks_[block] = {size};
  in_use_ += size;
}

void Pool::give_back(void* block) {
  const std::scoped_lock lock(mutex_);
  const Block& known = blocks_.at(block);
  if (known.lent) return returned_loans_.push_back(block);
  in_use_ -= known.size;
  idle_.emplace(known.size, block);
}

std::vector<void*> Pool::remove_idle() {
  const std::scoped_lock lock(mutex_);
  std::vector<void*> removed = std::exchange(returned_loans_, {});
  for (void* block : removed) in_use_ -= blocks_.at(block).size;
  for (const auto& [size, block] : std::exchange(idle_, {})) removed.push_back(block);
  for (void* block : removed) blocks_.erase(block);
  return removed;
}

std::size_t Pool::bytes_in_use() const {
  const std::scoped_lock lock(mutex_);
  return in_use_;
}

const void* Pool::start_of(const void* address) const {
  auto after = blocks_.upper_bound(address);
  if (after == blocks_.begin()) return nullptr;
  const auto& [start, block] = *--after;
  return std::less<>()(address, static_cast<const char*>(start) + block.size) ? start : nullptr;
}

void Pool::lend(const void* address) {
  const std::scoped_lock lock(mutex_);
  if (const void* start = start_of(address)) blocks_.at(start).lent = true;
}

bool Pool::is_private(const void* address) const {
  const std::scoped_lock lock(mutex_);
  const void* start = start_of(address);
  return start != nullptr && !blocks_.at(start).lent;
}

std::vector<void*> Pool::recall(std::size_t size) {
  const std::scoped_lock lock(mutex_);
  const auto fits = [&](void* block) { return blocks_.at(block).size == size; };
  if (std::ranges::none_of(returned_loans_, fits)) return {};
  for (void* block : returned_loans_) blocks_.at(block).lent = false;
  return std::exchange(returned_loans_, {});
}

}  // namespace croton::runtime::gpu
