#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace croton::compiler {

/// What one file of the cache holds. Both parts view someone else's bytes.
struct Entry {
  std::string_view toolchain;
  std::string_view image;
};

/// The file's bytes: a checksum, the toolchain's identity, a zero byte, and the shared object.
std::string encode_entry(std::string_view signature, const Entry& entry);

/// Nothing if the bytes are damaged, or were written for another signature.
std::optional<Entry> decode_entry(std::string_view signature, std::string_view bytes);

}  // namespace croton::compiler
