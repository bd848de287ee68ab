#include "c/text.hpp"

#include <fmt/core.h>

#include <cmath>

namespace croton::codegen {

std::string c_literal(runtime::Number value, DType dtype) {
  if (runtime::is_half(dtype))
    return std::to_string(runtime::half_bits(static_cast<float>(value.real), dtype));
  if (is_unsigned(dtype)) return fmt::format("{}u", static_cast<std::uint64_t>(value.integer));
  if (!is_floating(dtype))
    return value.integer == INT64_MIN ? "(-9223372036854775807 - 1)"
                                      : std::to_string(value.integer);
  if (!std::isfinite(value.real)) {
    return fmt::format("{}{}{}", std::signbit(value.real) ? "-" : "",
                       dtype == float64 ? "(double)" : "",
                       std::isnan(value.real) ? "CT_NAN" : "CT_INF");
  }
  std::string digits = dtype == float32 ? fmt::format("{}", static_cast<float>(value.real))
                                        : fmt::format("{}", value.real);
  if (digits.find_first_of(".e") == std::string::npos) digits += ".0";
  return dtype == float32 ? digits + "f" : digits;
}

std::string c_elements(const Array& values) {
  constexpr std::int64_t kPerLine = 8;
  std::string text = values.size() == 0 ? "0" : "";
  for (std::int64_t i = 0; i < values.size(); ++i) {
    text += i == 0 ? "" : (i % kPerLine == 0 ? ",\n" : ", ");
    text += c_literal(runtime::load(values, i), values.dtype());
  }
  return text;
}

std::string comment_text(std::string_view text) {
  std::string safe;
  for (const char c : text) {
    // Stars could end the comment, question marks form trigraphs, and braces mislead `indented`.
    const bool plain =
        c >= ' ' && c <= '~' && std::string_view("*?\\{}").find(c) == std::string_view::npos;
    safe += plain ? std::string(1, c) : fmt::format("%{:02X}", static_cast<unsigned char>(c));
  }
  return safe;
}

std::string c_string(std::string_view bytes) {
  std::string text = "\"";
  for (const unsigned char byte : bytes) {
    const unsigned lower = byte | 32U;
    if ((lower >= 'a' && lower <= 'z') || (byte >= ',' && byte <= ':') || byte == ' ') {
      text += static_cast<char>(byte);
      continue;
    }
    text += '\\';
    for (const unsigned shift : {6U, 3U, 0U}) text += static_cast<char>('0' + (byte >> shift & 7U));
  }
  return text + '"';
}

std::string join(const std::vector<std::string>& parts, std::string_view separator) {
  std::string text;
  for (const std::string& part : parts)
    text.append(&part == parts.data() ? "" : separator).append(part);
  return text;
}

std::string indented(std::string_view code) {
  std::string text;
  for (std::size_t depth = 0; !code.empty();) {
    const std::string_view line = code.substr(0, code.find('\n'));
    code.remove_prefix(std::min(line.size() + 1, code.size()));
    if (line.starts_with('}') && depth > 0) --depth;
    text.append(line.empty() ? 0 : 2 * depth, ' ').append(line).push_back('\n');
    if (line.ends_with('{')) ++depth;
  }
  return text;
}

}  // namespace croton::codegen
