#include "data/csv/layout.hpp"

#include <fmt/core.h>

#include <functional>

#include "croton/error.hpp"
#include "data/csv/names.hpp"
#include "data/csv/numbers.hpp"

namespace croton::data {
namespace {

constexpr std::size_t kMostRows = 2000;

/// One of the first rows, which are all that the layout is judged by.
struct Sample : Row {
  RowReader start;
  std::size_t numbers = 0;
  std::size_t filled = 0;
  std::size_t missing = 0;

  bool starts_with_hash() const { return cells[0].starts_with('#'); }
  bool could_be_data() const { return !is_comment(*this) && (numbers > 0 || missing == filled); }
};
using Samples = std::vector<Sample>;

Samples sample(RowReader reader, char separator) {
  constexpr std::size_t kRowsOfNumbers = 50;
  constexpr std::size_t kMostCells = 1 << 21;
  Samples rows;
  std::size_t cells = 0;
  for (std::size_t found = 0;
       found < kRowsOfNumbers && cells < kMostCells && rows.size() < kMostRows;) {
    Sample row{.start = reader};
    if (!reader.read(separator, row)) break;
    for (const std::string_view cell : row.cells) {
      if (cell.empty()) continue;
      ++row.filled;
      row.numbers += is_number(cell) ? 1 : 0;
      row.missing += is_missing(cell) ? 1 : 0;
    }
    found += row.could_be_data() ? 1 : 0;
    cells += row.cells.size();
    rows.push_back(std::move(row));
  }
  return rows;
}

/// The commonest measure among the rows of data, or among all if none is. The larger wins a tie.
template <class Measure>
std::size_t typical(const Samples& rows, const Measure& measure) {
  const bool any_data = std::ranges::any_of(rows, &Sample::could_be_data);
  std::map<std::size_t, int> counts;
  for (const Sample& row : rows) counts[measure(row)] += row.could_be_data() == any_data ? 1 : 0;
  std::pair<int, std::size_t> best;
  for (const auto& [value, count] : counts) best = std::max(best, {count, value});
  return best.second;
}

/// Prefers the separator that gives most rows one width, and then the one that leaves most numbers.
char guess_separator(const RowReader& reader) {
  char best = 0;
  std::pair<int, double> best_score;
  for (const char separator : {'\t', ';', '|', ','}) {
    const Samples rows = sample(reader, separator);
    const std::size_t width = typical(rows, [](const Row& row) { return row.cells.size(); });
    std::pair<int, double> score;
    for (const Sample& row : rows) {
      if (width < 2 || row.cells.size() != width || row.fault != nullptr) continue;
      ++score.first;
      score.second += static_cast<double>(row.numbers) / static_cast<double>(row.filled);
    }
    if (score <= best_score) continue;
    best = separator;
    best_score = score;
  }
  if (best != 0) return best;
  return typical(sample(reader, ' '), std::mem_fn(&Row::extent)) > 1 ? ' ' : ',';
}

char take_separator(RowReader& reader, const CsvOptions& options) {
  std::optional<char> stated;
  RowReader after = reader;
  std::string_view line = after.take_line();
  if (line.starts_with('"') && line.size() == 7) line = line.substr(1, 5);
  if (line.starts_with("sep=") && line.size() == 5) {  // As Excel understands it.
    stated = line.back();
    reader = after;
  }
  if (!options.separator) return stated ? *stated : guess_separator(reader);
  const std::string& given = *options.separator;
  if (given.size() != 1 || given.find_first_of("\"\r\n") == 0) {
    throw Error(fmt::format(
        "read_csv: the separator must be one character, and no quote or line end, not {}",
        shown(given)));
  }
  return given[0];
}

Rows without_comments(const Samples& rows, std::size_t start) {
  Rows kept;
  for (std::size_t i = start; i < rows.size(); ++i) {
    if (!is_comment(rows[i])) kept.push_back(&rows[i]);
  }
  return kept;
}

/// Decides which of the rows above the numbers names the columns.
class HeaderSearch {
 public:
  HeaderSearch(const Samples& rows, char separator, const std::string& path,
               const CsvOptions& options)
      : rows_(rows),
        separator_(separator),
        path_(path),
        options_(options),
        extent_(typical(rows, std::mem_fn(&Row::extent))) {}

  /// The row of names, if there is one, and the first row of data.
  std::pair<const Sample*, std::size_t> run() const {
    const std::size_t numbers =
        first([&](const Sample& row) { return row.could_be_data() && row.extent() >= extent_; });
    if (numbers == rows_.size()) {  // Reading will say what is wrong with the row after it.
      const std::size_t header = first([&](const Sample& row) { return may_be_header(row); });
      return {header < rows_.size() ? &rows_[header] : nullptr, header + 1};
    }
    for (std::size_t i = numbers; i-- > 0;) {
      if (!may_be_header(rows_[i])) continue;
      if (i > 0) refuse_two_headers(rows_[i - 1], rows_[i]);
      return {&rows_[i], i + 1};
    }
    const std::size_t data = first(std::mem_fn(&Sample::could_be_data));
    if (data > 0 && names_follow_hash(rows_[data - 1])) return {&rows_[data - 1], data};
    if (is_header_of_numbers(data)) return {&rows_[data], data + 1};
    if (separator_ == ',' && !options_.separator && data > 0) refuse_one_or_two_columns(data);
    return {nullptr, data};
  }

 private:
  template <class Test>
  std::size_t first(const Test& test) const {
    return std::ranges::find_if(rows_, test) - rows_.begin();
  }

