#include "data/csv/layout.hpp"

#include <algorithm>
#include <span>

#include "data/csv/numbers.hpp"

namespace croton::data {
namespace {

constexpr std::size_t kMostRows = 2000;

/// One of the first rows, which are all that the layout is judged by.
struct Sample : Row {
  std::size_t numbers = std::ranges::count_if(cells, is_number);
  std::size_t filled = cells.size() - std::ranges::count(cells, "");
  bool may_be_data = !is_comment() && (numbers > 0 || std::ranges::all_of(cells, is_missing));

  std::size_t width() const { return cells.size(); }
  std::string_view cell(std::size_t i) const { return i < width() ? cells[i] : std::string_view(); }
};
using Samples = std::span<const Sample>;

std::vector<Sample> sample(Lines lines, char separator) {
  constexpr std::size_t kRowsOfData = 50;
  constexpr std::size_t kMostCells = 1 << 21;
  std::vector<Sample> rows;
  std::size_t found = 0;
  std::size_t cells = 0;
  split_rows(lines, separator, [&](const Row& row) {
    if (row.extent() == 0 && row.fault == nullptr) return true;
    rows.push_back({row});
    found += rows.back().may_be_data ? 1 : 0;
    cells += row.cells.size();
    return found < kRowsOfData && cells < kMostCells && rows.size() < kMostRows;
  });
  return rows;
}

/// The commonest measure among the rows of data, or among all if none is. The larger wins a tie.
std::size_t typical(Samples rows, std::size_t (Sample::*measure)() const) {
  const bool any_data = std::ranges::any_of(rows, &Sample::may_be_data);
  std::map<std::size_t, int> counts;
  for (const Sample& row : rows) counts[(row.*measure)()] += row.may_be_data == any_data ? 1 : 0;
  std::pair<int, std::size_t> best;
  for (const auto& [value, count] : counts) best = std::max(best, {count, value});
  return best.second;
}

/// Prefers the separator that gives most rows one width, and then the one that leaves most numbers.
char guess_separator(Lines lines) {
  char best = 0;
  std::pair<int, double> best_score;
  for (const char separator : {'\t', ';', '|', ','}) {
    const std::vector<Sample> rows = sample(lines, separator);
    const std::size_t width = typical(rows, &Sample::width);
    std::pair<int, double> score;
    for (const Sample& row : rows) {
      if (width < 2 || row.width() != width || row.fault != nullptr) continue;
      ++score.first;
      score.second += static_cast<double>(row.numbers) / static_cast<double>(row.filled);
    }
    if (score <= best_score) continue;
    best = separator;
    best_score = score;
  }
  if (best != 0) return best;
  return typical(sample(lines, ' '), &Sample::extent) > 1 ? ' ' : ',';
}

char take_separator(Lines& lines, const CsvOptions& options) {
  std::string_view first = Lines(lines).take();
  if (first.starts_with('"') && first.size() == 7) first = first.substr(1, 5);
  const bool is_stated = first.starts_with("sep=") && first.size() == 5;  // As Excel reads it.
  if (is_stated) lines.take();
  if (options.separator) return options.separator->front();
  return is_stated ? first.back() : guess_separator(lines);
}

/// The header's cells, less the '#' that makes it a comment. Without a header, numbers.
std::vector<std::string> names_of(const Sample* header, Samples below) {
  const auto data = std::ranges::find(below, false, &Row::is_comment);
  std::vector<std::string> names;
  if (header == nullptr) {
    const std::size_t count =
        std::max(data == below.end() ? 0 : data->extent(), typical(below, &Sample::extent));
    while (names.size() < count) names.push_back(std::to_string(names.size()));
    return names;
  }
  names = header->cells;
  names.resize(header->extent());
  if (!header->is_comment() || data == below.end()) return names;
  // Above nothing but text, the '#' is the name's own and skips the column.
  const bool is_above_numbers =
      std::ranges::any_of(below, [](const Row& row) { return is_number(row.cells[0]); });
  const std::size_t start = names[0].find_first_not_of("# \t\"");
  if (names[0] == "#" && names.size() > data->width()) {
    names.erase(names.begin());
  } else if (start != std::string::npos && is_above_numbers) {
    names[0] = names[0].substr(start, names[0].find_last_not_of('"') + 1 - start);
  }
  return names;
}

/// Decides which of the rows above the numbers names the columns.
struct HeaderSearch {
  Samples rows;
  char separator;
  const std::string& path;
  const CsvOptions& options;
  std::size_t extent = typical(rows, &Sample::extent);
  std::size_t width = typical(rows, &Sample::width);

