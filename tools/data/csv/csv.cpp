// Reading the rows of a CSV file, once to check their form and once for their values.

#include <fmt/core.h>

#include <charconv>
#include <cmath>
#include <deque>

#include "croton/error.hpp"
#include "data/csv/layout.hpp"
#include "data/csv/numbers.hpp"
#include "data/table.hpp"
#include "data/unzipped.hpp"
#include "values/number.hpp"

namespace croton::data {
namespace {

using runtime::Number;

std::string separator_name(char separator) {
  if (separator == '\t') return "tabs";
  return separator == ' ' ? "spaces" : fmt::format("'{}'", separator);
}

template <class T>
std::optional<T> parsed(std::string_view text) {
  T value{};
  const auto [end, error] = std::from_chars(text.begin(), text.end(), value);
  if (error != std::errc() || end != text.end()) return std::nullopt;
  return value;
}

/// Empty unless the type holds the value, which a float may round.
std::optional<Number> fitted(double value, DType dtype) {
  if (is_floating(dtype)) {
    const Number number = runtime::narrow({.real = value}, dtype);
    if (std::isinf(number.real) != std::isinf(value)) return std::nullopt;
    return number;
  }
  const Number number = runtime::convert({.real = value}, float64, dtype);
  constexpr double kLastExact = 0x1p53;
  if (std::abs(value) > kLastExact || runtime::convert(number, dtype, float64).real != value)
    return std::nullopt;
  return number;
}

std::optional<Number> fitted(std::string_view plain, DType dtype) {
  // Through a double, these would lose digits.
  if (const auto value = dtype == int64 ? parsed<std::int64_t>(plain) : std::nullopt)
    return Number{.integer = *value};
  if (const auto value = dtype == uint64 ? parsed<std::uint64_t>(plain) : std::nullopt)
    return Number{.integer = static_cast<std::int64_t>(*value)};
  if (const auto value = parsed<double>(plain)) return fitted(*value, dtype);
  if (const auto tiny = parsed<long double>(plain); tiny && std::abs(*tiny) < 1)
    return fitted(static_cast<double>(*tiny), dtype);
  return std::nullopt;
}

class Reading {
 public:
  Reading(std::string_view text, const std::string& path, const CsvOptions& options)
      : path_(path), options_(options), layout_(find_layout(text, path, options)) {
    choose_columns();
  }

  Table run() {
    const std::int64_t rows = count_rows();
    Marks marks(path_);
    for_each_row(rows, [&](const Row& row, std::int64_t /*index*/) {
      check_form(row);
      if (options_.decimal) return;
      for (const std::size_t column : columns_) marks.observe(row.cells[column], row.line);
    });
    refuse_skipped_numbers(rows);
    decimal_ = options_.decimal ? options_.decimal->front() : marks.decimal(layout_.separator);
    grouping_ = options_.decimal || marks.grouping();

    const std::int64_t width = std::ssize(columns_);
    require_room("'" + path_ + "'",
                 rows * width * static_cast<std::int64_t>(itemsize(options_.dtype)),
                 options_.max_bytes);
    const Array values = Array::empty(options_.dtype, {rows, width});
    for_each_row(rows, [&](const Row& row, std::int64_t index) {
      for (std::int64_t i = 0; i < width; ++i)
        runtime::store(values, index * width + i, value_of(row, columns_[i], index == 0));
    });
    std::vector<std::string> names;
    names.reserve(columns_.size());
    for (const std::size_t column : columns_) names.push_back(layout_.names[column]);
    return {std::move(names), values};
  }

 private:
  void choose_columns() {
    const std::vector<std::string>& names = layout_.names;
    const std::string title =
        fmt::format("{}:{}", path_, std::max<std::int64_t>(layout_.header_line, 1));
    columns_ = positions_of(names, options_.columns, title);
    for (std::size_t i = 0; options_.columns.empty() && i < names.size(); ++i) {
      if (!names[i].empty() && !names[i].starts_with('#')) columns_.push_back(i);
    }
    if (columns_.empty())
      throw FormatError(title + ": every column is skipped, as its name starts with '#'");
    reads_first_ = std::ranges::count(columns_, 0) > 0;
    last_column_ = std::ranges::max(columns_);
    // Remarks at the end may be left out, but other cells would shift.
    fewest_cells_ = names.size();
    while (fewest_cells_ > last_column_ + 1 && names[fewest_cells_ - 1].starts_with('#'))
      --fewest_cells_;
  }

  bool read(RowReader& reader, Row& row) const {
    // Spreadsheets pad blank rows with separators, but so do tables whose values may be missing.
    const std::size_t width = layout_.names.size();
    while (reader.read(layout_.separator, row, options_.missing || width == 1 ? width : SIZE_MAX)) {
      // A first column that is skipped may hold anything.
      if (!is_comment(row) || (!reads_first_ && row.cells.size() > last_column_)) return true;
      if (row.fault != nullptr) refuse_line(path_, row.line, row.fault);
    }
    return false;
  }

  std::int64_t count_rows() const {
    RowReader reader = layout_.data;
    std::int64_t rows = 0;
    // Empty rows neither count towards the footer nor hide a row of totals.
    std::deque<std::int64_t> footer;
    Row last;
    for (Row row; read(reader, row); ++rows) {
      if (row.extent() == 0) continue;
      footer.push_back(rows);
      if (std::ssize(footer) > options_.skip_footer.value_or(0)) footer.pop_front();
      std::swap(last, row);
    }
    if (!options_.skip_footer) refuse_totals(last);
    if (!footer.empty()) rows = footer.front();
    if (rows <= 0) throw FormatError(fmt::format("'{}' has no rows of numbers", path_));
    return rows;
  }

