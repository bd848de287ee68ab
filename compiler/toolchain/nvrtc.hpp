#pragma once

#include <optional>
#include <string>

struct _nvrtcProgram;

// The part of nvrtc.h that Croton uses: each function's name and parameters. All give a status.
#define CROTON_NVRTC_FUNCTIONS(X)                                                           \
  X(nvrtcCompileProgram, _nvrtcProgram*, int, const char* const*)                           \
  X(nvrtcCreateProgram, _nvrtcProgram**, const char*, const char*, int, const char* const*, \
    const char* const*)                                                                     \
  X(nvrtcDestroyProgram, _nvrtcProgram**)                                                   \
  X(nvrtcGetCUBIN, _nvrtcProgram*, char*)                                                   \
  X(nvrtcGetCUBINSize, _nvrtcProgram*, std::size_t*)                                        \
  X(nvrtcGetNumSupportedArchs, int*)                                                        \
  X(nvrtcGetProgramLog, _nvrtcProgram*, char*)                                              \
  X(nvrtcGetProgramLogSize, _nvrtcProgram*, std::size_t*)                                   \
  X(nvrtcGetSupportedArchs, int*)                                                           \
  X(nvrtcVersion, int*, int*)

namespace croton::compiler {

struct Cubin {
  std::string bytes;
  /// Each kernel's registers and spills, as ptxas reports them.
  std::string log;
};

/// Throws DeviceError unless `arch` has the form of "sm_90".
void require_arch(const std::string& arch);

/// The one that compiles for `arch`, such as "NVRTC 13.0", or nothing if none is installed.
std::optional<std::string> nvrtc_identity(const std::string& arch);
/// The version and the file, or how to get it.
std::string describe_nvrtc();

/// Needs no GPU. Throws DeviceError without an NVRTC that knows `arch`, and else CompileError.
Cubin compile_kernels(const std::string& source, const std::string& arch);

}  // namespace croton::compiler