  /// The row of names, or null.
  const Sample* run() const {
    const auto data = std::ranges::find_if(rows, &Sample::may_be_data);
    if (data == rows.end() && rows.size() == kMostRows) {
      refuse_line(path, rows.back().line,
                  "there are no numbers within the limit of {} rows, only text such as {}: if they "
                  "begin later, give skip_rows=",
                  kMostRows, shown(rows.back().cells[0]));
    }
    if (data == rows.end()) {  // Reading will say what is wrong with the row after the header.
      const auto header = std::ranges::find_if(rows, [&](auto& row) { return may_be_header(row); });
      return header == rows.end() ? &rows.back() : &*header;
    }
    const auto is_full = [&](const Sample& row) {
      return row.may_be_data && row.extent() >= extent;
    };
    for (auto row = std::ranges::find_if(rows, is_full); row != rows.begin();) {
      if (!may_be_header(*--row)) continue;
      if (row != rows.begin()) refuse_two_headers(row[-1], *row);
      return &*row;
    }
    const Sample* above = data == rows.begin() ? nullptr : &data[-1];
    if (above != nullptr && names_follow_hash(*above)) return above;
    if (names_by_number(*data, {data + 1, rows.end()})) return &*data;
    if (above != nullptr) refuse_one_or_two_columns(*above, {data, rows.end()});
    return nullptr;
  }

  /// A title has only its first cell. A comment may be a header if it is as wide as the table.
  bool may_be_header(const Sample& row) const {
    if (row.may_be_data) return false;
    if (!row.cells[0].starts_with('#')) return row.extent() > 1 || extent == 1;
    if (separator == ' ' && row.cells[0] == "#") return false;  // It names no column.
    return row.numbers == 0 && extent > 1 && row.extent() >= extent &&
           (!row.is_comment() || row.width() == width);
  }

  /// "# a b" between spaces, or "# a" above one column, as numpy.savetxt writes them.
  bool names_follow_hash(const Sample& row) const {
    if (!row.is_comment() || row.numbers > 0 || row.fault != nullptr) return false;
    if (row.cells[0] == "#") return row.extent() == extent + 1;
    return extent == 1 && row.extent() == 1 && row.cells[0].rfind(' ') == 1;
  }

