#include "cache/folder.hpp"

#include <dirent.h>
#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <memory>

#include "cache/hash.hpp"
#include "croton/error.hpp"

namespace croton::compiler {
namespace {

using runtime::Descriptor;

// Croton's own files are named by a hash and one of these.
constexpr const char* kEntrySuffix = ".croton-entry";
constexpr const char* kDraftSuffix = ".croton-draft";

constexpr std::int64_t kSecond = 1'000'000'000;
constexpr std::int64_t kDraftLifetime = 3600 * kSecond;

std::int64_t now() {
  return std::chrono::nanoseconds(std::chrono::system_clock::now().time_since_epoch()).count();
}

// The time is given because the kernel's own stamps tick too coarsely to order quick uses.
void mark_used(const Descriptor& file) {
  const std::int64_t time = now();
  const timespec stamp{time / kSecond, time % kSecond};
  futimens(file.number(), std::array{stamp, stamp}.data());
}

[[noreturn]] void fail(const char* action, const std::string& path) {
  const std::string cause = runtime::last_system_error();
  throw Error(fmt::format("cannot {} the cache folder {}: {}", action, path, cause));
}

}  // namespace

std::optional<Folder> Folder::open(const std::string& path) {
  if (path.empty()) throw Error("the cache has no folder: set CROTON_CACHE_DIR or HOME");
  Descriptor folder(::open(path.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  if (!folder && errno == ENOENT) return std::nullopt;
  struct stat status{};
  if (!folder || fstat(folder.number(), &status) != 0) fail("open", path);
  if (status.st_uid != geteuid() && status.st_uid != 0) {
    throw Error(fmt::format("the cache folder {} belongs to another user", path));
  }
  if ((status.st_mode & (S_IWGRP | S_IWOTH)) != 0) {
    throw Error(
        fmt::format("other users can write to the cache folder {} (chmod it to 700)", path));
  }
  return Folder(path, std::move(folder));
}

Folder Folder::create(const std::string& path) {
  if (auto folder = open(path)) return std::move(*folder);
  for (std::size_t end = 0; end != std::string::npos;) {
    end = path.find('/', end + 1);
    if (mkdir(path.substr(0, end).c_str(), 0700) != 0 && errno != EEXIST) fail("make", path);
  }
  if (auto folder = open(path)) return std::move(*folder);
  fail("make", path);
}

std::string Folder::read(const std::string& signature) const {
  const Descriptor file(openat(folder_.number(), (signature + kEntrySuffix).c_str(),
                               O_RDONLY | O_NONBLOCK | O_CLOEXEC));
  struct stat status{};
  if (!file || fstat(file.number(), &status) != 0 || !S_ISREG(status.st_mode)) return {};
  mark_used(file);
  return file.read_all();
}

// There is no fsync: an entry that a power cut damages fails its checksum.
void Folder::write(const std::string& signature, std::string_view bytes) const {
  const std::string draft =
      hash_of({signature, fmt::format("{} {}", gettid(), now())}) + kDraftSuffix;
  const int folder = folder_.number();
  const Descriptor file(
      openat(folder, draft.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600));
  if (file && file.write_all(bytes)) {
    mark_used(file);
    if (renameat(folder, draft.c_str(), folder, (signature + kEntrySuffix).c_str()) == 0) return;
  }
  const int cause = errno;
  if (cause == ENOENT) return;  // Someone cleared the cache meanwhile.
  if (file) unlinkat(folder, draft.c_str(), 0);
  errno = cause;
  fail("write to", path_);
}

std::vector<Folder::File> Folder::list(std::string_view suffix) const {
  const auto close = [](DIR* listing) { closedir(listing); };
  const std::unique_ptr<DIR, decltype(close)> listing(opendir(folder_.path().c_str()));
  if (!listing) fail("list", path_);
  std::vector<File> files;
  while (const dirent* item = readdir(listing.get())) {
    const std::string_view name = item->d_name;
    struct stat status{};
    if (name.find_first_not_of("0123456789abcdef") == kHashDigits &&
        name.substr(kHashDigits) == suffix &&
        fstatat(folder_.number(), item->d_name, &status, AT_SYMLINK_NOFOLLOW) == 0 &&
        S_ISREG(status.st_mode)) {
      files.push_back({std::string(name), status.st_size,
                       status.st_mtim.tv_sec * kSecond + status.st_mtim.tv_nsec});
    }
  }
  return files;
}

std::vector<Folder::File> Folder::entries() const { return list(kEntrySuffix); }

bool Folder::remove(const std::string& name) const {
  if (unlinkat(folder_.number(), name.c_str(), 0) == 0) return true;
  if (errno != ENOENT) fail("write to", path_);
  return false;
}

std::int64_t Folder::trim(std::int64_t limit) const {
  for (const File& draft : list(kDraftSuffix)) {
    if (limit == 0 || draft.last_used < now() - kDraftLifetime) remove(draft.name);
  }
  std::vector<File> files = entries();
  std::ranges::sort(files, std::greater(), &File::last_used);
  std::int64_t total = 0;
  std::int64_t removed = 0;
  for (const File& file : files) {
    total += file.bytes;
    if ((limit == 0 || total > limit) && remove(file.name)) ++removed;
  }
  return removed;
}

}  // namespace croton::compiler
