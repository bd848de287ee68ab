#include <doctest/doctest.h>

#include <atomic>
#include <chrono>
#include <shared_mutex>
#include <thread>
#include <vector>

#include "host/fork_safe_mutex.hpp"
#include "host/made_once.hpp"
#include "runtime/process.hpp"

using namespace croton::runtime;
using namespace croton::testing;

TEST_CASE("a child finds every mutex free and its data whole") {
  SharedMutex first;
  SharedMutex second;
  std::atomic<int> under_both = 0;
  std::atomic<int> under_last = 0;
  const auto write = [&] {
    const std::unique_lock outer(first);
    ++under_both;
    std::this_thread::yield();
    const std::unique_lock inner(second);
    const std::scoped_lock last(fork_safe_mutex<struct Test>());
    under_last += 2;
    ++under_both;
  };
  const auto read = [&] {
    const std::shared_lock lock(second);
    std::this_thread::yield();
  };
  std::vector<std::jthread> threads;
  for (const bool writes : {true, true, false, false}) {
    threads.emplace_back([&, writes](const std::stop_token& stop) {
      while (!stop.stop_requested()) writes ? write() : read();
    });
  }
  while (under_both == 0) std::this_thread::yield();
  for (int i = 0; i < 30; ++i) {
    CHECK(succeeded(start_child([&] {
      write();
      return under_both == under_last;
    })));
  }
}

TEST_CASE("readers that always overlap let a writer in") {
  CHECK(succeeded(start_child([] {
    SharedMutex mutex;
    std::atomic<int> entries = 0;
    // Each holds on until another has come in, or has had ample time to.
    const auto read = [&](const std::stop_token& stop) {
      while (!stop.stop_requested()) {
        const std::shared_lock lock(mutex);
        const int own = ++entries;
        for (int waits = 0; waits < 100 && entries == own; ++waits)
          std::this_thread::sleep_for(std::chrono::milliseconds(1));
      }
    };
    const std::jthread one(read);
    const std::jthread other(read);
    while (entries < 4) std::this_thread::yield();
    const std::unique_lock lock(mutex);
    return true;
  })));
}

TEST_CASE("a child makes for itself what its parent was still making") {
  std::atomic<int> stage = 0;
  const auto value = [&](int number) {
    return made_once([&] {
      if (stage++ == 0) {
        while (stage == 1) std::this_thread::yield();
      }
      return number;
    });
  };
  std::thread maker(value, 1);
  while (stage == 0) std::this_thread::yield();
  CHECK(succeeded(start_child([&] { return value(2) == 2; })));
  ++stage;
  maker.join();
  CHECK(value(3) == 1);
}
