#pragma once

// Finding the table within a CSV file: its separator, its header and its first row.

#include "croton/data.hpp"
#include "data/csv/rows.hpp"

namespace croton::data {

struct Layout {
  char separator = ',';
  /// One per column; empty where the header has none. Without a header, "0", "1" and so on.
  std::vector<std::string> names;
  /// 0 if there is no header.
  std::int64_t header_line = 0;
  Lines data;
};

Layout find_layout(std::string_view text, const std::string& path, const CsvOptions& options);

}  // namespace croton::data
