#pragma once

// A program takes and gives complex arrays as pairs of reals, in the same memory.

#include "function/result_sink.hpp"
#include "program/program.hpp"

namespace croton::compiler {

/// The arguments as the program takes them. Any that do not fit are left for its binder to refuse.
ir::Arrays paired(const Tensors& inputs, ir::Arrays arguments);

/// Asks a sink for a complex array where the program asks for its pairs.
class PairedResults : public ResultSink {
 public:
  PairedResults(const Tensors& outputs, ResultSink& results)
      : outputs_(outputs), results_(results) {}

  void* allocate(std::size_t index, DType dtype, std::span<const std::int64_t> shape) override;
  Array allocate_for(int device, std::size_t index, DType dtype,
                     std::span<const std::int64_t> shape) override;
  bool takes_any_shape() const override { return results_.takes_any_shape(); }
  void busy(bool started) override { results_.busy(started); }

 private:
  const Tensors& outputs_;
  ResultSink& results_;
};

}  // namespace croton::compiler
