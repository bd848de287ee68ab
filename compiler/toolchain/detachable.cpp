#include "toolchain/detachable.hpp"

#include <unistd.h>

#include <cstdlib>
#include <future>
#include <thread>

#include "host/interrupt.hpp"

namespace croton::compiler {
namespace {

using namespace std::chrono_literals;

/// Less than this compiles within about half a second.
constexpr std::size_t kLongSource = 50000;

/// The threads that are at work in the process `owner`, so none in a forked child.
constinit std::atomic<int> running = 0;
constinit std::atomic<pid_t> owner = 0;

void wait_for_threads() {
  while (owner == getpid() && running > 0) std::this_thread::sleep_for(1ms);
}

}  // namespace

void run_detachable(std::size_t source_bytes, DetachableJob job) {
  const auto is_abandoned = std::make_shared<std::atomic<bool>>(false);
  if (source_bytes < kLongSource || runtime::watch_for_interrupt() == nullptr)
    return job(*is_abandoned);

  const auto task = std::make_shared<std::packaged_task<void()>>(
      [job = std::move(job), is_abandoned] { job(*is_abandoned); });
  std::future<void> result = task->get_future();
  if (owner.exchange(getpid()) != getpid()) running = 0;
  ++running;
  const auto work = [task] {
    (*task)();
    --running;
  };
  try {
    std::thread(work).detach();
  } catch (const std::system_error&) {
    work();
  }
  while (result.wait_for(20ms) != std::future_status::ready) {
    if (!runtime::is_interrupted()) continue;
    *is_abandoned = true;
    // Registered this late, it runs before the compiler's own globals are destroyed.
    std::atexit(wait_for_threads);
    throw runtime::Interrupted();
  }
  result.get();
}

}  // namespace croton::compiler
