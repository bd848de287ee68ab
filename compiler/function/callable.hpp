#pragma once

#include <atomic>

#include "croton/function.hpp"
#include "function/binder.hpp"
#include "interpreter/interpreter.hpp"

namespace croton::compiler {

class Executable;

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
    auto made = std::make_unique<const Value>(arguments...);
    const Value* winner = nullptr;
    return value_.compare_exchange_strong(winner, made.get()) ? *made.release() : *winner;
  }

 private:
  mutable std::atomic<const Value*> value_ = nullptr;
};

/// What the copies of a Function share: the program, and the ways to run it.
class Callable {
 public:
  Callable(ir::Definition definition, FunctionOptions options);
  ~Callable();

  void call(std::span<const ArrayView> arguments, ResultSink& results) const;
  const Executable& executable() const;

  const ir::Definition definition;
  const ir::Program program;
  /// Without `updates` and `givens`, which are part of the definition.
  const FunctionOptions options;

 private:
  struct Plain;
  struct Slot {
    ir::SharedState* state;
    bool updated;
  };
  class SharedLocks;

  /// `buffers` holds one address per input and result of the program's graph.
  void run(void* const* buffers, const Binding& binding) const;
  ir::Arrays interpret(void* const* buffers, const Binding& binding,
                       const ir::Interpreter::Observer& observe = nullptr) const;
  void run_checked(void* const* buffers, const Binding& binding) const;
  /// Where result `index` of the program's graph goes.
  void* destination(void* const* buffers, std::size_t index) const;

  Binder binder_;
  /// In order of address, which is the order of locking.
  std::vector<Slot> slots_;
  Lazy<Executable> executable_;
  Lazy<Plain> plain_;
};

struct Access {
  static const Callable& callable(const Function& function) { return *function.callable_; }
  static Function make(ir::Definition definition, const FunctionOptions& options) {
    return Function(std::make_shared<Callable>(std::move(definition), options));
  }
};

}  // namespace croton::compiler