  /// Whether the first row of numbers is a header all the same, as pandas' ",0,1" and "0,1,y" are.
  /// Throws if it may be either, as "0,1,2" may, or "2023,2024" above fractions.
  bool names_by_number(const Sample& row, Samples below) const {
    const auto next = std::ranges::find(below, false, &Row::is_comment);
    if (next == below.end()) return false;
    std::vector<std::uint64_t> numbers;
    bool has_name = false;
    bool is_above_fractions = std::ranges::count(below, false, &Row::is_comment) > 1;
    bool starts_again = false;
    for (std::size_t i = 0, end = row.extent(); i < end; ++i) {
      const std::string& cell = row.cells[i];
      if (const auto number = parsed<std::uint64_t>(cell)) {
        starts_again = *number == 0 && numbers.size() > 1;  // As after pandas' concat.
        if (starts_again) break;
        if (!numbers.empty() && *number <= numbers.back()) return false;
        numbers.push_back(*number);
        is_above_fractions =
            is_above_fractions && std::ranges::none_of(below, [i](const Sample& lower) {
              return lower.may_be_data && parsed<std::int64_t>(lower.cell(i));
            });
      } else if (i == 0 && cell.empty()) {  // Above the labels of the rows, or a missing value.
        has_name = !options.missing || next->cell(0) == "0";
      } else if (is_number(cell) || is_missing(cell)) {
        return false;
      } else {
        has_name = has_name || is_number(next->cell(i));
      }
    }
    const bool counts = !numbers.empty() && numbers.back() + 1 == numbers.size();
    if (counts && has_name && !starts_again) return true;
    const bool stands_out = numbers.size() > 1 && is_above_fractions;
    if (!(starts_again ? counts && stands_out : counts || stands_out)) return false;
    refuse_line(path, row.line,
                "this line may be data, or name the columns by number as pandas does: give "
                "header=True if it names them, and header=False if it is data{}",
                &row != rows.data() ? fmt::format(", with skip_rows={}", row.line - 1) : "");
  }

  void refuse_two_headers(const Sample& upper, const Sample& lower) const {
    // A sentence has a space after its commas.
    const auto is_prose = [&](const Sample& row) {
      return row.text.substr(std::min(row.text.find(separator) + 1, row.text.size()))
          .starts_with(' ');
    };
    const bool are_alike = upper.width() == lower.width() &&
                           upper.filled >= std::max(extent, lower.filled) &&
                           (separator == ' ' || !is_prose(upper) || is_prose(lower));
    if (extent == 1 || upper.line + 1 != lower.line || !are_alike) return;
    if (upper.is_comment() || !may_be_header(upper)) return;
    refuse_line(path, lower.line,
                "either this line or line {0} may name the columns: give skip_rows={0} for this "
                "one. For the other, give header=True if this is data, and skip_rows={1} with "
                "names= if it is not",
                upper.line, lower.line);
  }

  void refuse_one_or_two_columns(const Sample& above, Samples data) const {
    const auto is_one_number = [](const Sample& row) {
      return row.width() <= 2 && is_number(row.width() == 1 ? row.cells[0] : row.text);
    };
    if (separator != ',' || options.separator || extent != 2) return;
    if (above.width() > 1 || above.is_comment() || !std::ranges::all_of(data, is_one_number))
      return;
    refuse_line(path, above.line,
                "{} may name one column with decimal commas, or be a title above two: give "
                "separator=\";\" for the first, or separator=\",\" for the second",
                shown(above.cells[0]));
  }
};

}  // namespace

Layout find_layout(std::string_view text, const std::string& path, const CsvOptions& options) {
  Lines lines{text};
  while (lines.next_number <= options.skip_rows && !lines.rest.empty()) lines.take();
  const char separator = take_separator(lines, options);
  const std::vector<Sample> rows = sample(lines, separator);
  if (rows.empty()) throw FormatError(fmt::format("'{}' has no rows", path));

  const Sample* header = options.header == true ? rows.data() : nullptr;
  auto data = rows.begin();
  if (!options.header) {
    data = std::ranges::find_if(rows, &Sample::may_be_data);
    header = HeaderSearch{rows, separator, path, options}.run();
  }
  if (header != nullptr) data = rows.begin() + (header - rows.data()) + 1;
  for (const Sample& row : Samples(rows.begin(), data)) {
    // A broken quote in a title matters only if it hides the lines below.
    if (row.fault != nullptr && (&row == header || row.below.next_number > row.line + 1))
      refuse_line(path, row.line, "{}", row.fault);
    lines = row.below;
  }
  if (data == rows.end()) refuse_line(path, rows.back().line, "no row of numbers follows");

  Layout layout{separator, options.names, header != nullptr ? header->line : 0, lines};
  if (layout.names.empty()) layout.names = names_of(header, {data, rows.end()});
  return layout;
}

}  // namespace croton::data
