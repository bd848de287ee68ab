#pragma once

#include "plan/plan.hpp"

namespace croton::codegen {

/// A program for a GPU. `kernels` needs no header, and defines the array `ct_constants` and the
/// kernels ct_kernel0, ct_kernel1, ..., all `extern "C"`. `host` is C, and may follow `kernels` in
/// one .cu file. Everything in it is static, and it ends with these, for a wrapper to call:
///
///   int64_t ct_workspace_bytes(const int64_t *sizes, int workers);
///   int ct_run(void *const *buffers, const int64_t *sizes, char *workspace,
///              const ct_device *device, int64_t *failure);
///   int ct_finish(char *workspace, const ct_device *device, int64_t *failure);
///
/// The buffers and the workspace are on the device, and the latter is aligned to 256 bytes. ct_run
/// queues the work. If that gives 0, ct_finish must follow: it waits only if a kernel may have
/// found an error. Both give 0, an ErrorCode with `failure` as on a CPU, or CT_DEVICE_FAILED.
struct GpuSource {
  std::string kernels;
  std::string host;
  /// The number of kernel functions.
  int functions = 0;
  /// The kernels and library calls among the plan's steps.
  std::int64_t steps = 0;
  /// Whether ct_run itself reads from the device, so that it cannot be replayed as a CUDA graph.
  bool reads_back = false;
  /// The largest of these is what ct_workspace_bytes gives.
  std::vector<Size> workspace_needs;
  bool uses_cublas = false;
  bool uses_cudnn = false;
};

struct GpuOptions {
  /// Each kernel names the user's lines.
  bool comments = false;
  bool deterministic = false;
  bool tf32 = false;
};

GpuSource generate_cuda(passes::Plan plan, const std::vector<ir::Symbol>& sizes,
                        const GpuOptions& options);

}  // namespace croton::codegen
