// The threads of a block, as fibers. A warp runs as far as it can before the next one starts, so a
// missing barrier gives a wrong result in one of the two orders.

#include <fmt/core.h>
#include <pthread.h>
#include <sys/mman.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <cstdlib>
#include <utility>
#include <vector>

#include "stand_in.hpp"

// Saves the callee's registers and the stack pointer, then resumes the other stack. swapcontext
// would make two system calls for the signal mask.
extern "C" void stand_in_switch(void** save, void* resume);
asm(R"(
.text
.globl stand_in_switch
.hidden stand_in_switch
stand_in_switch:
  push %rbp; push %rbx; push %r12; push %r13; push %r14; push %r15
  mov %rsp, (%rdi)
  mov %rsi, %rsp
  pop %r15; pop %r14; pop %r13; pop %r12; pop %rbx; pop %rbp
  pop %rax
  jmp *%rax
)");

namespace stand_in {
namespace {

constexpr unsigned kWarp = 32;
constexpr std::size_t kStackBytes = std::size_t{1} << 20U;
constexpr std::size_t kPage = 4096;

enum class State : std::uint8_t { ready, at_exchange, at_barrier, done };

struct Thread {
  State state = State::ready;
  /// Null until it starts.
  char* stack = nullptr;
  void* resume = nullptr;
  long value = 0;
  /// The lane of an exchange, or the line of a barrier.
  int operand = 0;
  long result = 0;
};

/// The tops of the stacks that no thread is using.
auto& idle_stacks = *new std::vector<char*>;

char* take_stack() {
  if (!idle_stacks.empty()) {
    char* stack = idle_stacks.back();
    idle_stacks.pop_back();
    return stack;
  }
  auto* base = static_cast<char*>(mmap(nullptr, kStackBytes, PROT_READ | PROT_WRITE,
                                       MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0));
  if (base == MAP_FAILED) throw Fault(kLaunchFailed, "no memory for a thread's stack");
  mprotect(base, kPage, PROT_NONE);
  // Tops that all fell into one set of the cache would evict each other.
  static std::size_t count = 0;
  return base + kStackBytes - count++ % 128 * 448;
}

class Block {
 public:
  Block(StandInMachine& machine, const StandInKernel& kernel, unsigned threads,
        const long* arguments, bool reverse)
      : machine_(machine),
        kernel_(kernel),
        arguments_(arguments),
        reverse_(reverse),
        threads_(threads) {
    machine.barrier = [](int predicate, int line) {
      return static_cast<int>(running->wait(State::at_barrier, predicate, line));
    };
    machine.exchange = [](long value, int lane) {
      return running->wait(State::at_exchange, value, lane);
    };
    owner = pthread_self();
    running = this;
  }
  Block(const Block&) = delete;
  Block& operator=(const Block&) = delete;
  ~Block() {
    running = nullptr;
    for (const Thread& thread : threads_) {
      if (thread.stack != nullptr) idle_stacks.push_back(thread.stack);
    }
  }

  void run() {
    std::ranges::fill(threads_, Thread{});
    const std::size_t warps = (threads_.size() + kWarp - 1) / kWarp;
    do {
      for (std::size_t i = 0; i < warps; ++i) {
        const std::size_t first = ordered(i, warps) * kWarp;
        run_warp({&threads_[first], std::min<std::size_t>(kWarp, threads_.size() - first)});
      }
    } while (pass_barrier());
  }

  std::size_t ordered(std::size_t i, std::size_t count) const {
    return reverse_ ? count - 1 - i : i;
  }

  /// Abandons the thread that raised a signal. Returns if none is running.
  static void interrupt(int signal) {
    if (running == nullptr || pthread_equal(owner, pthread_self()) == 0 ||
        running->current_ == nullptr) {
      return;
    }
    running->signal_ = signal;
    running->wait(State::done, 0, 0);
  }

 private:
  [[noreturn]] void fail(int status, const std::string& what) const {
    throw Fault(status,
                fmt::format("block {}, thread {}: {}", machine_.block.x, machine_.thread.x, what));
  }

  static void start() {
    running->kernel_.run(running->arguments_);
    running->wait(State::done, 0, 0);
  }

  long wait(State state, long value, int operand) {
    Thread& thread = *current_;
    thread.state = state;
    thread.value = value;
    thread.operand = operand;
    stand_in_switch(&thread.resume, scheduler_);
    return thread.result;
  }

