#pragma once

#include "croton/function.hpp"
#include "function/executable.hpp"
#include "gpu/program.hpp"

namespace croton::codegen {
struct GpuSource;
}

namespace croton::compiler {

/// A program's code for one architecture, from the cache or newly compiled. Needs no GPU. The CUBIN
/// is data in the host code's library, so that the two halves are one entry and always match.
class GpuCode : public Compiled {
 public:
  /// `written` takes the place of the source that the program would get.
  GpuCode(const ir::Program& program, const FunctionOptions& options, const std::string& arch,
          const codegen::GpuSource* written = nullptr);

  runtime::gpu::Code code() const;
  /// Each kernel's registers and spills, as ptxas reported them.
  std::string assembler_log() const;
};

/// That code, loaded on a GPU with the program's constants. The cache keeps the winners of any
/// timing of cuDNN's algorithms, per model of GPU.
class GpuExecutable : public GpuCode {
 public:
  GpuExecutable(const ir::Program& program, const FunctionOptions& options, int device,
                const codegen::GpuSource* written = nullptr);

  /// `buffers` holds one address on the device per input and result of the program's graph.
  void run(void* const* buffers, std::span<const std::int64_t> sizes,
           const Audience& audience) const;
  const ir::Arrays& constants() const { return constants_; }
  GpuCounts counts() const { return loaded_.counts(); }

 private:
  runtime::gpu::Device& device_;
  mutable runtime::gpu::Program loaded_;
  ir::Arrays constants_;
};

/// The kernels, then the host code that launches them.
std::string readable_gpu_source(const ir::Program& program, const FunctionOptions& options);

}  // namespace croton::compiler
