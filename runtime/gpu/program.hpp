#pragma once

#include <cstdint>
#include <list>
#include <span>
#include <string_view>
#include <vector>

#include "croton/gpu_counts.hpp"
#include "gpu/device.hpp"
#include "host/watch.hpp"

namespace croton::runtime::gpu {

/// The two halves of what codegen::GpuSource describes, compiled.
struct Code {
  std::string_view cubin;
  int functions = 0;
  bool reads_back = false;
  int (*run)(void* const* buffers, const std::int64_t* sizes, void* workspace, const void* device,
             const Watch* watch, std::int64_t* failure) = nullptr;
  int (*finish)(void* workspace, const void* device, std::int64_t* failure) = nullptr;
};

/// Code that is loaded on a device. A call that repeats an earlier one's addresses and sizes is
/// replayed as a CUDA graph.
class Program {
 public:
  Program(Device& device, const Code& code);
  Program(const Program&) = delete;
  Program& operator=(const Program&) = delete;
  ~Program();

  /// Queues a call, and gives 0 or the program's error code. Waits only for a result that the host
  /// needs, or if another library could touch the buffers. Throws DeviceError.
  int run(std::span<void* const> buffers, std::span<const std::int64_t> sizes,
          std::int64_t workspace_bytes, const Watch* watch, std::int64_t* failure);

  GpuCounts counts() const;

 private:
  class Call;
  /// A call that has been made.
  struct Recording {
    std::vector<std::int64_t> key;
    bool worth_capturing = false;
    GpuCounts counts;
    CUgraphExec_st* graph = nullptr;
  };

  int queue(Call& call);
  CUgraphExec_st* capture(Call& call);
  void unload();

  Device& device_;
  Code code_;
  CUmod_st* module_ = nullptr;
  std::vector<CUfunc_st*> kernels_;
  Address constants_ = 0;
  /// The latest first. The device's turn guards them.
  std::list<Recording> recordings_;
  GpuCounts counts_;
};

}  // namespace croton::runtime::gpu