  void resume(Thread& thread) {
    if (thread.stack == nullptr) {
      thread.stack = take_stack();
      // Six registers, where to jump, and the place of a return address.
      void** frame = reinterpret_cast<void**>(thread.stack) - 8;
      frame[6] = reinterpret_cast<void*>(start);
      thread.resume = static_cast<void*>(frame);
    }
    machine_.thread.x = &thread - threads_.data();
    current_ = &thread;
    stand_in_switch(&scheduler_, thread.resume);
    current_ = nullptr;
    if (thread.state == State::done) idle_stacks.push_back(std::exchange(thread.stack, nullptr));
    if (signal_ == SIGFPE) fail(kLaunchFailed, "an integer division failed");
    if (signal_ == SIGILL)
      fail(kLaunchFailed, "a misaligned access, an index outside an array, or a trap");
    if (signal_ != 0) fail(kIllegalAddress, "an access outside the device's memory");
  }

  void run_warp(std::span<Thread> lanes) {
    do {
      for (std::size_t i = 0; i < lanes.size(); ++i) {
        Thread& thread = lanes[ordered(i, lanes.size())];
        if (thread.state == State::ready) resume(thread);
      }
    } while (pass_exchange(lanes));
  }

  bool pass_exchange(std::span<Thread> lanes) const {
    long waiting = 0;
    long votes = 0;
    for (std::size_t i = 0; i < lanes.size(); ++i) {
      if (lanes[i].state != State::at_exchange) continue;
      waiting |= 1L << i;
      if (lanes[i].value != 0) votes |= 1L << i;
    }
    if (waiting == 0) return false;
    for (Thread& thread : lanes) {
      if (thread.state == State::done) continue;
      machine_.thread.x = &thread - threads_.data();
      if (thread.state == State::at_barrier)
        fail(kLaunchFailed, "waits for the block while others of its warp wait for the warp");
      if (thread.operand >= 0 && (waiting >> thread.operand & 1) == 0)
        fail(kLaunchFailed,
             fmt::format("a shuffle reads lane {}, which is absent", thread.operand));
      thread.result = thread.operand < 0 ? votes : lanes[thread.operand].value;
      thread.state = State::ready;
    }
    return true;
  }

  bool pass_barrier() {
    const Thread* first = nullptr;
    long count = 0;
    for (const Thread& thread : threads_) {
      if (thread.state == State::done) continue;
      if (first == nullptr) first = &thread;
      if (thread.operand != first->operand) {
        fail(kLaunchFailed, fmt::format("threads wait at different barriers, on lines {} and {}",
                                        first->operand, thread.operand));
      }
      count += thread.value;
    }
    for (Thread& thread : threads_) {
      thread.result = count;
      if (thread.state != State::done) thread.state = State::ready;
    }
    return first != nullptr;
  }

  static inline Block* running = nullptr;
  static inline pthread_t owner;

  StandInMachine& machine_;
  const StandInKernel& kernel_;
  const long* arguments_;
  bool reverse_;
  std::vector<Thread> threads_;
  Thread* current_ = nullptr;
  void* scheduler_ = nullptr;
  int signal_ = 0;
};

/// Turns a kernel's crash into a Fault. Any other crash goes to the handler that was there before.
void catch_crashes() {
  static std::array<struct sigaction, NSIG> earlier;
  struct sigaction action{};
  action.sa_flags = SA_NODEFER | SA_ONSTACK;
  action.sa_handler = [](int signal) {
    Block::interrupt(signal);
    sigaction(signal, &earlier[signal], nullptr);
  };
  // Test runners put in handlers of their own, some for every test.
  struct sigaction present{};
  sigaction(SIGSEGV, nullptr, &present);
  if (present.sa_handler == action.sa_handler) return;
  for (const int signal : {SIGSEGV, SIGBUS, SIGILL, SIGFPE})
    sigaction(signal, &action, &earlier[signal]);
}

}  // namespace

void run_grid(StandInMachine& machine, const StandInKernel& kernel, unsigned blocks,
              unsigned threads, const long* arguments) {
  catch_crashes();
  const char* order = std::getenv("STAND_IN_ORDER");
  Block block(machine, kernel, threads, arguments,
              order != nullptr && order == std::string("reverse"));
  machine.block_size = {threads, 1, 1};
  machine.grid_size = {blocks, 1, 1};
  memory::poison(machine.shared_begin, machine.shared_end);
  for (unsigned i = 0; i < blocks; ++i) {
    machine.block.x = block.ordered(i, blocks);
    block.run();
  }
}

}  // namespace stand_in
