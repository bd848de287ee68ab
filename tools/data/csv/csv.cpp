// Reading the rows of a CSV file, once to check their form and once for their values.

#include <cmath>
#include <deque>

#include "data/csv/layout.hpp"
#include "data/csv/numbers.hpp"
#include "data/csv/text.hpp"
#include "data/table.hpp"
#include "data/unzipped.hpp"
#include "values/number.hpp"

namespace croton::data {
namespace {

using runtime::Number;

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
    if (options.skip_footer > 0) find_footer(*options.skip_footer);
  }

  Table run() {
    const std::int64_t rows = check_rows();
    const std::int64_t width = std::ssize(columns_);
    require_room("'" + path_ + "'",
                 rows * width * static_cast<std::int64_t>(itemsize(options_.dtype)),
                 options_.max_bytes);
    const Array values = Array::empty(options_.dtype, {rows, width});
    std::int64_t stored = 0;
    for_each_row([&](const Row& row) {
      for (const std::size_t column : columns_) {
        runtime::store(values, stored, value_of(row, column, stored < width));
        ++stored;
      }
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
      const bool is_skipped = names[i].starts_with('#');
      const bool numbers_the_rows = i == 0 && names[i] == "#";
      if (!is_skipped && !names[i].empty()) columns_.push_back(i);
      if (is_skipped && !numbers_the_rows && options_.names.empty()) lead_of_numbers_[i] = 0;
    }
    if (columns_.empty())
      throw FormatError(title + ": every column is skipped, as its name starts with '#'");
    const std::size_t last = std::ranges::max(columns_);
    // A first column that is skipped may hold anything, so only a short row is a comment there.
    if (std::ranges::min(columns_) > 0) longest_comment_ = last;
    // Remarks at the end may be left out, but other cells would shift.
    fewest_cells_ = names.size();
    while (fewest_cells_ > last + 1 && names[fewest_cells_ - 1].starts_with('#')) --fewest_cells_;
  }

  void for_each_row(const std::function<void(Row&)>& visit) const {
    const std::size_t width = layout_.names.size();
    split_rows(layout_.data, layout_.separator, [&](Row& row) {
      if (row.line >= footer_line_) return false;
      // Spreadsheets pad blank rows with separators, but so do tables whose values may be missing.
      // In a single column, pandas writes a missing value as "".
      const bool may_be_missing =
          width == 1 ? row.text.starts_with('"') : options_.missing && row.cells.size() >= width;
      const bool is_blank = row.extent() == 0 && !may_be_missing;
      const bool is_comment = row.is_comment() && row.cells.size() <= longest_comment_;
      if (row.fault != nullptr || !(is_blank || is_comment)) visit(row);
      return true;
    });
  }

  void find_footer(std::int64_t rows) {
    std::deque<std::int64_t> lines;
    for_each_row([&](const Row& row) {
      if (row.extent() > 0) lines.push_back(row.line);
      if (std::ssize(lines) > rows) lines.pop_front();
    });
    if (!lines.empty()) footer_line_ = lines.front();
  }

  /// Counts them too, and settles the decimal mark.
  std::int64_t check_rows() {
    std::int64_t rows = 0;
    Marks marks(path_);
    Row last_filled;
    for_each_row([&](Row& row) {
      ++rows;
      check_form(row);
      for (auto& [column, lead] : lead_of_numbers_) {
        if (column >= row.cells.size()) break;
        if (!is_missing(row.cells[column])) lead += is_number(row.cells[column]) ? 1 : -1;
      }
      if (!options_.decimal) {
        for (const std::size_t column : columns_) marks.observe(row.cells[column], row.line);
      }
      if (row.extent() > 0) std::swap(last_filled, row);
    });
    if (rows == 0) throw FormatError(fmt::format("'{}' has no rows of numbers", path_));
    if (!options_.skip_footer) refuse_totals(last_filled);
    refuse_skipped_numbers();
    decimal_ = options_.decimal ? options_.decimal->front() : marks.decimal(layout_.separator);
    return rows;
  }

  void check_form(const Row& row) const {
    if (row.fault != nullptr) refuse_line(path_, row.line, "{}", row.fault);
    const std::vector<std::string>& names = layout_.names;
    const std::size_t extent = row.extent();
    if (extent > names.size() || row.cells.size() < fewest_cells_) {
      const std::size_t count = extent > names.size() ? extent : row.cells.size();
      refuse_line(path_, row.line,
                  "the row has {} cell{} separated by {:?}, but the table has {} columns. Mend it, "
                  "or if it is a note below the table, give skip_footer=",
                  count, count == 1 ? "" : "s", layout_.separator, names.size());
    }
    // A first column without a name labels the rows, as pandas and R write them.
    for (std::size_t i = 1; options_.columns.empty() && i < extent; ++i) {
      if (!names[i].empty() || row.cells[i].empty()) continue;
      refuse_line(path_, row.line,
                  "column {} holds {}, but has no name: name it, or choose columns=", i + 1,
                  shown(row.cells[i]));
    }
  }

  /// A '#' marks remarks, but also stands for "number of", and for a header in a comment.
  void refuse_skipped_numbers() const {
    for (const auto& [column, lead] : lead_of_numbers_) {
      if (lead <= 0) continue;
      refuse_line(path_, layout_.header_line,
                  "column {} holds numbers, but its '#' may mark it to be skipped: list the "
                  "columns to read in columns=, or take the '#' away",
                  shown(layout_.names[column]));
    }
  }

  void refuse_totals(const Row& row) const {
    for (const std::string_view cell : row.cells) {
      for (const std::string_view word : {"total", "totals", "grand total", "sum"}) {
        if (!same_but_for_case(cell.substr(0, cell.find(':')), word)) continue;
        refuse_line(path_, row.line,
                    "the last row says {}, so it may not be data: give skip_footer=1 to leave it "
                    "out, or skip_footer=0 to read it",
                    shown(cell));
      }
    }
  }

  Number value_of(const Row& row, std::size_t column, bool is_first_row) const {
    const std::string_view cell = row.cells[column];
    // Most cells need no rewriting. std::from_chars would also take "nan(...)".
    if (decimal_ == '.' && !cell.ends_with(')')) {
      if (const std::optional<Number> value = fitted(cell, options_.dtype)) return *value;
    }
    const std::optional<std::string> plain = plain_number(cell, decimal_);
    if (const auto value = plain ? fitted(*plain, options_.dtype) : std::nullopt) return *value;
    if (missing_ && is_missing(cell)) return *missing_;

    std::string fault = fmt::format("column {} ", shown(layout_.names[column]));
    if (is_missing(cell)) {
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
    refuse_line(path_, row.line, "{}", fault);
  }

  const std::string& path_;
  const CsvOptions& options_;
  Layout layout_;
  std::vector<std::size_t> columns_;
  std::size_t longest_comment_ = SIZE_MAX;
  std::size_t fewest_cells_ = 0;
  /// For each column that a '#' skips, by how many its numbers outnumber its texts.
  std::map<std::size_t, std::int64_t> lead_of_numbers_;
  std::int64_t footer_line_ = INT64_MAX;
  char decimal_ = '.';
  std::optional<Number> missing_ =
      options_.missing ? fitted(*options_.missing, options_.dtype) : std::nullopt;
};

void check_options(const CsvOptions& options) {
  if (const std::string separator = options.separator.value_or(",");
      separator.size() != 1 || separator.find_first_of("\"\r\n") == 0) {
    throw Error("read_csv: the separator must be one character, and no quote or line end, not " +
                shown(separator));
  }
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
  const std::string text = read_text(path, options);
  return Reading(text, path, options).run();
}

}  // namespace croton::data
