#pragma once

#include "croton/array.hpp"

namespace croton::compiler {

/// Provides the memory for the results of a call.
class ResultSink {
 public:
  virtual ~ResultSink() = default;
  /// Room for output `index`, dense and row-major, overlapping no argument or other output.
  virtual void* allocate(std::size_t index, DType dtype, std::span<const std::int64_t> shape) = 0;
  /// The same for a function that runs on the GPU `device`. An array there is written in place, and
  /// one elsewhere gets a copy. By default, that is the host's memory from `allocate`.
  virtual Array allocate_for([[maybe_unused]] int device, std::size_t index, DType dtype,
                             std::span<const std::int64_t> shape) {
    return Array::borrow(dtype, {shape.begin(), shape.end()}, allocate(index, dtype, shape));
  }
  /// A shape that depends on data is known only after the updates. Unless this promises room for
  /// any, such a call first copies the values that it updates, to undo that after a refusal.
  virtual bool takes_any_shape() const { return false; }
  /// Called with `true` before the long part of a call and `false` after it, even if that fails.
  virtual void busy(bool /*started*/) {}
};

class BusyPeriod {
 public:
  explicit BusyPeriod(ResultSink& sink) : sink_(sink) { sink_.busy(true); }
  ~BusyPeriod() { sink_.busy(false); }
  BusyPeriod(const BusyPeriod&) = delete;
  BusyPeriod& operator=(const BusyPeriod&) = delete;

 private:
  ResultSink& sink_;
};

}  // namespace croton::compiler
