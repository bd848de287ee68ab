#pragma once

#include <optional>

#include "host/files.hpp"

namespace croton::data {

/// The most bytes that one byte of deflate's output stands for.
inline constexpr std::int64_t kBestDeflateRatio = 1032;

struct Unzipped {
  /// Damage gives a FormatError, which for a wrong checksum comes only with the read that finds
  /// the end.
  runtime::Source source;
  bool was_zipped = false;
  /// What the file's length leaves room for. Empty for a pipe.
  std::optional<std::int64_t> most_bytes;

  /// Whether the bytes lie in a file as they are.
  bool is_plain() const { return most_bytes && !was_zipped; }
};

/// A file's bytes, passed through gzip if it has that format.
Unzipped open_unzipped(const std::string& path);

/// All of those bytes. Throws FormatError if there are more than `max_bytes`, and unless the file
/// is a pipe, does so before it keeps any.
std::string read_unzipped(const std::string& path, std::int64_t max_bytes);

/// Throws FormatError unless `bytes` is within the limit. `what` is the subject of its message.
void require_room(const std::string& what, std::int64_t bytes, std::int64_t max_bytes);

}  // namespace croton::data
