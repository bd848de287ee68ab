#include "sparse/colouring.hpp"

#include <algorithm>
#include <bit>
#include <numeric>

namespace croton::sparse {
namespace {

/// The colours that each row has met, as bits.
class Palette {
 public:
  explicit Palette(std::size_t rows) : used_(rows) {}

  /// The first colour that is new to all these rows.
  std::int32_t take(const Integers& rows) {
    for (std::size_t word = 0;; ++word) {
      std::uint64_t met = 0;
      for (const std::int32_t row : rows) met |= word < used_[row].size() ? used_[row][word] : 0;
      const int bit = std::countr_one(met);
      if (bit == kBits) continue;
      for (const std::int32_t row : rows) {
        used_[row].resize(std::max(used_[row].size(), word + 1));
        used_[row][word] |= std::uint64_t{1} << bit;
      }
      return static_cast<std::int32_t>(word * kBits + bit);
    }
  }

 private:
  static constexpr int kBits = 64;
  std::vector<std::vector<std::uint64_t>> used_;
};

}  // namespace

std::vector<Integers> transposed(const std::vector<Integers>& rows, std::int64_t columns) {
  std::vector<Integers> result(columns);
  for (std::int32_t row = 0; row < std::ssize(rows); ++row) {
    for (const std::int32_t column : rows[row]) result[column].push_back(row);
  }
  return result;
}

Colouring colour_columns(const std::vector<Integers>& rows, const Integers& strips) {
  const std::vector<Integers> columns = transposed(rows, strips.empty() ? 0 : strips.back());
  Palette palette(rows.size());
  Colouring result;
  for (const std::int32_t end : strips) {
    Integers all;
    for (auto j = std::ssize(result.colours); j < end; ++j)
      all.insert(all.end(), columns[j].begin(), columns[j].end());
    std::ranges::sort(all);
    if (std::ranges::adjacent_find(all) == all.end()) result.colours.resize(end, palette.take(all));
    while (std::ssize(result.colours) < end)
      result.colours.push_back(palette.take(columns[result.colours.size()]));
  }
  for (std::size_t j = 0; j < columns.size(); ++j) {
    if (!columns[j].empty()) result.count = std::max(result.count, result.colours[j] + 1);
  }
  return result;
}

Colouring colour_singly(const std::vector<Integers>& rows, std::int64_t columns) {
  Integers strips(columns);
  std::iota(strips.begin(), strips.end(), 1);
  return colour_columns(rows, strips);
}

std::vector<bool> rows_for_reverse(const std::vector<Integers>& rows, std::int64_t columns) {
  // Reverse mode also stores what it needs of the function's own work.
  constexpr std::int64_t kCostOfReverse = 2;
  Integers longest_first(rows.size());
  std::iota(longest_first.begin(), longest_first.end(), 0);
  std::ranges::sort(longest_first, {},
                    [&](std::int32_t row) { return std::pair(-std::ssize(rows[row]), row); });
  // A mode needs at least as many colours as its fullest row or column has entries.
  std::vector<std::int64_t> heights(columns);
  std::int64_t tallest = 0;
  std::pair<std::int64_t, std::size_t> best{INT64_MAX, 0};
  for (std::size_t taken = 0; taken < rows.size(); ++taken) {
    const Integers& row = rows[longest_first[taken]];
    best = std::min(best, {kCostOfReverse * tallest + std::ssize(row), taken});
    for (const std::int32_t column : row) tallest = std::max(tallest, ++heights[column]);
  }
  best = std::min(best, {kCostOfReverse * tallest, rows.size()});
  std::vector<bool> is_reversed(rows.size());
  for (std::size_t i = 0; i < best.second; ++i) is_reversed[longest_first[i]] = true;
  return is_reversed;
}

}  // namespace croton::sparse