  /// A title has only its first cell. A comment may be a header if it is as wide as the table.
  bool may_be_header(const Sample& row) const {
    if (row.could_be_data()) return false;
    if (!row.starts_with_hash()) return row.extent() > 1 || extent_ == 1;
    if (separator_ == ' ' && row.cells[0] == "#") return false;  // It names no column.
    return row.numbers == 0 && extent_ > 1 && row.extent() >= extent_ &&
           (!is_comment(row) || row.cells.size() == typical_width());
  }

  /// "# a b" between spaces, or "# a" above one column, as numpy.savetxt writes them.
  bool names_follow_hash(const Sample& row) const {
    if (!is_comment(row) || row.numbers > 0 || row.fault != nullptr) return false;
    if (row.cells[0] == "#") return row.extent() == extent_ + 1;
    return extent_ == 1 && row.extent() == 1 && row.cells[0].rfind(' ') == 1;
  }

  /// Throws if the row may be either a header or data.
  bool is_header_of_numbers(std::size_t index) const {
    const Sample& row = rows_[index];
    const RowKind kind =
        kind_of_first_row(row, without_comments(rows_, index + 1), options_.missing.has_value());
    if (kind != RowKind::either) return kind == RowKind::names;
    refuse_line(path_, row.line,
                fmt::format("this line may be data, or name the columns by number as pandas does: "
                            "give header=True if it names them, and header=False if it is data{}",
                            index > 0 ? fmt::format(", with skip_rows={}", row.line - 1) : ""));
  }

  std::size_t typical_width() const {
    return typical(rows_, [](const Row& row) { return row.cells.size(); });
  }

  void refuse_two_headers(const Sample& upper, const Sample& lower) const {
    if (extent_ == 1 || upper.line + 1 != lower.line || is_comment(upper) ||
        upper.cells.size() != lower.cells.size() ||
        upper.filled < std::max(extent_, lower.filled) || !may_be_header(upper) ||
        is_prose(upper, lower)) {
      return;
    }
    refuse_line(path_, lower.line,
                fmt::format("either this line or line {0} may name the columns: give skip_rows={0} "
                            "for this one. For the other, give header=True if this is data, and "
                            "skip_rows={1} with names= if it is not",
                            upper.line, lower.line));
  }

  /// Whether the upper row has a space after its commas, as a sentence does, and the lower has not.
  static bool is_prose(const Sample& upper, const Sample& lower) {
    const auto spaced = [](const Sample& row) {
      return row.cells.size() > 1 && row.cells[1].data()[-1] == ' ';
    };
    return spaced(upper) && !spaced(lower);
  }

  void refuse_one_or_two_columns(std::size_t data) const {
    const Sample& above = rows_[data - 1];
    const auto is_split_number = [](const Sample& row) {
      return row.cells.size() <= 2 &&
             is_number(std::string_view(row.cells.front().begin(), row.cells.back().end()));
    };
    if (extent_ != 2 || above.cells.size() > 1 || is_comment(above) ||
        !std::all_of(rows_.begin() + static_cast<std::ptrdiff_t>(data), rows_.end(),
                     is_split_number)) {
      return;
    }
    refuse_line(path_, above.line,
                fmt::format("{} may name one column with decimal commas, or be a title above two: "
                            "give separator=\";\" for the first, or separator=\",\" for the second",
                            shown(above.cells[0])));
  }

  const Samples& rows_;
  char separator_;
  const std::string& path_;
  const CsvOptions& options_;
  std::size_t extent_;
};

}  // namespace

Layout find_layout(std::string_view text, const std::string& path, const CsvOptions& options) {
  RowReader reader(text);
  for (std::int64_t i = 0; i < options.skip_rows && !reader.at_end(); ++i) reader.take_line();
  const char separator = take_separator(reader, options);
  const Samples rows = sample(reader, separator);
  if (rows.empty()) throw FormatError(fmt::format("'{}' has no rows", path));
  if (!options.header && rows.size() == kMostRows &&
      std::ranges::none_of(rows, &Sample::could_be_data)) {
    refuse_line(path, rows.back().line,
                fmt::format("there are no numbers within the limit of {} rows, only text such as "
                            "{}: if they begin later, give skip_rows=",
                            kMostRows, shown(rows.back().cells[0])));
  }

  const Sample* header = options.header == true ? rows.data() : nullptr;
  std::size_t data = header != nullptr ? 1 : 0;
  if (!options.header) std::tie(header, data) = HeaderSearch(rows, separator, path, options).run();
  // A broken quote in a title would hide the rows below it.
  for (std::size_t i = 0; i < std::min(data, rows.size()); ++i) {
    const std::int64_t next = i + 1 < rows.size() ? rows[i + 1].line : 0;
    if (rows[i].fault != nullptr && (&rows[i] == header || next != rows[i].line + 1))
      refuse_line(path, rows[i].line, rows[i].fault);
  }
  if (data >= rows.size()) refuse_line(path, rows.back().line, "no row of numbers follows");

  Layout layout{separator, options.names, header != nullptr ? header->line : 0, rows[data].start};
  if (!layout.names.empty()) return layout;
  const Rows below = without_comments(rows, data);
  if (header == nullptr) {
    const std::size_t width =
        std::max(below.empty() ? 0 : below[0]->extent(), typical(rows, std::mem_fn(&Row::extent)));
    while (layout.names.size() < width) layout.names.push_back(std::to_string(layout.names.size()));
    return layout;
  }
  layout.names = names_in(*header, below);
  return layout;
}

}  // namespace croton::data
