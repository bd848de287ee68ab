#include "host/files.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <climits>
#include <memory>

#include "croton/error.hpp"
#include "host/descriptor.hpp"
#include "host/draft.hpp"

namespace croton::runtime {
namespace {

[[noreturn]] void fail(const char* action, const std::string& path) {
  const std::string cause = last_system_error();
  throw Error(fmt::format("cannot {} '{}': {}", action, path, cause));
}

void require_valid(const std::string& path) {
  if (path.find('\0') != std::string::npos) throw Error("a path cannot hold a NUL character");
}

/// With its final slash; empty for a bare name.
std::string folder_of(const std::string& path) { return path.substr(0, path.rfind('/') + 1); }

/// Where a chain of symbolic links ends, which need not exist.
std::string link_target(std::string path) {
  constexpr int kMostLinks = 40;
  std::array<char, PATH_MAX> text;
  for (int links = 0; links < kMostLinks; ++links) {
    const ssize_t length = readlink(path.c_str(), text.data(), text.size());
    if (length <= 0) break;
    path = (text[0] == '/' ? "" : folder_of(path)) + std::string(text.data(), length);
  }
  return path;
}

}  // namespace

Source open_source(const std::string& path) {
  require_valid(path);
  const auto file = std::make_shared<Descriptor>(open(path.c_str(), O_RDONLY | O_CLOEXEC));
  if (!*file) fail("read", path);
  return [file, path](char* to, std::size_t most) {
    const ssize_t count = TEMP_FAILURE_RETRY(read(file->number(), to, most));
    if (count < 0) fail("read", path);
    return count;
  };
}

std::string read_up_to(const Source& source, std::size_t length) {
  constexpr std::size_t kChunk = 1 << 20;
  std::string bytes;
  std::size_t filled = 0;
  for (std::size_t count = 1; count > 0 && filled < length; filled += count) {
    if (filled == bytes.size()) bytes.resize(filled + std::min(length - filled, kChunk));
    count = source(bytes.data() + filled, bytes.size() - filled);
  }
  bytes.resize(filled);
  return bytes;
}

void write_atomically(const std::string& path, std::string_view bytes) {
  require_valid(path);
  struct stat old{};
  const bool exists = stat(path.c_str(), &old) == 0;
  // A rename would get round a file's being read-only.
  if (exists ? access(path.c_str(), W_OK) != 0 : errno != ENOENT) fail("write", path);
  if (exists && !S_ISREG(old.st_mode)) {
    const Descriptor device(open(path.c_str(), O_WRONLY | O_CLOEXEC));
    if (!device || !device.write_all(bytes)) fail("write", path);
    return;
  }
  const std::string target = link_target(path);
  remove_abandoned_drafts(folder_of(target));
  Draft draft(folder_of(target));
  if (!draft.write(bytes, exists ? old.st_mode & ACCESSPERMS : DEFFILEMODE, exists) ||
      !draft.rename_to(target)) {
    fail("write", path);
  }
  // This makes the rename itself last. Not every file system can do it.
  const Descriptor folder(open((folder_of(target) + ".").c_str(), O_RDONLY | O_CLOEXEC));
  if (folder) fsync(folder.number());
}

}  // namespace croton::runtime
