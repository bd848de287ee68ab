#pragma once

// Ctrl-C in a program that handles it, as Python does. Any other program is simply ended by it.

#include <atomic>
#include <exception>

namespace croton::runtime {

/// Thrown by work that has stopped early and changed nothing. It is no Error, so that nothing
/// mistakes it for a fault of the input.
struct Interrupted : std::exception {
  const char* what() const noexcept override { return "interrupted"; }
};

/// While one lives on the main thread, SIGINT stops that thread's long work. The program's own
/// handler still gets the signal. Ranks are never stopped, since they must keep in step.
class Interruptible {
 public:
  Interruptible();
  ~Interruptible();
  Interruptible(const Interruptible&) = delete;
  Interruptible& operator=(const Interruptible&) = delete;

 private:
  bool outer_;
};

/// Call before work that may be long. Gives the flag that SIGINT sets, or null if this thread's
/// work cannot be interrupted.
const std::atomic<int>* watch_for_interrupt();

bool is_interrupted();
inline void stop_if_interrupted() {
  if (is_interrupted()) throw Interrupted();
}

}  // namespace croton::runtime
