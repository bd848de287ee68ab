#include "host/thread_pool.hpp"

#include "collectives/collectives.hpp"

#include <pthread.h>

#include <algorithm>
#include <chrono>
#include <csignal>
#include <optional>
#include <thread>
#include <tuple>
#include <vector>

namespace croton::runtime {
namespace {

constexpr auto kSpinTime = std::chrono::microseconds(1000);
// Loops with more tasks than this for each worker hand them out in batches.
constexpr std::int64_t kMaxBatchesPerWorker = 256;

// 1 in the first process, 2 in its forked children, and so on.
constinit unsigned generation = 1;
[[maybe_unused]] const int kCountsForks = pthread_atfork(nullptr, nullptr, [] { ++generation; });

void relax() {
#if defined(__x86_64__)
  __builtin_ia32_pause();
#elif defined(__aarch64__)
  asm volatile("yield");
#endif
}

// Whether `ready` came true within the spin time.
template <class Ready>
bool spin_until(Ready ready) {
  std::optional<std::chrono::steady_clock::time_point> deadline;
  while (true) {
    for (int i = 0; i < 256; ++i, relax()) {
      if (ready()) return true;
    }
    const auto now = std::chrono::steady_clock::now();
    if (!deadline) deadline = now + kSpinTime;
    if (now > *deadline) return false;
  }
}

// One worker's unclaimed batches. Their owner takes from the front and others from the back.
class alignas(128) Share {
 public:
  void assign(std::int64_t begin, std::int64_t end) {
    range_.store({static_cast<std::int32_t>(begin), static_cast<std::int32_t>(end)},
                 std::memory_order_release);
  }

  std::optional<std::int32_t> claim(bool front) {
    Range range = range_.load(std::memory_order_relaxed);
    while (range.begin < range.end) {
      const Range rest =
          front ? Range{range.begin + 1, range.end} : Range{range.begin, range.end - 1};
      if (range_.compare_exchange_weak(range, rest, std::memory_order_acquire)) {
        return front ? range.begin : rest.end;
      }
    }
    return std::nullopt;
  }

 private:
  struct alignas(8) Range {
    std::int32_t begin;
    std::int32_t end;
  };
  std::atomic<Range> range_{};
};

}  // namespace

// The threads of one process. A loop ends when its batches have finished, whoever ran them, so
// nobody waits for a thread that is asleep or could not start. A late thread may therefore meet
// any later loop: it reads `loop_` only while it holds a batch, which keeps that loop alive.
class ThreadPool::Crew {
 public:
  explicit Crew(int workers) : shares_(workers) {
    // The threads inherit a full mask, which leaves signals to the program's own threads.
    sigset_t all;
    sigset_t previous;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &previous);
    for (int worker = 1; worker < workers && start(worker);) ++worker;
    pthread_sigmask(SIG_SETMASK, &previous, nullptr);
  }

  ~Crew() {
    stopping_ = true;
    announce();
    for (std::thread& thread : threads_) thread.join();
  }

  bool inherited() const { return generation_ != generation; }

  void run(Task task, void* job, std::int64_t tasks) {
    const auto workers = std::ssize(shares_);
    const std::int64_t batch_size = (tasks - 1) / (workers * kMaxBatchesPerWorker) + 1;
    const std::int64_t batches = (tasks - 1) / batch_size + 1;
    loop_ = {task, job, tasks, batch_size};
    const auto start_of = [&](std::int64_t w) { return (batches * w + workers - 1) / workers; };
    for (std::int64_t w = 0; w < workers; ++w) shares_[w].assign(start_of(w), start_of(w + 1));
    announce();

    std::int64_t left = batches;
    for (int owner = 0; owner < workers; ++owner) left -= drain(owner, 0);
    awaited_ += left;
    const auto finished = [&] { return finished_.load(std::memory_order_acquire) == awaited_; };
    if (left == 0 || spin_until(finished)) return;
    while (!finished()) std::this_thread::yield();
  }

 private:
  struct Loop {
    Task task;
    void* job;
    std::int64_t tasks;
    std::int64_t batch_size;
  };

  bool start(int worker) {
    try {
      threads_.emplace_back([this, worker] { serve(worker); });
      return true;
    } catch (const std::exception&) {
      return false;
    }
  }

  void announce() {
    ++epoch_;
    if (asleep_ != 0) {
      asleep_ = 0;
      asleep_.notify_all();
    }
  }

  // Runs what is left of one share, and returns how many batches that was.
  std::int64_t drain(int owner, int worker) {
    std::int64_t count = 0;
    while (const auto batch = shares_[owner].claim(owner == worker)) {
      const std::int64_t begin = *batch * loop_.batch_size;
      const std::int64_t end = begin + std::min(loop_.batch_size, loop_.tasks - begin);
      for (std::int64_t task = begin; task < end; ++task) loop_.task(loop_.job, task, worker);
      ++count;
    }
    return count;
  }

  void serve(int worker) {
    pthread_setname_np(pthread_self(), "croton-worker");
    const auto workers = static_cast<int>(shares_.size());
    for (unsigned seen = epoch_; !stopping_; seen = next_epoch(seen)) {
      // A new loop sends the worker back to its own share, whose data is in its cache.
      for (int i = 0; i < workers && epoch_ == seen; ++i) {
        const std::int64_t count = drain((worker + i) % workers, worker);
        if (count > 0) finished_.fetch_add(count, std::memory_order_release);
      }
    }
  }

  unsigned next_epoch(unsigned seen) {
    while (!spin_until([&] { return epoch_ != seen; })) {
      asleep_ = 1;
      if (epoch_ == seen) asleep_.wait(1);
    }
    return epoch_;
  }

  const unsigned generation_ = generation;
  std::vector<Share> shares_;
  std::vector<std::thread> threads_;
  std::atomic<bool> stopping_ = false;
  std::atomic<int> asleep_ = 0;

  alignas(128) std::atomic<unsigned> epoch_ = 0;
  Loop loop_{};
  // Running totals of the batches that other threads have finished, and have begun.
  alignas(128) std::atomic<std::int64_t> finished_ = 0;
  alignas(128) std::int64_t awaited_ = 0;
};

ThreadPool::ThreadPool(int workers)
    : services_{[](void* pool, Task task, void* job, std::int64_t tasks) {
                  static_cast<ThreadPool*>(pool)->parallel_for(task, job, tasks);
                },
                this, workers, all_reduce} {}

ThreadPool::~ThreadPool() { abandon_inherited_crew(); }

// A parent's threads do not exist in the child, so they cannot be joined.
void ThreadPool::abandon_inherited_crew() {
  if (crew_ && crew_->inherited()) std::ignore = crew_.release();
}

// Nothing may be thrown through generated code, which may be half-way through its updates.
bool ThreadPool::claim_crew() {
  if (user_.exchange(generation, std::memory_order_acquire) == generation) return false;
  abandon_inherited_crew();
  try {
    if (!crew_) crew_ = std::make_unique<Crew>(services_.workers);
    return true;
  } catch (const std::bad_alloc&) {
    user_.store(0, std::memory_order_release);
    return false;
  }
}

void ThreadPool::parallel_for(Task task, void* job, std::int64_t tasks) {
  if (tasks < 2 || services_.workers < 2 || !claim_crew()) {
    for (std::int64_t i = 0; i < tasks; ++i) task(job, i, 0);
    return;
  }
  crew_->run(task, job, tasks);
  user_.store(0, std::memory_order_release);
}

}  // namespace croton::runtime
