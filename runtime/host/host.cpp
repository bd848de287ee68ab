#include "host/host.hpp"

#include <fmt/core.h>

#include <atomic>

#include "collectives/launch.hpp"
#include "croton/error.hpp"
#include "host/environment.hpp"
#include "host/thread_pool.hpp"
#include "host/usable_cpus.hpp"

namespace croton::runtime {
namespace {

constexpr std::uint64_t kMaxThreads = 1024;

int thread_count() {
  const std::string text = environment("CROTON_THREADS");
  if (text.empty()) {
    const Launch place = launch();
    return place.size == 1 ? usable_cpus() : cpus_of_rank(place, usable_cpus(), machine_cpus());
  }
  const std::uint64_t count = parse_count(text).value_or(0);
  if (count < 1 || count > kMaxThreads) {
    throw Error(fmt::format("CROTON_THREADS is \"{}\", but must be a whole number from 1 to {}",
                            text, kMaxThreads));
  }
  return static_cast<int>(count);
}

}  // namespace

const Host& host() {
  // Never destroyed, since other threads may be inside a call while the process exits. Made
  // without a static's guard, which a fork could leave locked.
  static constinit std::atomic<ThreadPool*> shared = nullptr;
  ThreadPool* pool = shared.load(std::memory_order_acquire);
  if (pool == nullptr) {
    auto fresh = std::make_unique<ThreadPool>(thread_count());
    if (shared.compare_exchange_strong(pool, fresh.get())) pool = fresh.release();
  }
  return pool->services();
}

}  // namespace croton::runtime
