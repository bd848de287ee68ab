#pragma once

// Reading a row as the names of columns.

#include "data/csv/rows.hpp"

namespace croton::data {

/// The first rows of data.
using Rows = std::vector<const Row*>;

/// The header's cells, less the '#' that makes it a comment.
std::vector<std::string> names_in(const Row& header, const Rows& below);

enum class RowKind : std::uint8_t { data, names, either };

/// Whether a table's first row, which holds numbers, names the columns all the same: as in "0,1,2",
/// or in "2023,2024" above fractions.
RowKind kind_of_first_row(const Row& row, const Rows& below, bool may_lack_values);

}  // namespace croton::data
