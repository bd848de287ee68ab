#pragma once

#include <cstdint>
#include <optional>
#include <string>

/// The folder where compiled functions are kept between runs. These functions touch only Croton's
/// own files, are safe while other processes use the cache, and throw Error if it is unusable.
namespace croton::cache {

/// CROTON_CACHE_DIR; else `croton` in XDG_CACHE_HOME or in ~/.cache. It need not exist yet.
std::string directory();

struct Info {
  std::string directory;
  std::int64_t entries = 0;
  std::int64_t bytes = 0;
  /// In bytes: CROTON_CACHE_LIMIT, or 1 GiB.
  std::int64_t limit = 0;
};
Info info();

/// Removes the least recently used entries until at most `limit` bytes remain (by default, the
/// cache's own limit). Returns how many it removed.
std::int64_t prune(std::optional<std::int64_t> limit = std::nullopt);

/// Removes every entry, and returns how many there were. Existing functions keep working.
std::int64_t clear();

}  // namespace croton::cache
