#pragma once

#include "sparse/bands.hpp"

namespace croton::sparse {

/// Columns of one colour share no row, so one directional derivative gives them all.
struct Colouring {
  /// By column.
  Integers colours;
  std::int32_t count = 0;
};

/// `rows` lists the columns of each row. `strips` cuts the columns into runs, and holds the end of
/// each. A strip gets one colour if its columns share no row.
Colouring colour_columns(const std::vector<Integers>& rows, const Integers& strips);
/// With a strip for each column.
Colouring colour_singly(const std::vector<Integers>& rows, std::int64_t columns);

/// For each column, its rows, ascending.
std::vector<Integers> transposed(const std::vector<Integers>& rows, std::int64_t columns);

/// For each row, whether reverse mode should compute it. A few full rows, such as those of a total,
/// would else give every column its own colour.
std::vector<bool> rows_for_reverse(const std::vector<Integers>& rows, std::int64_t columns);

}  // namespace croton::sparse
