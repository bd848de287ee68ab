#include "data/elements.hpp"

#include <fmt/core.h>

#include <bit>

#include "croton/error.hpp"
#include "host/reading.hpp"
#include "values/extents.hpp"

namespace croton::data {
namespace {

static_assert(std::endian::native == std::endian::little);

/// Puts elements into this machine's byte order, and bools to 0 or 1.
void make_native(const Array& array, bool big_endian) {
  const std::span bytes(static_cast<std::uint8_t*>(array.data()), array.nbytes());
  const std::size_t width = itemsize(real_type(array.dtype()));
  for (std::size_t at = 0; big_endian && width > 1 && at < bytes.size(); at += width)
    std::ranges::reverse(bytes.subspan(at, width));
  if (array.dtype() != bool_) return;
  for (std::uint8_t& byte : bytes) byte = byte != 0 ? 1 : 0;
}

Array from_fortran_order(const Array& array) {
  runtime::Extents strides =
      runtime::dense_strides(runtime::Extents(array.shape().rbegin(), array.shape().rend()));
  std::ranges::reverse(strides);
  for (std::int64_t& stride : strides) stride *= static_cast<std::int64_t>(itemsize(array.dtype()));
  return Array::copy_of(array.view(), strides);
}

[[noreturn]] void fail_truncated(const Elements& elements) {
  throw FormatError(fmt::format("{} is truncated: {}", elements.title, elements.claim()));
}

}  // namespace

std::string Elements::claim() const {
  return fmt::format("its header promises {}{}", name_of(dtype), runtime::describe(shape));
}

std::int64_t Elements::checked_bytes(std::optional<std::int64_t> available) const {
  if (shape.size() > runtime::kMostStoredAxes) {
    throw FormatError(fmt::format("{} has {} axes, and the limit is {}", title, shape.size(),
                                  runtime::kMostStoredAxes));
  }
  std::int64_t bytes = 0;
  try {
    bytes = runtime::element_count(shape) * static_cast<std::int64_t>(itemsize(dtype));
  } catch (const ShapeError&) {
    throw FormatError(
        fmt::format("{} is damaged: {}, which is larger than any memory", title, claim()));
  }
  if (bytes > available.value_or(bytes)) fail_truncated(*this);
  return bytes;
}

bool Elements::are_native(std::string_view bytes) const {
  const std::size_t width = itemsize(dtype);
  if ((big_endian && width > 1) || (fortran_order && shape.size() > 1)) return false;
  if (dtype == bool_) return std::ranges::all_of(bytes, [](unsigned char c) { return c <= 1; });
  return reinterpret_cast<std::uintptr_t>(bytes.data()) % width == 0;
}

Array Elements::read(const runtime::Source& source) const {
  const Array array = Array::empty(dtype, shape);
  if (!runtime::read_exactly(source, array.data(), array.nbytes())) fail_truncated(*this);
  make_native(array, big_endian);
  return fortran_order && shape.size() > 1 ? from_fortran_order(array) : array;
}

}  // namespace croton::data
