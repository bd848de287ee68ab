#pragma once

// Numbers as people write them in the cells of a table.

#include <optional>
#include <string>
#include <string_view>

namespace croton::data {

/// Whether the cell is empty, or says that it has no value.
bool is_missing(std::string_view cell);

/// The cell's number as std::from_chars reads it, if it is one with this decimal mark. With
/// `grouping`, the other mark may stand between thousands. The result may point into `room`.
std::optional<std::string_view> plain_number(std::string_view cell, char decimal, bool grouping,
                                             std::string& room);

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
  /// Whether a cell has shown beyond doubt that the other mark groups thousands.
  bool grouping() const { return grouping_; }

 private:
  struct Witness {
    std::string_view cell;
    std::int64_t line = 0;

    explicit operator bool() const { return line > 0; }
  };

  [[noreturn]] void refuse_doubtful(const Witness& witness) const;

  const std::string& path_;
  /// For the point and then the comma: the first cell that proves it the decimal mark, and the
  /// first in which it could be either.
  Witness certain_[2];
  Witness doubtful_[2];
  bool grouping_ = false;
};

}  // namespace croton::data
