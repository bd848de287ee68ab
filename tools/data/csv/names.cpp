#include "data/csv/names.hpp"

#include <algorithm>

#include "data/csv/numbers.hpp"
#include "host/environment.hpp"

namespace croton::data {
namespace {

std::string unquoted(std::string_view cell) {
  std::string name;
  for (std::size_t i = 0; i < cell.size(); i += cell.substr(i).starts_with("\"\"") ? 2 : 1)
    name += cell[i];
  return name;
}

std::string_view cell_of(const Row& row, std::size_t column) {
  return column < row.cells.size() ? row.cells[column] : "";
}

bool is_text(std::string_view cell) { return !is_number(cell) && !is_missing(cell); }

/// Whether the columns have two rows or more, and no number that is written as a whole one.
bool hold_fractions(const Rows& rows, const std::vector<std::size_t>& columns) {
  return rows.size() > 1 && std::ranges::all_of(rows, [&](const Row* row) {
           return std::ranges::none_of(columns, [&](std::size_t column) {
             const std::string_view cell = cell_of(*row, column);
             return runtime::parse_count(cell.substr(cell.starts_with('-') ? 1 : 0)).has_value();
           });
         });
}

}  // namespace

std::vector<std::string> names_in(const Row& header, const Rows& below) {
  std::vector<std::string> names;
  names.reserve(header.extent());
  for (std::size_t i = 0; i < header.extent(); ++i) names.push_back(unquoted(header.cells[i]));
  if (!is_comment(header) || below.empty()) return names;
  if (names[0] == "#" && names.size() > below[0]->cells.size()) {
    names.erase(names.begin());
    return names;
  }
  // Above nothing but text, the '#' is the name's own and skips the column.
  const auto starts_with_number = [](const Row* row) { return is_number(row->cells[0]); };
  const std::size_t start = names[0].find_first_not_of("# \t\"");
  if (start != std::string::npos && std::ranges::any_of(below, starts_with_number))
    names[0] = names[0].substr(start, names[0].find_last_not_of('"') + 1 - start);
  return names;
}

RowKind kind_of_first_row(const Row& row, const Rows& below, bool may_lack_values) {
  if (below.empty()) return RowKind::data;
  std::vector<std::size_t> numbered;
  std::uint64_t last = 0;
  bool has_name = false;
  for (std::size_t i = 0; i < row.extent(); ++i) {
    const std::string_view cell = row.cells[i];
    const std::string_view next = cell_of(*below[0], i);
    if (const auto number = runtime::parse_count(cell)) {
      if (!numbered.empty() && *number <= last) {  // pandas' concat counts from 0 again.
        const bool counted = *number == 0 && last > 0 && last + 1 == numbered.size();
        return counted && hold_fractions(below, numbered) ? RowKind::either : RowKind::data;
      }
      numbered.push_back(i);
      last = *number;
    } else if (i == 0 && cell.empty()) {  // Above the labels of the rows, or a missing value.
      has_name = !may_lack_values || next == "0";
    } else if (is_text(cell)) {
      has_name = has_name || is_number(next);
    } else {
      return RowKind::data;
    }
  }
  if (!numbered.empty() && last + 1 == numbered.size())
    return has_name ? RowKind::names : RowKind::either;
  return numbered.size() > 1 && hold_fractions(below, numbered) ? RowKind::either : RowKind::data;
}

}  // namespace croton::data
