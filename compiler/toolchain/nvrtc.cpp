#include "toolchain/nvrtc.hpp"

#include <dlfcn.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <memory>
#include <vector>

#include "croton/error.hpp"
#include "gpu/driver.hpp"
#include "gpu/dynamic_library.hpp"
#include "host/environment.hpp"
#include "toolchain/detachable.hpp"

namespace croton::compiler {
namespace {

using runtime::gpu::DynamicLibrary;

constexpr std::string_view kArchPrefix = "sm_";

/// NVRTC 13 dropped Maxwell, Pascal and Volta.
constexpr int kOldestArchOf13 = 75;

int number_of(const std::string& arch) { return std::stoi(arch.substr(kArchPrefix.size())); }

DynamicLibrary open_library(int arch) {
  const auto remedy = [](const char* versions) {
    return fmt::format(
        "install the CUDA toolkit, version {}, and set CUDA_HOME if it is not in /usr/local/cuda",
        versions);
  };
  // A driver cannot load what a later major version has compiled.
  if (runtime::gpu::driver_version() / 1000 == 12)
    return {"NVRTC", {"libnvrtc.so.12"}, remedy("12 like the driver")};
  if (arch < kOldestArchOf13) return {"NVRTC", {"libnvrtc.so.12", "libnvrtc.so.13"}, remedy("12")};
  return {"NVRTC", {"libnvrtc.so.13", "libnvrtc.so.12"}, remedy("12 or 13")};
}

struct Nvrtc {
  explicit Nvrtc(int arch) : library(open_library(arch)) {
#define CROTON_BIND(name, ...) library.bind(name, #name);
      CROTON_NVRTC_FUNCTIONS(CROTON_BIND)
#undef CROTON_BIND
  }

  std::array<int, 2> numbers() const {
    std::array<int, 2> major_and_minor{};
    nvrtcVersion(major_and_minor.data(), &major_and_minor[1]);
    return major_and_minor;
  }
  std::string version() const { return fmt::format("{}", fmt::join(numbers(), ".")); }
  std::string identity() const { return "NVRTC " + version(); }

  /// NVRTC asks the loader for this file by name, and does not look in its own folder.
  void preload_builtins() const {
    const std::string path = library.path();
    const std::string folder = path.substr(0, path.rfind('/') + 1);
    dlopen((folder + "libnvrtc-builtins.so." + version()).c_str(), RTLD_NOW | RTLD_LOCAL);
  }

  void require_support(const std::string& arch) const {
    int count = 0;
    nvrtcGetNumSupportedArchs(&count);
    std::vector<int> known(count);
    nvrtcGetSupportedArchs(known.data());
    if (std::ranges::count(known, number_of(arch)) > 0) return;
    throw DeviceError(
        fmt::format("{} cannot compile for {}, only for sm_{}: install a CUDA toolkit that can",
                    identity(), arch, fmt::join(known, ", sm_")));
  }

  DynamicLibrary library;
#define CROTON_DECLARE(name, ...) int (*name)(__VA_ARGS__) = nullptr;
  CROTON_NVRTC_FUNCTIONS(CROTON_DECLARE)
#undef CROTON_DECLARE
};

std::string fetch(_nvrtcProgram* program, int (*size_of)(_nvrtcProgram*, std::size_t*),
                  int (*read)(_nvrtcProgram*, char*)) {
  std::size_t size = 0;
  size_of(program, &size);
  std::string bytes(size, '\0');
  if (size > 0) read(program, bytes.data());
  return bytes;
}

Cubin run_nvrtc(const std::string& source, const std::string& arch) {
  const Nvrtc nvrtc(number_of(arch));
  nvrtc.require_support(arch);
  nvrtc.preload_builtins();
  _nvrtcProgram* program = nullptr;
  int status =
      nvrtc.nvrtcCreateProgram(&program, source.c_str(), "kernels.cu", 0, nullptr, nullptr);
  if (status != 0) throw CompileError(fmt::format("NVRTC failed with status {}", status));
  const std::unique_ptr<_nvrtcProgram*, int (*)(_nvrtcProgram**)> owner(&program,
                                                                        nvrtc.nvrtcDestroyProgram);
  const std::string target = "-arch=" + arch;
  std::vector options{target.c_str(), "-std=c++17", "-w", "--ptxas-options=-v"};
  // NVRTC's own cache would start the driver, and keep a second copy of the user's kernels.
  if (nvrtc.numbers() >= std::array{12, 9}) options.push_back("--no-cache");
  status = nvrtc.nvrtcCompileProgram(program, static_cast<int>(options.size()), options.data());
  Cubin cubin{.log = fetch(program, nvrtc.nvrtcGetProgramLogSize, nvrtc.nvrtcGetProgramLog)};
  std::erase(cubin.log, '\0');
  if (status == 0) cubin.bytes = fetch(program, nvrtc.nvrtcGetCUBINSize, nvrtc.nvrtcGetCUBIN);
  if (cubin.bytes.empty())
    throw CompileError(fmt::format("NVRTC failed with status {}:\n{}", status, cubin.log));
  return cubin;
}

}  // namespace

void require_arch(const std::string& arch) {
  const auto number = arch.starts_with(kArchPrefix)
                          ? runtime::parse_count(arch.substr(kArchPrefix.size()))
                          : std::nullopt;
  if (!number || *number > 9999 || arch != fmt::format("sm_{}", *number))
    throw DeviceError(fmt::format("there is no architecture '{}': use one like \"sm_90\"", arch));
}

std::optional<std::string> nvrtc_identity(const std::string& arch) {
  try {
    return Nvrtc(number_of(arch)).identity();
  } catch (const DeviceError&) {
    return std::nullopt;
  }
}

std::string describe_nvrtc() {
  try {
    const Nvrtc nvrtc(kOldestArchOf13);
    return nvrtc.identity() + ", " + nvrtc.library.path();
  } catch (const DeviceError& error) {
    return error.what();
  }
}

Cubin compile_kernels(const std::string& source, const std::string& arch) {
  require_arch(arch);
  const auto cubin = std::make_shared<Cubin>();
  run_detachable(source.size(), [=](const std::atomic<bool>& /*is_abandoned*/) {
    *cubin = run_nvrtc(source, arch);
  });
  return std::move(*cubin);
}

}  // namespace croton::compiler
