#pragma once

// Numbers as people write them in the cells of a table.

#include <charconv>
#include <optional>
#include <string>

namespace croton::data {

/// The number that the whole text spells, as std::from_chars reads it.
template <class T>
std::optional<T> parsed(std::string_view text) {
  T value{};
  const auto [end, error] = std::from_chars(text.begin(), text.end(), value);
  if (error != std::errc() || end != text.end()) return std::nullopt;
  return value;
}

/// Whether the cell is empty, or says that it has no value.
bool is_missing(std::string_view cell);

/// The cell's number as std::from_chars reads it, if it is one with this decimal mark.
std::optional<std::string> plain_number(std::string_view cell, char decimal);

/// Whether the cell is a number under either decimal mark.
bool is_number(std::string_view cell);

/// Works out a file's decimal mark from all of its cells.
class Marks {
 public:
  explicit Marks(const std::string& path) : path_(path) {}

  /// Throws FormatError if the cell contradicts an earlier one.
  void observe(std::string_view cell, std::int64_t line);
  /// Throws FormatError if some cell, such as 1,234, can be read in two ways.
  char decimal(char separator) const;

 private:
  struct Witness {
    char mark;
    std::string cell;
    std::int64_t line;
  };

  const std::string& path_;
  /// The first cell that proves its mark to be the decimal one.
  std::optional<Witness> proof_;
  /// The first with a point, and the first with a comma, that may also group thousands.
  std::optional<Witness> doubts_[2];
  /// Whether a cell such as 1,234.5 has shown that this file groups thousands.
  bool has_groups_ = false;
};

}  // namespace croton::data
