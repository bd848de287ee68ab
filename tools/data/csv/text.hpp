#pragma once

#include "croton/data.hpp"

namespace croton::data {

/// The file's text as UTF-8, without a byte-order mark.
std::string read_text(const std::string& path, const CsvOptions& options);

}  // namespace croton::data
