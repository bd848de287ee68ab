#include "host/thread_pool.hpp"

#include <doctest/doctest.h>

#include <algorithm>
#include <thread>
#include <vector>

#include "collectives/launch.hpp"
#include "croton/error.hpp"
#include "host/usable_cpus.hpp"
#include "runtime/process.hpp"

using namespace croton::runtime;
using namespace croton::testing;

namespace {

template <class Body>
void parallel_for(const Host& services, std::int64_t tasks, Body body) {
  const Task call = [](void* job, std::int64_t task, int worker) {
    (*static_cast<Body*>(job))(task, worker);
  };
  services.parallel_for(services.context, call, &body, tasks);
}

// Whether every task ran once, under a worker number that it had to itself.
bool runs_properly(const Host& services, std::int64_t tasks) {
  std::vector<int> runs(tasks);
  std::vector<std::atomic<bool>> taken(services.workers);
  std::atomic<bool> clash = false;
  parallel_for(services, tasks, [&](std::int64_t task, int worker) {
    if (taken.at(worker).exchange(true)) clash = true;
    ++runs.at(task);
    taken.at(worker) = false;
  });
  return !clash && std::ranges::count(runs, 1) == tasks;
}

// Returns only if every worker runs a task at the same time.
void meet(const Host& services) {
  std::atomic<int> arrived = 0;
  parallel_for(services, services.workers, [&](std::int64_t, int) {
    for (++arrived; arrived < services.workers;) std::this_thread::yield();
  });
}

}  // namespace

TEST_CASE("ranks divide the CPUs that they share") {
  CHECK(cpus_of_rank({.size = 4, .local_size = 2}, 8, 8) == 4);
  CHECK(cpus_of_rank({.size = 4, .local_size = 4}, 2, 2) == 1);
  // Bound to two cores each, and then to one of two sockets.
  CHECK(cpus_of_rank({.size = 2, .local_size = 2}, 2, 64) == 2);
  CHECK(cpus_of_rank({.size = 8, .local_size = 8}, 32, 64) == 8);
}

TEST_CASE("every task runs once, whatever the numbers of tasks and workers") {
  for (const int workers : {1, 2, 3, 8}) {
    const ThreadPool pool(workers);
    for (const std::int64_t tasks : {0, 1, 2, 3, 7, 64, 513, 2049, 100'003}) {
      CHECK(runs_properly(pool.services(), tasks));
    }
    bool proper = true;
    for (int i = 0; i < 20'000; ++i) proper &= runs_properly(pool.services(), i % 11);
    CHECK(proper);
  }
}

TEST_CASE("workers wake from sleep") {
  const ThreadPool pool(4);
  for (int pause = 0; pause < 2000; pause += 100) {
    meet(pool.services());
    std::this_thread::sleep_for(std::chrono::microseconds(pause));
  }
  CHECK(runs_properly(pool.services(), 100));
}

TEST_CASE("others take over the share of a worker that is held up") {
  const ThreadPool pool(2);
  std::atomic<int> finished = 0;
  parallel_for(pool.services(), 100, [&](std::int64_t task, int) {
    while (task == 0 && finished < 99) std::this_thread::yield();
    ++finished;
  });
  CHECK(finished == 100);
}

TEST_CASE("a loop that finds the pool in use runs serially as worker 0") {
  const ThreadPool pool(3);
  std::atomic<int> as_worker_zero = 0;
  parallel_for(pool.services(), 6, [&](std::int64_t, int) {
    parallel_for(pool.services(), 5, [&](std::int64_t, int worker) {
      if (worker == 0) ++as_worker_zero;
    });
  });
  CHECK(as_worker_zero == 30);
}

TEST_CASE("threads may share the pool, and fork while it is busy") {
  const ThreadPool pool(3);
  std::atomic<bool> stop = false;
  std::atomic<bool> proper = true;
  const auto keep_busy = [&] {
    while (!stop) proper = runs_properly(pool.services(), 50) && proper;
  };
  std::thread first(keep_busy);
  std::thread second(keep_busy);
  for (int i = 0; i < 10; ++i) {
    CHECK(succeeded(start_child([&] {
      meet(pool.services());
      return runs_properly(pool.services(), 1000);
    })));
  }
  stop = true;
  first.join();
  second.join();
  CHECK(proper);
}

// Only children call host(), since a process reads the variable once.
TEST_CASE("CROTON_THREADS sets the number of workers, and the process can exit with them running") {
  const Setting threads("CROTON_THREADS", "5");
  std::fflush(stdout);
  CHECK(succeeded(start_child([]() -> bool {
    meet(host());
    std::exit(host().workers == 5 ? 0 : 1);
  })));
}

TEST_CASE("a bad CROTON_THREADS is an error that names it") {
  for (const char* value : {"0", "-1", "two", "2.5", "3 ", "99999999999999999999"}) {
    const Setting threads("CROTON_THREADS", value);
    CHECK_THROWS_WITH_AS(host(), doctest::Contains("CROTON_THREADS"), croton::Error);
  }
}

TEST_CASE("the default number of workers follows the affinity") {
  CHECK(succeeded(start_child([] {
    cpu_set_t one{};
    CPU_SET(sched_getcpu(), &one);
    return sched_setaffinity(0, sizeof one, &one) == 0 && usable_cpus() == 1;
  })));
}

TEST_CASE("the CPU quota is the tightest of a control group and its ancestors") {
  const TemporaryFolder mount;
  write_file(mount.path / "a/b/cpu.max", "max 100000\n");
  CHECK_FALSE(cpu_quota("0::/a/b\n", mount.path).has_value());
  write_file(mount.path / "a/cpu.max", "250000 100000\n");
  write_file(mount.path / "cpu.max", "800000 100000\n");
  CHECK(cpu_quota("0::/a/b\n", mount.path) == 3);
  CHECK(cpu_quota("0::/\n", mount.path) == 8);

  write_file(mount.path / "cpu,cpuacct/cpu.cfs_quota_us", "50000\n");
  write_file(mount.path / "cpu,cpuacct/cpu.cfs_period_us", "100000\n");
  CHECK(cpu_quota("3:cpuset:/x\n2:cpu,cpuacct:/outside/the/container\n", mount.path) == 1);
}
