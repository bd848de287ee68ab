#pragma once

// Memory that may be the host's or a GPU's. A device is kHostMemory or the number of a GPU.

#include <string_view>

#include "croton/array.hpp"

namespace croton::runtime {

/// Reads "cpu", "cuda" or "cuda:N", without asking whether that exists. Throws DeviceError.
int parse_device(std::string_view name);
std::string device_name(int device);

/// Whether code on `device` can use the elements where they are. A GPU's needs them aligned to 16.
bool is_usable_on(int device, const ArrayView& view);
Array empty_on(int device, DType dtype, std::span<const std::int64_t> shape);
/// A copy on `device`, with elements of type `dtype`.
Array copy_to(int device, DType dtype, const ArrayView& from);
/// Copies as many elements as `to` has, between any two devices.
void copy_into(const ArrayView& to, const void* from, int from_device);

}  // namespace croton::runtime
