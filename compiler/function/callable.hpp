#pragma once

#include <atomic>

#include "croton/function.hpp"
#include "function/binder.hpp"
#include "function/result_sink.hpp"
#include "host/fork_safe_mutex.hpp"
#include "host/interrupt.hpp"
#include "interpreter/interpreter.hpp"

namespace croton::compiler {

class Compiled;
class Executable;
class GpuCode;
class GpuExecutable;

/// A value that is made on first use. Threads that race each make one, and the first to finish
/// wins, so that no lock is held across a compilation or a fork.
template <class Value>
class Lazy {
 public:
  Lazy() = default;
  Lazy(const Lazy&) = delete;
  Lazy& operator=(const Lazy&) = delete;
  ~Lazy() { delete value_.load(); }

  template <class... Arguments>
  const Value& get(const Arguments&... arguments) const {
    if (const Value* value = value_.load(std::memory_order_acquire)) return *value;
    runtime::watch_for_interrupt();
    auto made = std::make_unique<const Value>(arguments...);
    const Value* winner = nullptr;
    return value_.compare_exchange_strong(winner, made.get()) ? *made.release() : *winner;
  }

  bool is_made() const { return value_.load() != nullptr; }

 private:
  mutable std::atomic<const Value*> value_ = nullptr;
};

/// What the copies of a Function share: the program, and the ways to run it.
class Callable {
 public:
  Callable(ir::Definition definition, FunctionOptions options,
           ir::Rooms rooms = ir::Rooms::for_all);
  ~Callable();

  void call(std::span<const ArrayView> arguments, ResultSink& results) const;
  /// The two ways to run. Each takes what the program's graph does, with shared values locked.
  void run_compiled(void* const* buffers, const Binding& binding, bool prints) const;
  ir::Arrays interpret(const ir::Arrays& inputs, const Binding& binding,
                       const ir::Interpreter::Observer& observe = nullptr) const;

  const Executable& executable() const;
  const GpuExecutable& gpu_executable() const;
  /// The code for the function's own device.
  const Compiled& compile() const;
  std::shared_ptr<const GpuCode> compile(const std::string& arch) const;
  /// That code, unless only code for some architecture has been asked for so far.
  std::shared_ptr<const Compiled> reported() const;

  GpuCounts gpu_counts() const;
  const Binder& binder() const { return binder_; }
  bool may_prepare() const { return may_prepare_; }
  /// This, or the same function with nothing computed twice if that fits the memory limit.
  const Callable& for_sizes(std::span<const std::int64_t> sizes) const;

  const ir::Definition definition;
  const ir::Program program;
  /// Without `updates` and `givens`, which are part of the definition.
  const FunctionOptions options;
  /// Where the results go, and where compiled code runs.
  const int device;
  /// How often it was called with tensors. Each time has random draws of its own.
  mutable std::atomic<std::int64_t> symbolic_calls = 0;

 private:
  struct Plain;
  struct Slot {
    ir::SharedState* state;
    bool updated;
  };
  class SharedLocks;
  class Undo;

  /// The device of a call's buffers, which is the host if the interpreter reads them.
  int place() const { return options.mode == Mode::compile ? device : kHostMemory; }
  bool is_compiled_for_host() const {
    return options.mode == Mode::compile && device == kHostMemory;
  }
  void call_on_reals(std::span<const ArrayView> arguments, ResultSink& results) const;
  /// The arguments include the shared values that can change their sizes.
  void call_on_all(std::span<const ArrayView> arguments, ResultSink& results) const;
  void attempt(std::span<const ArrayView> arguments, const Binding& binding,
               ResultSink& results) const;
  void deliver(std::span<const ArrayView> arguments, const Binding& binding,
               ResultSink& results) const;
  /// `buffers` holds one address per input and result of the program's graph. This fills in those
  /// of the shared values, which must be locked, and of the constants.
  void run(void** buffers, const Binding& binding) const;
  /// The buffer that result `index` of the program's graph goes to.
  std::size_t destination(std::size_t index) const;

  Binder binder_;
  /// Whether an input or an output is complex.
  bool has_pairs_;
  bool calls_back_;
  /// Only with a memory limit and run-time sizes.
  std::unique_ptr<const Callable> unlimited_;
  /// Not for such a version, since prepared weights would come on top of the limit.
  bool may_prepare_ = true;
  /// In order of address, which is the order of locking.
  std::vector<Slot> slots_;
  Lazy<Executable> executable_;
  Lazy<GpuExecutable> gpu_executable_;
  Lazy<Plain> plain_;
  mutable runtime::SharedMutex ahead_mutex_;
  mutable std::shared_ptr<const GpuCode> ahead_of_time_;
};

ir::Program program_for(const ir::Definition& definition, std::optional<std::int64_t> memory_limit,
                        ir::Rooms rooms);

/// Throws for a device or a limit that makes no sense. Does not ask whether the device exists.
void require_valid(const FunctionOptions& options);

/// `function`, with a choice of what Python's calls give. `names` has one per output, or none.
Function packed_function(const Tensors& inputs, const Tensors& outputs, ir::Packing packing,
                         std::vector<std::string> names, const FunctionOptions& options);

struct Access {
  static const Callable& callable(const Function& function) { return *function.callable_; }
  static Function make(ir::Definition definition, const FunctionOptions& options) {
    return Function(std::make_shared<Callable>(std::move(definition), options));
  }
};

}  // namespace croton::compiler
