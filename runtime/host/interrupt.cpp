#include "host/interrupt.hpp"

#include <pthread.h>
#include <unistd.h>

#include <csignal>
#include <cstdint>
#include <utility>

#include "collectives/launch.hpp"

namespace croton::runtime {
namespace {

using Handler = void (*)(int);
enum class Role : std::uint8_t { unknown, main, other };

constinit std::atomic<int> signalled = 0;
constinit std::atomic<Handler> own_handler = nullptr;
constinit thread_local Role role = Role::unknown;
constinit thread_local bool is_armed = false;

// The thread that forks is the child's main one.
[[maybe_unused]] const int kForgetsRole =
    pthread_atfork(nullptr, nullptr, [] { role = Role::unknown; });

void note_and_forward(int number) {
  own_handler.load()(number);
  signalled = 1;
}

/// The program may set its handler again at any time, as Jupyter does for every cell.
void stand_before_handler() {
  struct sigaction action{};
  sigaction(SIGINT, nullptr, &action);
  const Handler found = action.sa_handler;
  if ((action.sa_flags & SA_SIGINFO) != 0 || found == SIG_DFL || found == SIG_IGN) return;
  // Any later handler may be one that forwards to ours, which would then go round in a circle.
  if (own_handler != nullptr && own_handler != found) return;
  own_handler = found;
  action.sa_handler = note_and_forward;
  sigaction(SIGINT, &action, nullptr);
}

}  // namespace

Interruptible::Interruptible() {
  if (role == Role::unknown)
    role = gettid() == getpid() && launch().size == 1 ? Role::main : Role::other;
  outer_ = std::exchange(is_armed, role == Role::main);
  if (is_armed) signalled.store(0, std::memory_order_relaxed);
}

Interruptible::~Interruptible() { is_armed = outer_; }

const std::atomic<int>* watch_for_interrupt() {
  if (!is_armed) return nullptr;
  stand_before_handler();
  return &signalled;
}

bool is_interrupted() { return signalled.load(std::memory_order_relaxed) != 0 && is_armed; }

}  // namespace croton::runtime