  template <class Visit>
  void for_each_row(std::int64_t rows, const Visit& visit) const {
    RowReader reader = layout_.data;
    Row row;
    for (std::int64_t index = 0; index < rows && read(reader, row); ++index) visit(row, index);
  }

  void check_form(const Row& row) const {
    if (row.fault != nullptr) refuse_line(path_, row.line, row.fault);
    const std::vector<std::string>& names = layout_.names;
    if (row.extent() > names.size() || row.cells.size() < fewest_cells_) {
      const std::size_t count = row.extent() > names.size() ? row.extent() : row.cells.size();
      refuse_line(
          path_, row.line,
          fmt::format("the row has {} cell{} separated by {}, but the table has {} columns", count,
                      count == 1 ? "" : "s", separator_name(layout_.separator), names.size()));
    }
    // A first column without a name labels the rows, as pandas and R write them.
    for (std::size_t i = 1; options_.columns.empty() && i < row.extent(); ++i) {
      if (!names[i].empty() || row.cells[i].empty()) continue;
      refuse_line(path_, row.line,
                  fmt::format("column {} holds {}, but has no name: name it, or choose columns=",
                              i + 1, shown(row.cells[i])));
    }
  }

  /// A '#' marks remarks, but also stands for "number of", and for a header in a comment.
  void refuse_skipped_numbers(std::int64_t rows) const {
    if (!options_.columns.empty() || !options_.names.empty()) return;
    // By how many each column's numbers outnumber its texts.
    std::map<std::size_t, std::int64_t> leads;
    for (std::size_t i = 0; i < layout_.names.size(); ++i) {
      // A first column "#" numbers the rows.
      if (layout_.names[i].starts_with('#') && (i > 0 || layout_.names[i] != "#")) leads[i] = 0;
    }
    if (leads.empty()) return;
    for_each_row(rows, [&](const Row& row, std::int64_t /*index*/) {
      for (auto& [column, lead] : leads) {
        if (column >= row.cells.size()) break;
        if (!is_missing(row.cells[column])) lead += is_number(row.cells[column]) ? 1 : -1;
      }
    });
    for (const auto& [column, lead] : leads) {
      if (lead <= 0) continue;
      refuse_line(path_, layout_.header_line,
                  fmt::format("column {} holds numbers, but its '#' may mark it to be skipped: "
                              "list the columns to read in columns=, or take the '#' away",
                              shown(layout_.names[column])));
    }
  }

  void refuse_totals(const Row& row) const {
    for (const std::string_view cell : row.cells) {
      for (const std::string_view word : {"total", "totals", "grand total", "sum"}) {
        if (!same_but_for_case(cell.substr(0, cell.find(':')), word)) continue;
        refuse_line(path_, row.line,
                    fmt::format("the last row says {}, so it may not be data: give skip_footer=1 "
                                "to leave it out, or skip_footer=0 to read it",
                                shown(cell)));
      }
    }
  }

  Number value_of(const Row& row, std::size_t column, bool is_first_row) {
    const std::string_view cell = row.cells[column];
    const std::optional<std::string_view> plain = plain_number(cell, decimal_, grouping_, room_);
    const bool missing = !plain && is_missing(cell);
    std::optional<Number> value;
    if (plain) value = fitted(*plain, options_.dtype);
    if (missing && options_.missing) value = fitted(*options_.missing, options_.dtype);
    if (value) return *value;

    std::string fault = fmt::format("column {} ", shown(layout_.names[column]));
    if (missing) {
      fault += "has no value: fill it in, or give missing=";
    } else if (plain) {
      fault += fmt::format("holds {}, which {} cannot hold", shown(cell), name_of(options_.dtype));
    } else if (is_number(cell)) {
      fault += fmt::format("holds {}, but the decimal mark is '{}'", shown(cell), decimal_);
    } else {
      fault += fmt::format("holds {}, which is not a number", shown(cell));
      if (is_first_row && layout_.header_line > 0 &&
          cell.find_first_of("0123456789") == std::string_view::npos)
        fault += ": to skip a column, start its name with '#' or leave it out of columns=";
    }
    if (is_first_row && layout_.header_line == 0 && !options_.header)
      fault += ". If this line names the columns, give header=True; if it is a title, skip_rows=";
    refuse_line(path_, row.line, fault);
  }

  const std::string& path_;
  const CsvOptions& options_;
  Layout layout_;
  std::vector<std::size_t> columns_;
  bool reads_first_ = false;
  std::size_t last_column_ = 0;
  std::size_t fewest_cells_ = 0;
  char decimal_ = '.';
  bool grouping_ = false;
  std::string room_;
};

void check_options(const CsvOptions& options) {
  if (options.decimal && *options.decimal != "." && *options.decimal != ",")
    throw Error(
        fmt::format("read_csv: decimal must be '.' or ',', not {}", shown(*options.decimal)));
  if (options.skip_rows < 0 || options.skip_footer.value_or(0) < 0)
    throw Error("read_csv: skip_rows and skip_footer cannot be negative");
  if (options.missing && !fitted(*options.missing, options.dtype)) {
    throw DTypeError(fmt::format("read_csv: missing is {}, which {} cannot hold", *options.missing,
                                 name_of(options.dtype)));
  }
}

}  // namespace

Table read_csv(const std::string& path, const CsvOptions& options) {
  check_options(options);
  const std::string text = decoded(read_unzipped(path, options.max_bytes), path);
  return Reading(text, path, options).run();
}

}  // namespace croton::data
