#pragma once

#include <atomic>
#include <memory>

#include "host/host.hpp"

namespace croton::runtime {

/// Runs parallel loops on the calling thread and `workers - 1` others, which start at the first
/// loop. A loop that finds the pool in use runs serially. A forked child starts its own threads.
class ThreadPool {
 public:
  explicit ThreadPool(int workers);
  ThreadPool(const ThreadPool&) = delete;
  ThreadPool& operator=(const ThreadPool&) = delete;
  ~ThreadPool();

  const Host& services() const { return services_; }

 private:
  class Crew;

  void parallel_for(Task task, void* job, std::int64_t tasks);
  bool claim_crew();
  void abandon_inherited_crew();

  Host services_;
  std::unique_ptr<Crew> crew_;
  /// The fork generation of the pool's user, or 0. So a child ignores its parent's claim.
  alignas(64) std::atomic<unsigned> user_ = 0;
};

}  // namespace croton::runtime
