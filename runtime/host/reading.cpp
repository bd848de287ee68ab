#include "host/reading.hpp"

#include <sys/stat.h>

namespace croton::runtime {

std::optional<std::int64_t> length_of(const std::string& path) {
  struct stat status{};
  if (stat(path.c_str(), &status) != 0 || !S_ISREG(status.st_mode)) return std::nullopt;
  return status.st_size;
}

Source source_of(std::string_view bytes) {
  return [bytes](char* to, std::size_t most) mutable {
    const std::size_t count = bytes.copy(to, most);
    bytes.remove_prefix(count);
    return count;
  };
}

bool read_exactly(const Source& source, void* to, std::size_t length) {
  for (std::size_t filled = 0; filled < length;) {
    const std::size_t count = source(static_cast<char*>(to) + filled, length - filled);
    if (count == 0) return false;
    filled += count;
  }
  return true;
}

}  // namespace croton::runtime
