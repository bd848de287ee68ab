#include "cache/entry.hpp"

#include "cache/hash.hpp"

namespace croton::compiler {

std::string encode_entry(std::string_view signature, const Entry& entry) {
  std::string bytes = hash_of({signature, entry.toolchain, entry.image});
  bytes.append(entry.toolchain).append(1, '\0').append(entry.image);
  return bytes;
}

std::optional<Entry> decode_entry(std::string_view signature, std::string_view bytes) {
  const std::size_t divide = bytes.find('\0', kHashDigits);
  if (divide == std::string_view::npos) return std::nullopt;
  const Entry entry{bytes.substr(kHashDigits, divide - kHashDigits), bytes.substr(divide + 1)};
  if (!bytes.starts_with(hash_of({signature, entry.toolchain, entry.image}))) return std::nullopt;
  return entry;
}

}  // namespace croton::compiler
