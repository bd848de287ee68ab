#include "host/draft.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <fnmatch.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <climits>
#include <ctime>
#include <filesystem>
#include <random>

namespace croton::runtime {
namespace {

/// How the names of this machine's drafts begin.
std::string own_prefix() {
  std::array<char, HOST_NAME_MAX + 1> machine{};
  gethostname(machine.data(), machine.size() - 1);
  return fmt::format(".croton-{:x}-", std::hash<std::string_view>()(machine.data()));
}

/// Never one that was used before, so a name that is found abandoned stays so.
std::string new_name(const std::string& folder) {
  std::random_device random;
  return fmt::format("{}{}{:08x}{:08x}.tmp", folder, own_prefix(), random(), random());
}

void lock(const Descriptor& file) { TEMP_FAILURE_RETRY(flock(file.number(), LOCK_EX)); }

void remove_if_abandoned(const std::filesystem::path& path) {
  constexpr std::time_t kLongestSilence = 3600;
  const Descriptor file(open(path.c_str(), O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC));
  struct stat status{};
  if (!file || fstat(file.number(), &status) != 0 || !S_ISREG(status.st_mode)) return;
  const bool is_free = flock(file.number(), LOCK_SH | LOCK_NB) == 0;
  if (!is_free && errno == EWOULDBLOCK) return;
  // Some network file systems have no locks, or keep each machine's to itself.
  if ((is_free && path.filename().string().starts_with(own_prefix())) ||
      std::time(nullptr) - status.st_mtime > kLongestSilence) {
    unlink(path.c_str());
  }
}

}  // namespace

Draft::~Draft() {
  if (!name_.empty()) unlink(name_.c_str());
}

bool Draft::create_named(mode_t mode) {
  do {
    std::string name = new_name(folder_);
    file_ = Descriptor(open(name.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode));
    if (!file_) return false;
    name_ = std::move(name);
    lock(file_);
    // Until it was locked, another save could take it for abandoned.
  } while (access(name_.c_str(), F_OK) != 0 && errno == ENOENT);
  return true;
}

bool Draft::write(std::string_view bytes, mode_t mode, bool exact) {
  const auto fill = [&] {
    if (exact) fchmod(file_.number(), mode);
    return file_.write_all(bytes) && fsync(file_.number()) == 0;
  };
  file_ = Descriptor(open((folder_ + ".").c_str(), O_WRONLY | O_TMPFILE | O_CLOEXEC, mode));
  if (file_) {
    lock(file_);
    if (!fill()) return false;
    // A link cannot replace a file, so the draft has a name for a moment.
    std::string name = new_name(folder_);
    if (linkat(AT_FDCWD, file_.path().c_str(), AT_FDCWD, name.c_str(), AT_SYMLINK_FOLLOW) == 0) {
      name_ = std::move(name);
      return true;
    }
  }
  return create_named(mode) && fill();
}

bool Draft::rename_to(const std::string& path) {
  if (rename(name_.c_str(), path.c_str()) != 0) return false;
  name_.clear();
  return true;
}

void remove_abandoned_drafts(const std::string& folder) {
  constexpr const char* kPattern = ".croton-[0-9a-f]*-[0-9a-f]*.tmp";
  std::error_code error;
  for (std::filesystem::directory_iterator entry(folder + ".", error), end; !error && entry != end;
       entry.increment(error)) {
    if (fnmatch(kPattern, entry->path().filename().c_str(), 0) == 0) remove_if_abandoned(*entry);
  }
}

}  // namespace croton::runtime
