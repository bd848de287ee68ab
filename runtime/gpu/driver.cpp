#include "gpu/driver.hpp"

#include <fmt/core.h>

#include <atomic>
#include <memory>

#include "croton/error.hpp"
#include "gpu/dynamic_library.hpp"
#include "host/fork_safe_mutex.hpp"

namespace croton::runtime::gpu {
namespace {

constexpr const char* kRemedy =
    "install NVIDIA's driver for CUDA 12 or later, or use device=\"cpu\"";

constinit std::atomic<const Driver*> started = nullptr;
constinit std::atomic<bool> forked = false;

DynamicLibrary open_library() { return {"the CUDA driver", {"libcuda.so.1"}, kRemedy}; }

std::unique_ptr<Driver> start() {
  const DynamicLibrary library = open_library();
  auto api = std::make_unique<Driver>();
#define CROTON_BIND(name, symbol, ...) library.bind(api->name, #symbol);
  CROTON_DRIVER_FUNCTIONS(CROTON_BIND)
#undef CROTON_BIND
  api->path = library.path();
  int status = api->cuInit(0);
  if (status == 0) status = api->cuDeviceGetCount(&api->devices);
  if (status == kStubLibrary) {
    throw DeviceError(
        fmt::format("{} is the toolkit's stub, not a CUDA driver: {}", api->path, kRemedy));
  }
  if (status == kNoDevice || (status == 0 && api->devices == 0)) {
    throw DeviceError(
        "the CUDA driver finds no GPU: check nvidia-smi and CUDA_VISIBLE_DEVICES, or use "
        "device=\"cpu\"");
  }
  if (status != 0) {
    throw DeviceError(
        fmt::format("cannot start the CUDA driver ({}): check nvidia-smi, or use device=\"cpu\"",
                    api->describe(status)));
  }
  pthread_atfork(nullptr, nullptr, [] { forked = true; });
  return api;
}

}  // namespace

std::string Driver::describe(int status) const {
  const char* text = nullptr;
  cuGetErrorString(status, &text);
  return fmt::format("CUDA error {}: {}", status, text != nullptr ? text : "unknown");
}

void Driver::check(int status, const char* action) const {
  if (status == 0) return;
  const char* remedy = "";
  if (status == kOutOfMemory) {
    remedy = ": free some of the GPU's memory";
  } else if (status == kInvalidImage || status == kNoBinaryForGpu) {
    remedy = ": update the driver, or install the NVRTC of the driver's CUDA version";
  } else if (status >= 700 && status < 720) {
    remedy = ": a kernel failed, and this process may have to restart to use the GPU again";
  }
  throw DeviceError(fmt::format("cannot {} ({}){}", action, describe(status), remedy));
}

const Driver& driver() {
  if (forked) {
    throw DeviceError(
        "CUDA was started before this process was forked, so it cannot be used here: start "
        "processes with the method \"spawn\", or fork before the first use of a GPU");
  }
  if (const Driver* api = started.load(std::memory_order_acquire)) return *api;
  const std::scoped_lock lock(fork_safe_mutex<Driver>());
  if (started == nullptr) started = start().release();
  return *started;
}

bool is_forked() { return forked; }

int driver_version() {
  int version = 0;
  try {
    decltype(Driver::cuDriverGetVersion) get = nullptr;
    open_library().bind(get, "cuDriverGetVersion");
    return get(&version) == 0 ? version : 0;
  } catch (const DeviceError&) {
    return 0;
  }
}

}  // namespace croton::runtime::gpu
