#pragma once

// Splitting text into rows of cells, with libcsv.

#include <fmt/core.h>

#include <functional>
#include <string>
#include <vector>

#include "croton/error.hpp"

namespace croton::data {

template <class... Parts>
[[noreturn]] void refuse_line(const std::string& path, std::int64_t line,
                              fmt::format_string<Parts...> fault, Parts&&... parts) {
  throw FormatError(
      fmt::format("{}:{}: {}", path, line, fmt::format(fault, std::forward<Parts>(parts)...)));
}

/// A cell in quotes for a message, cut short if it is long.
std::string shown(std::string_view cell);

/// What is left of a text.
struct Lines {
  std::string_view rest;
  std::int64_t next_number = 1;

  /// Moves past a line, and gives it without its LF, CRLF or CR.
  std::string_view take();
};

struct Row {
  /// At least one, without the spaces and quotes around them.
  std::vector<std::string> cells;
  /// The number and the text of its first line.
  std::int64_t line = 0;
  std::string_view text;
  Lines below;
  /// What is wrong with its form, or null. In a title, that need not be an error.
  const char* fault = nullptr;

  /// The number of cells up to the last that holds anything.
  std::size_t extent() const;
  /// Whether it begins with a '#' of its own, which "#id" and "#N/A" do not.
  bool is_comment() const;
};

/// Calls `visit` for each row until it returns false. Blank lines make no rows. A space as the
/// separator stands for any run of spaces and tabs.
void split_rows(Lines lines, char separator, const std::function<bool(Row&)>& visit);

}  // namespace croton::data
