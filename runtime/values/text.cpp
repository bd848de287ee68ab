#include "values/text.hpp"

#include <fmt/core.h>

#include <cmath>

#include "values/extents.hpp"

namespace croton::runtime {

std::string text_of(Number value, DType dtype) {
  if (dtype == bool_) return value.integer != 0 ? "true" : "false";
  if (is_floating(dtype)) return std::isnan(value.real) ? "nan" : fmt::format("{:.7g}", value.real);
  if (dtype == uint64) return std::to_string(static_cast<std::uint64_t>(value.integer));
  return std::to_string(value.integer);
}

std::string first_values(const ArrayView& array, std::int64_t most) {
  const std::int64_t count = element_count(array.shape);
  const Array shown =
      Array::borrow(array.dtype, {std::min(count, most)}, const_cast<void*>(array.data));
  std::string text;
  for (std::int64_t i = 0; i < shown.size(); ++i)
    text += (i == 0 ? " = " : ", ") + text_of(load(shown, i), array.dtype);
  return count > most ? text + ", ..." : text;
}

std::string printable(std::string_view text) {
  std::string shown;
  for (const char letter : text) {
    const auto code = static_cast<unsigned char>(letter);
    shown += code >= ' ' && code != 127 ? std::string(1, letter) : fmt::format("\\x{:02x}", code);
  }
  return shown;
}

}  // namespace croton::runtime
