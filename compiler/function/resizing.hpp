#pragma once

#include <mutex>

#include "function/result_sink.hpp"
#include "host/fork_safe_mutex.hpp"
#include "program/program.hpp"

namespace croton::compiler {

/// One call's use of the shared values that can change their sizes. It takes their new values from
/// among the results, and passes the others on.
class Resizing : public ResultSink {
 public:
  /// Waits for other calls that replace the same values. The call reads them at `place`.
  Resizing(const ir::Program& program, ResultSink& results, int place);

  /// The user's arguments, and then the present values.
  std::vector<ArrayView> with_values(std::span<const ArrayView> arguments) const;
  /// Once the call has succeeded.
  void replace() const;

  void* allocate(std::size_t index, DType dtype, std::span<const std::int64_t> shape) override;
  Array allocate_for(int device, std::size_t index, DType dtype,
                     std::span<const std::int64_t> shape) override;
  bool takes_any_shape() const override { return results_.takes_any_shape(); }
  void busy(bool started) override { results_.busy(started); }

 private:
  const ir::Program& program_;
  ResultSink& results_;
  std::size_t first_replaced_;
  std::vector<std::unique_lock<runtime::SharedMutex>> turns_;
  ir::Arrays present_;
  ir::Arrays next_;
};

/// The arguments, and then copies of those values.
ir::Arrays with_resizable(const ir::Program& program, ir::Arrays arguments);

}  // namespace croton::compiler
