#include "croton/cache.hpp"

#include "cache/folder.hpp"
#include "cache/resident.hpp"
#include "cache/settings.hpp"
#include "croton/error.hpp"

namespace croton::cache {

using compiler::Folder;

std::string directory() { return compiler::cache_directory(); }

Info info() {
  Info info{.directory = directory(), .limit = compiler::cache_limit()};
  if (const auto folder = Folder::open(info.directory)) {
    for (const Folder::File& entry : folder->entries()) {
      ++info.entries;
      info.bytes += entry.bytes;
    }
  }
  return info;
}

std::int64_t prune(std::optional<std::int64_t> limit) {
  const std::int64_t bytes = limit ? *limit : compiler::cache_limit();
  if (bytes < 0) throw Error("cannot prune the cache to " + std::to_string(bytes) + " bytes");
  const auto folder = Folder::open(directory());
  return folder ? folder->trim(bytes) : 0;
}

std::int64_t clear() {
  compiler::resident::forget_all();
  return prune(0);
}

}  // namespace croton::cache
