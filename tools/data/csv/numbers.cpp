#include "data/csv/numbers.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <charconv>

#include "data/csv/rows.hpp"
#include "data/table.hpp"

namespace croton::data {
namespace {

constexpr char kMarks[] = {'.', ','};

bool take(std::string_view& text, std::string_view token) {
  if (!text.starts_with(token)) return false;
  text.remove_prefix(token.size());
  return true;
}

std::size_t leading_digits(std::string_view text) {
  return std::ranges::find_if(text, [](char c) { return c < '0' || c > '9'; }) - text.begin();
}

/// Spaces of three widths and the Swiss apostrophes group thousands under either decimal mark.
bool take_group_mark(std::string_view& text, char other_mark) {
  for (const std::string_view mark : {" ", "\u00a0", "\u202f", "\u2009", "'", "\u2019"}) {
    if (take(text, mark)) return true;
  }
  return other_mark != 0 && take(text, {&other_mark, 1});
}

bool is_plain(std::string_view text) {
  double value = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), value);
  return end == text.end() && error != std::errc::invalid_argument && !text.ends_with(')');
}

}  // namespace

bool is_missing(std::string_view cell) {
  constexpr std::string_view kWords[] = {"",     "NA",   "N/A",  "n/a", "#N/A",
                                         "NULL", "null", "None", "?"};
  return std::ranges::find(kWords, cell) != std::end(kWords);
}

std::optional<std::string_view> plain_number(std::string_view cell, char decimal, bool grouping,
                                             std::string& room) {
  if ((decimal == '.' || cell.find('.') == std::string_view::npos) && is_plain(cell)) return cell;
  if (same_but_for_case(cell, "true")) return "1";
  if (same_but_for_case(cell, "false")) return "0";

  room = take(cell, "-") || take(cell, "\u2212") ? "-" : "";
  if (room.empty()) take(cell, "+");
  const std::size_t first = leading_digits(cell);
  const bool may_group = first >= 1 && first <= 3 && cell[0] != '0';
  room += cell.substr(0, first);
  cell.remove_prefix(first);
  const char other_mark = grouping ? kMarks[decimal == '.' ? 1 : 0] : '\0';
  while (may_group && take_group_mark(cell, other_mark)) {
    if (leading_digits(cell) != 3) return std::nullopt;
    room += cell.substr(0, 3);
    cell.remove_prefix(3);
  }
  if (cell.starts_with('-') || cell == ",") return std::nullopt;
  if (take(cell, {&decimal, 1})) room += '.';
  if (cell.find('.') != std::string_view::npos) return std::nullopt;
  room += cell;
  if (!is_plain(room)) return std::nullopt;
  return room;
}

bool is_number(std::string_view cell) {
  std::string room;
  return plain_number(cell, '.', true, room) || plain_number(cell, ',', true, room);
}

void Marks::observe(std::string_view cell, std::int64_t line) {
  const bool has[] = {cell.find('.') != std::string_view::npos,
                      cell.find(',') != std::string_view::npos};
  if (!has[0] && !has[1]) return;
  // The usual case, in which there is nothing more to learn.
  if (certain_[0] && !has[1]) {
    if (cell.find('.') == cell.rfind('.')) return;
  }
  std::string room;
  const bool fits[] = {plain_number(cell, '.', true, room).has_value(),
                       plain_number(cell, ',', true, room).has_value()};
  if (fits[0] == fits[1]) {
    Witness& doubtful = doubtful_[has[0] ? 0 : 1];
    if (fits[0] && !doubtful) doubtful = {cell, line};
    return;
  }
  const int mark = fits[0] ? 0 : 1;
  if (const Witness& other = certain_[1 - mark]) {
    refuse_line(
        path_, line,
        fmt::format("{} needs '{}' as the decimal mark, but {} on line {} needs '{}'", shown(cell),
                    kMarks[mark], shown(other.cell), other.line, kMarks[1 - mark]));
  }
  if (!certain_[mark]) certain_[mark] = {cell, line};
  grouping_ = grouping_ || has[1 - mark];
}

void Marks::refuse_doubtful(const Witness& witness) const {
  refuse_line(
      path_, witness.line,
      fmt::format("{} may have a decimal mark or a thousands mark: say which is the decimal "
                  "mark, with decimal=\".\" or decimal=\",\"",
                  shown(witness.cell)));
}

char Marks::decimal(char separator) const {
  for (const int mark : {0, 1}) {
    if (!certain_[mark]) continue;
    if (doubtful_[1 - mark] && !grouping_) refuse_doubtful(doubtful_[1 - mark]);
    return kMarks[mark];
  }
  // Semicolons are chosen to leave the comma free for decimals.
  const int usual = separator == ';' ? 1 : 0;
  if (doubtful_[1 - usual]) refuse_doubtful(doubtful_[1 - usual]);
  return kMarks[usual];
}

}  // namespace croton::data
