#pragma once

#include "c/program.hpp"

namespace croton::codegen {

/// A program for a GPU. `device` needs no header, and defines the array `ct_constants` and the
/// kernels ct_kernel0, ct_kernel1, ..., all `extern "C"`. `host` is C, and may follow `device` in
/// one .cu file. Everything in it is static, and it ends with these, for a wrapper to call:
///
///   int64_t ct_workspace_bytes(const int64_t *sizes, int workers);
///   int ct_run(void *const *buffers, const int64_t *sizes, char *workspace,
///              const ct_device *device, const ct_watch *watch, int64_t *failure);
///   int ct_finish(char *workspace, const ct_device *device, int64_t *failure);
///
/// The buffers and the workspace are on the device, and the latter is aligned to 256 bytes. ct_run
/// queues the work. If that gives 0, ct_finish must follow: it waits only if a kernel may have
/// found an error. Both give 0, an ErrorCode with `failure` as on a CPU, or CT_DEVICE_FAILED.
struct GpuSource : Outline {
  std::string device;
  std::string host;
  /// The number of kernel functions.
  int functions = 0;
  /// Whether ct_run itself reads from the device, so that it cannot be replayed as a CUDA graph.
  bool reads_back = false;
  bool uses_cublas = false;
  bool uses_cudnn = false;
};

struct GpuOptions {
  Extras extras;
  bool deterministic = false;
  bool tf32 = false;
  /// Whether the caller sees to it that every buffer begins at a multiple of 16 bytes.
  bool has_aligned_arguments = false;
};

GpuSource generate_cuda(passes::Plan plan, const std::vector<ir::Symbol>& sizes,
                        const GpuOptions& options);

}  // namespace croton::codegen
