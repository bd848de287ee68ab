#include "host/memory.hpp"

#include <doctest/doctest.h>

#include <algorithm>
#include <atomic>
#include <cstring>
#include <random>
#include <set>
#include <thread>
#include <vector>

#include "croton/error.hpp"
#include "runtime/process.hpp"

using namespace croton::runtime;
using namespace croton::testing;

namespace {

constexpr std::size_t kMiB = std::size_t{1} << 20;

std::uintptr_t address_of(const std::shared_ptr<void>& block) {
  return reinterpret_cast<std::uintptr_t>(block.get());
}

// Whether blocks of random sizes are aligned and keep what was written to them.
bool churn(unsigned seed) {
  std::mt19937 random(seed);
  std::vector<std::pair<std::shared_ptr<void>, std::size_t>> held(8);
  for (int step = 0; step < 200; ++step) {
    const auto slot = static_cast<char>(random() % held.size());
    auto& [block, size] = held[slot];
    if (size > 0 && std::memcmp(block.get(), std::string(size, slot).data(), size) != 0)
      return false;
    size = random() % (std::size_t{1} << random() % 23);
    block = allocate(size);
    if (!block || address_of(block) % 64 != 0) return false;
    std::memset(block.get(), slot, size);
  }
  return true;
}

}  // namespace

TEST_CASE("blocks are aligned and distinct across threads and forks") {
  std::atomic<int> sound = 0;
  std::vector<std::thread> threads;
  for (const unsigned seed : {1, 2, 3}) threads.emplace_back([&, seed] { sound += churn(seed); });
  for (const unsigned seed : {4, 5, 6})
    sound += succeeded(start_child([&] { return churn(seed); }));
  for (std::thread& thread : threads) thread.join();
  CHECK(sound == 6);
}

TEST_CASE("a freed large block is used again with its pages in place") {
  std::shared_ptr<void> block = allocate(10 * kMiB);
  static_cast<char*>(block.get())[5 * kMiB] = 42;
  block.reset();
  block = allocate(10 * kMiB + 100);
  CHECK(static_cast<char*>(block.get())[5 * kMiB] == 42);
}

TEST_CASE("equal large blocks start at different offsets within a page") {
  std::vector<std::shared_ptr<void>> blocks;
  std::set<std::uintptr_t> offsets;
  for (int i = 0; i < 8; ++i)
    offsets.insert(address_of(blocks.emplace_back(allocate(32 * kMiB))) % 4096);
  CHECK(offsets.size() == 8);
}

TEST_CASE("the pool is bounded") {
  std::vector<std::shared_ptr<void>> blocks(300);
  std::ranges::generate(blocks, [] { return allocate(kMiB / 8); });
  blocks.clear();
  CHECK(idle_bytes() < 300 * kMiB / 8);
  blocks.resize(20);
  std::ranges::generate(blocks, [] { return allocate(100 * kMiB); });
  blocks.clear();
  CHECK(idle_bytes() > 0);
  CHECK(idle_bytes() <= 1024 * kMiB);
}

TEST_CASE("an impossible size is an error") {
  CHECK_THROWS_AS(allocate(SIZE_MAX), croton::Error);
  CHECK_THROWS_AS(allocate(std::size_t{1} << 60), croton::Error);
}
