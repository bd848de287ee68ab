#pragma once

#include <pthread.h>

#include <mutex>

namespace croton::runtime {

/// The process's one mutex for `Tag`. `fork` waits for it, so a child never inherits it locked or
/// its data half changed. Never take one while holding another: `fork` takes them in any order.
template <class Tag>
std::mutex& fork_safe_mutex() {
  static constinit std::mutex mutex;
  // Unlike a static's guard, pthread_once recovers from a fork in mid-initialisation.
  static constinit pthread_once_t once = PTHREAD_ONCE_INIT;
  static constinit bool registered = false;
  pthread_once(&once, [] {
    if (registered) return;
    const auto release = [] {
      registered = true;
      mutex.unlock();
    };
    pthread_atfork([] { mutex.lock(); }, release, release);
  });
  return mutex;
}

}  // namespace croton::runtime
