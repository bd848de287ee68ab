#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "host/descriptor.hpp"

namespace croton::compiler {

/// The cache's files, one for each signature. Processes share them without locks: a file appears
/// whole by a rename, and may vanish at any time. Failures throw Error.
class Folder {
 public:
  struct File {
    std::string name;
    std::int64_t bytes;
    std::int64_t last_used;  // In nanoseconds since 1970.
  };

  /// Nothing if there is no such folder. Refuses one in which other users could plant code.
  static std::optional<Folder> open(const std::string& path);
  /// The same, but first makes a missing folder, for this user alone.
  static Folder create(const std::string& path);

  /// An entry's bytes, unchecked, or none if it cannot be read. Counts as a use.
  std::string read(const std::string& signature) const;
  void write(const std::string& signature, std::string_view bytes) const;

  std::vector<File> entries() const;
  /// Removes the least recently used entries beyond `limit` bytes, or all for a limit of 0, and
  /// what killed writers left. Returns the number of entries removed.
  std::int64_t trim(std::int64_t limit) const;

 private:
  Folder(std::string path, runtime::Descriptor folder)
      : path_(std::move(path)), folder_(std::move(folder)) {}

  std::vector<File> list(std::string_view suffix) const;
  bool remove(const std::string& name) const;

  std::string path_;
  runtime::Descriptor folder_;  // Every access goes through this, which is what was checked.
};

}  // namespace croton::compiler
