#pragma once

#include <pthread.h>

#include <atomic>
#include <mutex>

/// `fork` waits for these mutexes, so a child never inherits one locked or its data half changed.
namespace croton::runtime {

/// May be held across other locks and whole calls. A thread that holds none of these waits for a
/// `fork` in progress before it takes one. Once a writer waits, new readers wait behind it, so a
/// thread must not take it twice.
class SharedMutex {
 public:
  SharedMutex() = default;
  SharedMutex(const SharedMutex&) = delete;
  SharedMutex& operator=(const SharedMutex&) = delete;

  void lock();
  bool try_lock();
  void unlock();
  void lock_shared();
  void unlock_shared() { unlock(); }

 private:
  // Under std::shared_mutex, readers that overlap keep a writer out for ever.
#ifdef PTHREAD_RWLOCK_WRITER_NONRECURSIVE_INITIALIZER_NP
  pthread_rwlock_t lock_ = PTHREAD_RWLOCK_WRITER_NONRECURSIVE_INITIALIZER_NP;
#else
  pthread_rwlock_t lock_ = PTHREAD_RWLOCK_INITIALIZER;
#endif
};

/// A mutex of the whole process, which `fork` takes once it is on the list.
struct ListedMutex {
  void enlist();

  std::mutex mutex;
  std::atomic<bool> listed = false;
  ListedMutex* next = nullptr;
};

/// The process's one mutex for `Tag`. Take no other while holding it: `fork` takes these last, in
/// any order.
template <class Tag>
std::mutex& fork_safe_mutex() {
  static constinit ListedMutex entry;
  if (!entry.listed.load(std::memory_order_acquire)) entry.enlist();
  return entry.mutex;
}

}  // namespace croton::runtime
