#pragma once

// Spelling things in C.

#include <string>
#include <vector>

#include "ir/sizes.hpp"
#include "support/support.hpp"
#include "values/number.hpp"

namespace croton::codegen {

/// Reads back as exactly this value, in the type that stores `dtype`.
std::string c_literal(runtime::Number value, DType dtype);
/// The elements, separated by commas, in lines.
std::string c_elements(const Array& values);
/// The user's text, with nothing left in it that could end a comment or continue a line.
std::string comment_text(std::string_view text);
/// A string literal that holds exactly these bytes.
std::string c_string(std::string_view bytes);
std::string join(const std::vector<std::string>& parts, std::string_view separator = ", ");
/// Indents lines by their braces.
std::string indented(std::string_view code);

}  // namespace croton::codegen
