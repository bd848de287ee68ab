#include "values/placement.hpp"

#include <fmt/core.h>

#include <climits>
#include <cstring>

#include "croton/error.hpp"
#include "gpu/device.hpp"
#include "host/environment.hpp"
#include "values/extents.hpp"
#include "values/number.hpp"

namespace croton::runtime {

using gpu::Device;

int parse_device(std::string_view name) {
  constexpr std::string_view kPrefix = "cuda:";
  if (name == "cpu") return kHostMemory;
  if (name == "cuda") return 0;
  const auto number =
      name.starts_with(kPrefix) ? parse_count(name.substr(kPrefix.size())) : std::nullopt;
  if (number && *number <= INT_MAX) return static_cast<int>(*number);
  throw DeviceError(fmt::format(R"(there is no device '{}': use "cpu", "cuda" or "cuda:N")", name));
}

std::string device_name(int device) {
  return device == kHostMemory ? "cpu" : fmt::format("cuda:{}", device);
}

bool is_usable_on(int device, const ArrayView& view) {
  constexpr std::uintptr_t kPackBytes = 16;
  return view.device == device &&
         (device == kHostMemory || reinterpret_cast<std::uintptr_t>(view.data) % kPackBytes == 0);
}

Array empty_on(int device, DType dtype, std::span<const std::int64_t> shape) {
  if (device == kHostMemory) return Array::empty(dtype, {shape.begin(), shape.end()});
  const auto memory = Device::get(device).allocate(element_count(shape) * itemsize(dtype));
  return Array::borrow(dtype, {shape.begin(), shape.end()}, memory.get(), memory, device);
}

Array copy_to(int device, DType dtype, const ArrayView& from) {
  Array result = empty_on(device, dtype, from.shape);
  if (dtype == from.dtype) {
    copy_into(result.view(), from.data, from.device);
    return result;
  }
  const Array given =
      Array::borrow(from.dtype, result.shape(), const_cast<void*>(from.data), nullptr, from.device);
  const Array converted = device == kHostMemory ? result : Array::empty(dtype, result.shape());
  convert_all(given.to("cpu"), converted);
  copy_into(result.view(), converted.data(), kHostMemory);
  return result;
}

void copy_into(const ArrayView& to, const void* from, int from_device) {
  void* const target = const_cast<void*>(to.data);
  const std::size_t bytes = element_count(to.shape) * itemsize(to.dtype);
  if (bytes == 0 || (target == from && to.device == from_device)) return;
  if (to.device == kHostMemory && from_device == kHostMemory) {
    std::memmove(target, from, bytes);
  } else if (to.device == kHostMemory) {
    Device::get(from_device).download(target, from, bytes);
  } else if (from_device == kHostMemory) {
    Device::get(to.device).upload(target, from, bytes);
  } else if (from_device == to.device) {
    Device::get(to.device).copy(target, from, bytes);
  } else {
    const Array staged = copy_to(kHostMemory, to.dtype, {to.dtype, to.shape, from, from_device});
    Device::get(to.device).upload(target, staged.data(), bytes);
  }
}

}  // namespace croton::runtime
