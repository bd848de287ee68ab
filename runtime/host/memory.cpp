#include "host/memory.hpp"

#include <sys/mman.h>
#include <unistd.h>

#if __has_include(<sanitizer/asan_interface.h>)
#include <sanitizer/asan_interface.h>
#else
#define ASAN_POISON_MEMORY_REGION(start, size) ((void)(start), (void)(size))
#define ASAN_UNPOISON_MEMORY_REGION(start, size) ((void)(start), (void)(size))
#endif

#include <algorithm>
#include <array>
#include <bit>
#include <cstdint>
#include <cstdlib>
#include <string>

#include "croton/error.hpp"
#include "host/fork_safe_mutex.hpp"

namespace croton::runtime {
namespace {

constexpr std::size_t kAlignment = 64;
constexpr std::size_t kHeader = 64;  // Room before the data for shared_ptr's control block.
constexpr std::size_t kLarge = std::size_t{64} << 10;
constexpr std::size_t kHugePage = std::size_t{2} << 20;
constexpr std::size_t kMaxIdleBytes = std::size_t{1} << 30;
constexpr std::size_t kMaxIdleBlocks = 128;

// Large blocks start at one of 16 offsets, distinct both within a 4 KiB page and in page number,
// so that buffers streamed together fall in different cache sets.
constexpr std::size_t kOffsets = 16;
constexpr std::size_t kOffsetStep = 4096 + 4096 / kOffsets;

constexpr std::size_t round_up(std::size_t value, std::size_t step) {
  return (value + step - 1) / step * step;
}

struct Block {
  char* start = nullptr;
  std::size_t mapped = 0;  // 0 for a block from malloc.

  // Mappings begin on a multiple of this, and `start` lies less than that into them.
  static constexpr std::size_t kBoundary = std::size_t{128} << 10;
  char* base() const { return start - std::bit_cast<std::uintptr_t>(start) % kBoundary; }
  void unmap() const {
    ASAN_UNPOISON_MEMORY_REGION(base(), mapped);
    munmap(base(), mapped);
  }
};
static_assert(kOffsets * kOffsetStep < Block::kBoundary);

// Keeps freed mappings, and drops the longest idle beyond its bounds.
class Pool {
 public:
  Block take(std::size_t size) {
    const auto idle = std::find_if(std::reverse_iterator(idle_.begin() + count_), idle_.rend(),
                                   [&](const Block& block) { return block.mapped == size; });
    if (idle != idle_.rend()) return remove(idle.base() - 1);
    Block block = map(size);
    if (block.start == nullptr) {
      empty();
      block = map(size);
    }
    return block;
  }

  void give(Block block) {
    if (limit_ == 0) {
      const auto memory = static_cast<std::size_t>(sysconf(_SC_PHYS_PAGES)) * getpagesize();
      limit_ = std::min(kMaxIdleBytes, memory / 8);
    }
    if (block.mapped > limit_) return block.unmap();
    while (count_ == kMaxIdleBlocks || bytes_ + block.mapped > limit_)
      remove(idle_.begin()).unmap();
    ASAN_POISON_MEMORY_REGION(block.base(), block.mapped);
    idle_[count_++] = block;
    bytes_ += block.mapped;
  }

  void empty() {
    while (count_ > 0) remove(idle_.begin()).unmap();
  }

  std::size_t bytes() const { return bytes_; }

 private:
  Block remove(Block* position) {
    const Block block = *position;
    std::copy(position + 1, idle_.begin() + count_--, position);
    bytes_ -= block.mapped;
    return block;
  }

  Block map(std::size_t size) {
    const std::size_t boundary = size >= kHugePage ? kHugePage : Block::kBoundary;
    void* region =
        mmap(nullptr, size + boundary, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (region == MAP_FAILED) return {};
    const std::size_t skipped = -std::bit_cast<std::uintptr_t>(region) % boundary;
    char* base = static_cast<char*>(region) + skipped;
    if (skipped > 0) munmap(region, skipped);
    munmap(base + size, boundary - skipped);
    if (size >= kHugePage) madvise(base, size, MADV_HUGEPAGE);
    offset_ = (offset_ + 7) % kOffsets;  // Puts successive blocks about half a page apart.
    return {base + offset_ * kOffsetStep, size};
  }

  std::array<Block, kMaxIdleBlocks> idle_{};
  std::size_t count_ = 0;
  std::size_t bytes_ = 0;
  std::size_t limit_ = 0;
  std::size_t offset_ = 0;
};

constinit Pool pool;

Block acquire(std::size_t bytes) {
  if (bytes < kLarge) return {static_cast<char*>(std::malloc(kHeader + kAlignment + bytes))};
  if (bytes > PTRDIFF_MAX / 2) return {};
  // Four sizes to each doubling, so that nearly equal requests share blocks.
  const std::size_t needed = kOffsets * kOffsetStep + kHeader + bytes;
  const std::size_t step = std::max(kLarge, std::bit_floor(needed) / 4);
  const std::scoped_lock lock(fork_safe_mutex<Pool>());
  return pool.take(round_up(needed, step));
}

void release(Block block) {
  if (block.mapped == 0) return std::free(block.start);
  const std::scoped_lock lock(fork_safe_mutex<Pool>());
  pool.give(block);
}

// Has shared_ptr keep its control block in the block's header, which saves a second allocation.
template <class T>
struct InHeader {
  using value_type = T;

  explicit InHeader(Block block) : block(block) {}
  template <class U>
  explicit InHeader(const InHeader<U>& other) : block(other.block) {}

  T* allocate(std::size_t /*count*/) {
    static_assert(sizeof(T) <= kHeader);
    return reinterpret_cast<T*>(block.start);
  }
  void deallocate(T* /*header*/, std::size_t /*count*/) { release(block); }

  Block block;
};

}  // namespace

std::shared_ptr<void> allocate(std::size_t bytes) {
  const Block block = acquire(bytes);
  if (block.start == nullptr)
    throw MemoryError("cannot allocate " + std::to_string(bytes) + " bytes");
  char* data = block.start + kHeader + -std::bit_cast<std::uintptr_t>(block.start) % kAlignment;
  // ASan cannot tell by itself where the data ends.
  const char* end =
      block.mapped > 0 ? block.base() + block.mapped : block.start + kHeader + kAlignment + bytes;
  ASAN_UNPOISON_MEMORY_REGION(block.start, data + bytes - block.start);
  ASAN_POISON_MEMORY_REGION(data + bytes, end - (data + bytes));
  // A program that only links with an instrumented Croton frees through the plain malloc.
  const auto unpoison = [end](char* first) { ASAN_UNPOISON_MEMORY_REGION(first, end - first); };
  return {data, unpoison, InHeader<char>(block)};
}

bool has_room_for(std::size_t bytes) {
  const auto probe = [&] {
    void* region = mmap(nullptr, bytes, PROT_READ | PROT_WRITE,
                        MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    return region != MAP_FAILED && munmap(region, bytes) == 0;
  };
  if (probe()) return true;
  release_idle();
  return probe();
}

void release_idle() {
  const std::scoped_lock lock(fork_safe_mutex<Pool>());
  pool.empty();
}

std::size_t idle_bytes() {
  const std::scoped_lock lock(fork_safe_mutex<Pool>());
  return pool.bytes();
}

}  // namespace croton::runtime
