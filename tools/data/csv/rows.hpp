#pragma once

// From the bytes of a CSV file to rows of cells.

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace croton::data {

/// Throws a FormatError that begins with "path:line: ".
[[noreturn]] void refuse_line(const std::string& path, std::int64_t line, const std::string& fault);

/// A cell in quotes for a message, cut short if it is long.
std::string shown(std::string_view cell);

/// The bytes as UTF-8 with no byte-order mark. They may be UTF-16 with one, or Windows-1252.
std::string decoded(std::string bytes, const std::string& path);

struct Row {
  /// Without the spaces and quotes around them. A quote within is still doubled.
  std::vector<std::string_view> cells;
  /// Where it begins, from 1.
  std::int64_t line = 0;
  /// What is wrong with its quotes, or null.
  const char* fault = nullptr;

  /// The number of cells up to the last that holds anything.
  std::size_t extent() const;
};

/// A line that begins with a '#' of its own, which "#id" and "#N/A" do not.
bool is_comment(const Row& row);

/// A place in the text. A copy reads the same rows again.
class RowReader {
 public:
  explicit RowReader(std::string_view text) : rest_(text) {}

  /// Moves past the line, whatever it holds, and gives it.
  std::string_view take_line();
  bool at_end() const { return rest_.empty(); }
  /// The next row that is not blank, if there is one. A space as the separator stands for any run
  /// of spaces and tabs. A row of empty cells is blank unless it has `empty_width` or more, which
  /// for one cell takes a line `""`, as pandas writes it.
  bool read(char separator, Row& row, std::size_t empty_width = SIZE_MAX);

 private:
  void read_any(char separator, Row& row);
  std::string_view take_quoted(Row& row);
  void take_line_end();

  std::string_view rest_;
  std::int64_t line_ = 1;
};

}  // namespace croton::data
