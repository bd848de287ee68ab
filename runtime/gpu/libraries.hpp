#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <string_view>

namespace croton::runtime::gpu {

/// cuBLAS and cuDNN on one stream. Each is opened by the first call that needs it. Use it from one
/// thread at a time, and with the device's context current, also to destroy it.
class Libraries {
 public:
  /// Gives device memory aligned to 256 bytes. If there is none, it gives null or throws
  /// DeviceError, and an algorithm that needs less is used.
  using Allocate = std::function<std::shared_ptr<void>(std::size_t bytes)>;

  Libraries(void* stream, Allocate allocate);
  Libraries(const Libraries&) = delete;
  Libraries& operator=(const Libraries&) = delete;
  ~Libraries();

  /// The `library` service of c/services.inc, for the calls of c/calls.inc: gives CT_DONE or
  /// CT_DECLINED, or throws DeviceError. A call that has been made before neither allocates nor
  /// waits, so a CUDA graph may capture it. The scratch that it uses lives as long as this object.
  int call(const std::int64_t* call, int count, void* const* operands);

  /// How many shapes this object has timed. When that grows, `winners` is worth storing.
  std::int64_t timings() const;
  /// The fastest algorithm of every shape that was timed or seeded, as text. It holds for one model
  /// of device, and names cuDNN's version itself.
  std::string winners() const;
  /// Adds what `winners` gave, so that those shapes are not timed again. Damaged lines are skipped.
  void seed(std::string_view winners);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

/// What cudnnGetVersion() gives, or 0 if cuDNN is not installed. It needs no device.
std::int64_t installed_cudnn_version();

/// The file that is used, or why there is none and how to get it.
std::string describe_cublas();
std::string describe_cudnn();

/// The same logic as text for a .cu file, where it follows c/services.inc and calls the linked
/// libraries. It includes their headers itself. The top of c/libraries.inc says how to use it.
std::string libraries_source();

}  // namespace croton::runtime::gpu
