#pragma once

// Values and users' text, as they are shown to a person.

#include <string>
#include <string_view>

#include "values/number.hpp"

namespace croton::runtime {

/// Floats have seven significant digits.
std::string text_of(Number value, DType dtype);
/// " = 1, 2, 3, ...": up to `most` elements of an array on the host. Empty if it has none.
std::string first_values(const ArrayView& array, std::int64_t most);
/// With control characters escaped, so that the text cannot start a line or drive the terminal.
std::string printable(std::string_view text);

}  // namespace croton::runtime
