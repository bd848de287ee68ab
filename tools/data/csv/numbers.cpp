#include "data/csv/numbers.hpp"

#include <algorithm>

#include "data/csv/rows.hpp"
#include "data/table.hpp"

namespace croton::data {
namespace {

bool take(std::string_view& text, std::string_view token) {
  if (!text.starts_with(token)) return false;
  text.remove_prefix(token.size());
  return true;
}

std::size_t leading_digits(std::string_view text) {
  return std::ranges::find_if(text, [](char c) { return c < '0' || c > '9'; }) - text.begin();
}

/// Spaces of three widths and the Swiss apostrophes group thousands under either decimal mark.
bool take_group_mark(std::string_view& text, char decimal) {
  for (const std::string_view mark : {" ", "\u00a0", "\u202f", "\u2009", "'", "\u2019"}) {
    if (take(text, mark)) return true;
  }
  return take(text, decimal == '.' ? "," : ".");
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

std::optional<std::string> plain_number(std::string_view cell, char decimal) {
  if ((decimal == '.' || cell.find('.') == std::string_view::npos) && is_plain(cell))
    return std::string(cell);
  if (same_but_for_case(cell, "true")) return "1";
  if (same_but_for_case(cell, "false")) return "0";

  std::string plain = take(cell, "-") || take(cell, "\u2212") ? "-" : "";
  if (plain.empty()) take(cell, "+");
  const std::size_t first = leading_digits(cell);
  const bool may_group = first >= 1 && first <= 3 && cell[0] != '0';
  plain += cell.substr(0, first);
  cell.remove_prefix(first);
  while (may_group && take_group_mark(cell, decimal)) {
    if (leading_digits(cell) != 3) return std::nullopt;
    plain += cell.substr(0, 3);
    cell.remove_prefix(3);
  }
  if (cell.starts_with('-')) return std::nullopt;
  if (take(cell, {&decimal, 1})) plain += '.';
  plain += cell;
  if (cell.find('.') != std::string_view::npos || !is_plain(plain)) return std::nullopt;
  return plain;
}

bool is_number(std::string_view cell) { return plain_number(cell, '.') || plain_number(cell, ','); }

void Marks::observe(std::string_view cell, std::int64_t line) {
  const bool has_point = cell.find('.') != std::string_view::npos;
  const bool has_comma = cell.find(',') != std::string_view::npos;
  if (!has_point && !has_comma) return;
  const char seen = has_point ? '.' : ',';
  const bool is_alone =
      has_point != has_comma && cell.find(seen, cell.find(seen) + 1) == std::string_view::npos;
  if (is_alone && proof_ && proof_->mark == seen) return;  // The usual case teaches nothing more.

  const bool fits_point = plain_number(cell, '.').has_value();
  if (fits_point == plain_number(cell, ',').has_value()) {
    std::optional<Witness>& doubt = doubts_[has_point ? 0 : 1];
    if (fits_point && !doubt) doubt = {seen, std::string(cell), line};
    return;
  }
  const char mark = fits_point ? '.' : ',';
  if (!proof_) proof_ = {mark, std::string(cell), line};
  if (proof_->mark != mark) {
    refuse_line(path_, line, "{} needs '{}' as the decimal mark, but {} on line {} needs '{}'",
                shown(cell), mark, shown(proof_->cell), proof_->line, proof_->mark);
  }
  has_groups_ = has_groups_ || (fits_point ? has_comma : has_point);
}

char Marks::decimal(char separator) const {
  // Semicolons are chosen to leave the comma free for decimals.
  const char usual = separator == ';' ? ',' : '.';
  const char mark = proof_ ? proof_->mark : usual;
  if (const auto& doubt = doubts_[mark == '.' ? 1 : 0]; doubt && !has_groups_) {
    refuse_line(path_, doubt->line,
                "{} may have a decimal mark or a thousands mark: say which is the decimal mark, "
                "with decimal=\".\" or decimal=\",\"",
                shown(doubt->cell));
  }
  return mark;
}

}  // namespace croton::data
