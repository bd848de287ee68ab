#include <fmt/core.h>
#include <unistd.h>

#include "actions.hpp"
#include "collectives/open_mpi.hpp"
#include "croton/cache.hpp"
#include "croton/error.hpp"
#include "format/model.hpp"
#include "gpu/device.hpp"
#include "host/descriptor.hpp"
#include "host/host.hpp"
#include "host/library.hpp"
#include "host/process.hpp"
#include "host/usable_cpus.hpp"
#include "support/support.hpp"
#include "tflite/format/model.hpp"
#include "toolchain/nvrtc.hpp"
#include "toolchain/toolchain.hpp"

namespace croton::cli {
namespace {

/// Compiles and loads a real program, which also tells the lanes that generated code gets.
std::string trial_compilation() {
  const std::string source =
      codegen::Support().text() +
      "__attribute__((visibility(\"default\"))) const int croton_lanes = CT_LANES;\n";
  const runtime::Library library(
      compiler::compile(compiler::open_toolchain(), compiler::Target::current(), source));
  const auto* lanes = static_cast<const int*>(library.symbol("croton_lanes"));
  if (lanes == nullptr) throw CompileError("the compiler's output lacks the program");
  return fmt::format("works, with {} float32 lanes", *lanes);
}

std::string threads() {
  return fmt::format("{}, on {} usable CPUs (CROTON_THREADS sets it)", runtime::host().workers,
                     runtime::usable_cpus());
}

/// The folder itself, or the nearest one above it that exists.
std::string nearest_existing(std::string path) {
  while (access(path.c_str(), F_OK) != 0 && errno == ENOENT) {
    const std::size_t slash = path.rfind('/');
    if (slash == 0 || slash == std::string::npos) return slash == 0 ? "/" : ".";
    path.resize(slash);
  }
  return path;
}

std::string cache_state() {
  const cache::Info info = cache::info();
  const std::string existing = nearest_existing(info.directory);
  if (access(existing.c_str(), W_OK | X_OK) != 0) {
    const std::string cause = runtime::last_system_error();
    return fmt::format(
        "{}, {} entries, cannot be written ({}), so new code is not kept: set CROTON_CACHE_DIR",
        info.directory, info.entries, cause);
  }
  if (existing != info.directory) return info.directory + ", to be made on first use";
  return fmt::format("{}, {} entries, {} of {} bytes", info.directory, info.entries, info.bytes,
                     info.limit);
}

/// A machine without a GPU is healthy all the same.
std::string cuda_driver() {
  try {
    const runtime::gpu::Driver& driver = runtime::gpu::driver();
    const int version = runtime::gpu::driver_version();
    std::string text = fmt::format("CUDA driver: for CUDA {}.{}, {}\n", version / 1000,
                                   version % 1000 / 10, driver.path);
    for (int i = 0; i < driver.devices; ++i) {
      const runtime::gpu::Device& device = runtime::gpu::Device::get(i);
      text += fmt::format("cuda:{}: {}, {}\n", i, device.model(), device.arch());
    }
    return text;
  } catch (const DeviceError& absence) {
    return absence.what();
  }
}

std::string mpi() {
  try {
    const runtime::OpenMpi opened;
    return "available";
  } catch (const Error& absence) {
    return absence.what();
  }
}

std::string graphviz() {
  return runtime::find_program("dot").value_or(
      "not found, and only SVG needs it (on Debian: apt install graphviz)");
}

}  // namespace

bool doctor() {
  bool healthy = true;
  const auto report = [&](const char* title, std::string (*examine)()) {
    try {
      const std::string found = examine();
      fmt::print("{}", found.ends_with('\n') ? found : fmt::format("{}: {}\n", title, found));
    } catch (const Error& problem) {
      fmt::print("{}: PROBLEM: {}\n", title, problem.what());
      healthy = false;
    }
  };
  fmt::print("version: {}\n", CROTON_VERSION);
  report("toolchains", compiler::describe_toolchains);
  report("compiling", trial_compilation);
  report("threads", threads);
  report("cache", cache_state);
  fmt::print("onnx: {}\n", onnx::is_available() ? "available" : onnx::kUnavailable);
  fmt::print("tflite: {}\n", tflite::is_available() ? "available" : tflite::kUnavailable);
  report("Graphviz", graphviz);
  report("MPI", mpi);
  report("CUDA driver", cuda_driver);
  report("NVRTC", compiler::describe_nvrtc);
  report("cuBLAS", runtime::gpu::describe_cublas);
  report("cuDNN", runtime::gpu::describe_cudnn);
  return healthy;
}

}  // namespace croton::cli
