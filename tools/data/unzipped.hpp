#pragma once

#include "host/files.hpp"

namespace croton::data {

/// A file's bytes, passed through gzip if it has that format. Damage gives a FormatError, which for
/// a wrong checksum comes only with the read that finds the end.
runtime::Source open_unzipped(const std::string& path);

/// All of those bytes. Throws FormatError as soon as there are more than `max_bytes`.
std::string read_unzipped(const std::string& path, std::int64_t max_bytes);

/// Throws FormatError unless `bytes` is within the limit. `what` is the subject of its message.
void require_room(const std::string& what, std::int64_t bytes, std::int64_t max_bytes);

}  // namespace croton::data
