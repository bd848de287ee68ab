// The header, which tells a sound file from a foreign, truncated, damaged or newer one.

#include <array>
#include <cstring>

#include "saved/format.hpp"

#define XXH_INLINE_ALL
#include <xxhash.h>

namespace croton::saved {
namespace {

constexpr std::array<char, 8> kMagic = {'\x89', 'C', 'R', 'O', 'T', 'O', 'N', '\n'};

struct Header {
  std::array<char, 8> magic = kMagic;
  struct {
    std::uint64_t version = kVersion;
    std::uint64_t length = 0;
    std::uint64_t checksum = 0;
  } fields;
  /// Without this, a flipped bit would pass for a newer version or a truncation.
  std::uint64_t fields_checksum = 0;

  std::uint64_t expected_checksum() const { return XXH3_64bits(&fields, sizeof fields); }
};
static_assert(sizeof(Header) == kHeaderBytes);

Header read_header(const runtime::Source& source, const std::string& title) {
  const std::string bytes = runtime::read_up_to(source, kHeaderBytes);
  Header header{.fields = {}};
  std::memcpy(static_cast<void*>(&header), bytes.data(), bytes.size());
  const bool intact = header.fields_checksum == header.expected_checksum();
  if (header.magic != kMagic && !intact) ir::fail<FormatError>("{} is not a Croton file", title);
  if (bytes.size() < kHeaderBytes) {
    ir::fail<FormatError>("{} is truncated: it has only {} bytes", title, bytes.size());
  }
  if (header.magic != kMagic || !intact || header.fields.version == 0) {
    ir::fail<FormatError>("{} is damaged: its header fails its checksum", title);
  }
  return header;
}

}  // namespace

void seal(std::string& file, std::uint64_t version) {
  Header header;
  header.fields.version = version;
  header.fields.length = file.size() - kHeaderBytes;
  header.fields.checksum = XXH3_64bits(file.data() + kHeaderBytes, header.fields.length);
  header.fields_checksum = header.expected_checksum();
  std::memcpy(file.data(), &header, kHeaderBytes);
}

std::string unseal(const runtime::Source& source, const std::string& title) {
  const auto [version, length, checksum] = read_header(source, title).fields;
  if (version > kVersion) {
    ir::fail<FormatError>(
        "{} is from a newer Croton: it has format version {}, and this one reads up to {}", title,
        version, kVersion);
  }
  std::string bytes = runtime::read_up_to(source, length);
  if (bytes.size() < length) {
    ir::fail<FormatError>("{} is truncated: it lacks its last {} bytes", title,
                          length - bytes.size());
  }
  if (XXH3_64bits(bytes.data(), bytes.size()) != checksum) {
    ir::fail<FormatError>("{} is damaged: its contents fail their checksum", title);
  }
  return bytes;
}

}  // namespace croton::saved
