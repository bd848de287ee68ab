#pragma once

#include <atomic>
#include <memory>
#include <type_traits>

namespace croton::runtime {

/// What `make()` gave the first time, for each type of `Make`. A static's guard would stay locked
/// in a child that was forked meanwhile, so threads that race each make one, and the first to
/// finish wins. It is never destroyed, since other threads may be using it while the process exits.
template <class Make>
auto& made_once(Make make) {
  using Value = std::invoke_result_t<Make>;
  static constinit std::atomic<Value*> shared = nullptr;
  Value* value = shared.load(std::memory_order_acquire);
  if (value != nullptr) return *value;
  std::unique_ptr<Value> fresh(new Value(make()));
  return shared.compare_exchange_strong(value, fresh.get()) ? *fresh.release() : *value;
}

}  // namespace croton::runtime
