#include "host/fork_safe_mutex.hpp"

#include <chrono>
#include <thread>

namespace croton::runtime {
namespace {

// Threads that hold a SharedMutex or wait for one, plus kClosed while a fork keeps others out.
constexpr int kClosed = 1 << 30;
constinit std::atomic<int> holders = 0;
constinit thread_local int held_here = 0;
constinit std::mutex forking;

constinit std::mutex list_mutex;
constinit ListedMutex* list = nullptr;

void enter() {
  if (held_here++ > 0) return;
  while (holders.fetch_add(1) >= kClosed) {
    --holders;
    const std::scoped_lock wait(forking);
  }
}

void leave() {
  if (--held_here == 0) --holders;
}

int own_share() { return held_here > 0 ? 1 : 0; }

void before_fork() {
  forking.lock();
  holders += kClosed;
  while (holders > kClosed + own_share())
    std::this_thread::sleep_for(std::chrono::microseconds(100));
  list_mutex.lock();
  for (ListedMutex* entry = list; entry != nullptr; entry = entry->next) entry->mutex.lock();
}

void release_all() {
  for (ListedMutex* entry = list; entry != nullptr; entry = entry->next) entry->mutex.unlock();
  list_mutex.unlock();
  forking.unlock();
}

void resume_parent() {
  holders -= kClosed;
  release_all();
}

// A thread that was being turned away is still counted, and does not exist here.
void start_child() {
  holders = own_share();
  release_all();
}

[[maybe_unused]] const int kGuardsForks = pthread_atfork(before_fork, resume_parent, start_child);

}  // namespace

void SharedMutex::lock() {
  enter();
  pthread_rwlock_wrlock(&lock_);
}

bool SharedMutex::try_lock() {
  enter();
  if (pthread_rwlock_trywrlock(&lock_) == 0) return true;
  leave();
  return false;
}

void SharedMutex::lock_shared() {
  enter();
  pthread_rwlock_rdlock(&lock_);
}

void SharedMutex::unlock() {
  pthread_rwlock_unlock(&lock_);
  leave();
}

void ListedMutex::enlist() {
  const std::scoped_lock lock(list_mutex);
  if (listed) return;
  next = list;
  list = this;
  listed = true;
}

}  // namespace croton::runtime
