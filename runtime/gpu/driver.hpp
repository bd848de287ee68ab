#pragma once

// The part of the CUDA driver that Croton uses, declared here so that building needs no toolkit.

#include <cstddef>
#include <string>

struct CUctx_st;
struct CUevent_st;
struct CUfunc_st;
struct CUgraph_st;
struct CUgraphExec_st;
struct CUmod_st;
struct CUstream_st;

namespace croton::runtime::gpu {

using Address = unsigned long long;

inline constexpr int kOutOfMemory = 2;
inline constexpr int kStubLibrary = 34;
inline constexpr int kNoDevice = 100;
inline constexpr int kInvalidImage = 200;
inline constexpr int kNoBinaryForGpu = 209;
inline constexpr int kCapabilityMajor = 75;
inline constexpr int kCapabilityMinor = 76;
inline constexpr unsigned kNonBlockingStream = 1;
inline constexpr unsigned kEventWithoutTiming = 2;
inline constexpr unsigned kRecordInGraph = 1;
inline constexpr int kRelaxedCapture = 2;

// The name in cuda.h, the symbol that its macros make of that, and the parameters.
#define CROTON_DRIVER_FUNCTIONS(X)                                                                \
  X(cuCtxPopCurrent, cuCtxPopCurrent_v2, CUctx_st**)                                              \
  X(cuCtxPushCurrent, cuCtxPushCurrent_v2, CUctx_st*)                                             \
  X(cuCtxSynchronize, cuCtxSynchronize, void)                                                     \
  X(cuDeviceGet, cuDeviceGet, int*, int)                                                          \
  X(cuDeviceGetAttribute, cuDeviceGetAttribute, int*, int, int)                                   \
  X(cuDeviceGetCount, cuDeviceGetCount, int*)                                                     \
  X(cuDeviceGetName, cuDeviceGetName, char*, int, int)                                            \
  X(cuDevicePrimaryCtxRetain, cuDevicePrimaryCtxRetain, CUctx_st**, int)                          \
  X(cuDriverGetVersion, cuDriverGetVersion, int*)                                                 \
  X(cuEventCreate, cuEventCreate, CUevent_st**, unsigned)                                         \
  X(cuEventRecord, cuEventRecord, CUevent_st*, CUstream_st*)                                      \
  X(cuEventRecordWithFlags, cuEventRecordWithFlags, CUevent_st*, CUstream_st*, unsigned)          \
  X(cuEventSynchronize, cuEventSynchronize, CUevent_st*)                                          \
  X(cuGetErrorString, cuGetErrorString, int, const char**)                                        \
  X(cuGraphDestroy, cuGraphDestroy, CUgraph_st*)                                                  \
  X(cuGraphExecDestroy, cuGraphExecDestroy, CUgraphExec_st*)                                      \
  X(cuGraphInstantiate, cuGraphInstantiateWithFlags, CUgraphExec_st**, CUgraph_st*,               \
    unsigned long long)                                                                           \
  X(cuGraphLaunch, cuGraphLaunch, CUgraphExec_st*, CUstream_st*)                                  \
  X(cuInit, cuInit, unsigned)                                                                     \
  X(cuLaunchKernel, cuLaunchKernel, CUfunc_st*, unsigned, unsigned, unsigned, unsigned, unsigned, \
    unsigned, unsigned, CUstream_st*, void**, void**)                                             \
  X(cuMemAlloc, cuMemAlloc_v2, Address*, std::size_t)                                             \
  X(cuMemAllocHost, cuMemAllocHost_v2, void**, std::size_t)                                       \
  X(cuMemFree, cuMemFree_v2, Address)                                                             \
  X(cuMemGetInfo, cuMemGetInfo_v2, std::size_t*, std::size_t*)                                    \
  X(cuMemcpyDtoDAsync, cuMemcpyDtoDAsync_v2, Address, Address, std::size_t, CUstream_st*)         \
  X(cuMemcpyDtoHAsync, cuMemcpyDtoHAsync_v2, void*, Address, std::size_t, CUstream_st*)           \
  X(cuMemcpyHtoDAsync, cuMemcpyHtoDAsync_v2, Address, const void*, std::size_t, CUstream_st*)     \
  X(cuModuleGetFunction, cuModuleGetFunction, CUfunc_st**, CUmod_st*, const char*)                \
  X(cuModuleGetGlobal, cuModuleGetGlobal_v2, Address*, std::size_t*, CUmod_st*, const char*)      \
  X(cuModuleLoadData, cuModuleLoadData, CUmod_st**, const void*)                                  \
  X(cuModuleUnload, cuModuleUnload, CUmod_st*)                                                    \
  X(cuStreamBeginCapture, cuStreamBeginCapture_v2, CUstream_st*, int)                             \
  X(cuStreamCreate, cuStreamCreate, CUstream_st**, unsigned)                                      \
  X(cuStreamEndCapture, cuStreamEndCapture, CUstream_st*, CUgraph_st**)                           \
  X(cuStreamSynchronize, cuStreamSynchronize, CUstream_st*)                                       \
  X(cuStreamWaitEvent, cuStreamWaitEvent, CUstream_st*, CUevent_st*, unsigned)

struct Driver {
#define CROTON_DECLARE(name, symbol, ...) int (*name)(__VA_ARGS__) = nullptr;
  CROTON_DRIVER_FUNCTIONS(CROTON_DECLARE)
#undef CROTON_DECLARE

  /// Throws a DeviceError, which starts with "cannot `action`", unless `status` is 0.
  void check(int status, const char* action) const;
  std::string describe(int status) const;

  std::string path;
  int devices = 0;
};

/// The driver, started. Throws DeviceError if there is none, no GPU, or `is_forked()`.
const Driver& driver();
/// Whether a parent process had started the driver, which is then of no use to this one.
bool is_forked();
/// The newest CUDA that the driver runs, such as 13000, or 0 without one. Does not start it.
int driver_version();

}  // namespace croton::runtime::gpu
