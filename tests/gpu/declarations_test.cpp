// Croton's own declarations of the driver and NVRTC, against the toolkit's headers.

#include <cuda.h>
#include <doctest/doctest.h>
#include <nvrtc.h>

#include <string_view>
#include <type_traits>

#include "gpu/driver.hpp"
#include "toolchain/nvrtc.hpp"

namespace {

namespace gpu = croton::runtime::gpu;

template <class T>
using Plain =
    std::conditional_t<std::is_enum_v<T> && sizeof(T) == sizeof(int), int, std::remove_const_t<T>>;

/// The type of a function, with `int` for each enum.
template <class Result, class... Parameters>
auto without_enums(Result (*)(Parameters...)) -> Plain<Result> (*)(Plain<Parameters>...);

#define SPELLING(name) #name
#define CHECK_TYPE(name, ...) \
  CHECK_MESSAGE((std::is_same_v<decltype(without_enums(name)), int (*)(__VA_ARGS__)>), #name);
#define CHECK_SYMBOL(name, symbol, ...)               \
  CHECK(std::string_view(SPELLING(name)) == #symbol); \
  CHECK_TYPE(name, __VA_ARGS__)

TEST_CASE("functions have the headers' symbols and types") {
  using gpu::Address;
  CROTON_DRIVER_FUNCTIONS(CHECK_SYMBOL)
  CROTON_NVRTC_FUNCTIONS(CHECK_TYPE)
}

TEST_CASE("constants have the headers' values") {
  CHECK(gpu::kOutOfMemory == CUDA_ERROR_OUT_OF_MEMORY);
  CHECK(gpu::kStubLibrary == CUDA_ERROR_STUB_LIBRARY);
  CHECK(gpu::kNoDevice == CUDA_ERROR_NO_DEVICE);
  CHECK(gpu::kInvalidImage == CUDA_ERROR_INVALID_IMAGE);
  CHECK(gpu::kNoBinaryForGpu == CUDA_ERROR_NO_BINARY_FOR_GPU);
  CHECK(gpu::kCapabilityMajor == CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR);
  CHECK(gpu::kCapabilityMinor == CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR);
  CHECK(gpu::kNonBlockingStream == CU_STREAM_NON_BLOCKING);
  CHECK(gpu::kEventWithoutTiming == CU_EVENT_DISABLE_TIMING);
  CHECK(gpu::kRecordInGraph == CU_EVENT_RECORD_EXTERNAL);
  CHECK(gpu::kRelaxedCapture == CU_STREAM_CAPTURE_MODE_RELAXED);
}

}  // namespace
