#pragma once

// Where the results of a call go.

#include "function/result_sink.hpp"
#include "numpy.hpp"

namespace croton::python {

/// Lets other Python threads run during the long part of a call.
class ReleasingSink : public compiler::ResultSink {
 public:
  void busy(bool started) final;

 private:
  PyThreadState* state_ = nullptr;
};

/// New arrays.
class FreshResults final : public ReleasingSink {
 public:
  FreshResults(std::size_t count, bool single);

  void* allocate(std::size_t index, DType dtype, std::span<const std::int64_t> shape) override;
  Array allocate_for(int device, std::size_t index, DType dtype,
                     std::span<const std::int64_t> shape) override;
  bool takes_any_shape() const override { return true; }
  nb::object take() { return std::move(results_); }

 private:
  void keep(std::size_t index, nb::object result);

  bool single_;
  nb::object results_;
};

/// The arrays given as `out`. One that is not dense, is on another device than the function, or
/// overlaps an argument, is filled by a copy.
class GivenResults final : public ReleasingSink {
 public:
  GivenResults(nb::handle out, std::size_t count, std::span<const ArrayView> arguments);

  void* allocate(std::size_t index, DType dtype, std::span<const std::int64_t> shape) override;
  Array allocate_for(int device, std::size_t index, DType dtype,
                     std::span<const std::int64_t> shape) override;
  /// Makes the copies, and gives the caller's arrays.
  nb::object finish(bool single);

 private:
  struct Target {
    ArrayView view;
    bool in_place = false;
    /// Unless the array is NumPy's.
    std::optional<Array> own;
    Array staged;
  };

  nb::list arrays_;
  std::vector<Target> targets_;
};

}  // namespace croton::python
