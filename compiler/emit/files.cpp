#include "emit/files.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <filesystem>
#include <random>

#include "host/descriptor.hpp"
#include "ir/origin.hpp"

namespace croton::emit {
namespace {

[[noreturn]] void fail_to_write(const std::string& path) {
  const std::string cause = runtime::last_system_error();
  ir::fail<Error>("cannot write {}: {}", path, cause);
}

/// Files under temporary names, which are removed unless they get their own.
class Drafts {
 public:
  Drafts() = default;
  Drafts(const Drafts&) = delete;
  Drafts& operator=(const Drafts&) = delete;
  ~Drafts() {
    for (const auto& [path, draft] : drafts_) unlink(draft.c_str());
  }

  void add(const std::filesystem::path& path, std::string_view contents) {
    std::error_code ignored;
    if (is_directory(path, ignored))
      ir::fail<Error>("cannot write {}: it is a folder", path.string());
    const std::string draft =
        path.parent_path() / fmt::format(".croton-{}-{:x}", gettid(), std::random_device()());
    const runtime::Descriptor file(
        open(draft.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666));
    if (!file) fail_to_write(path);
    drafts_.emplace(path, draft);
    if (!file.write_all(contents) || fsync(file.number()) != 0) fail_to_write(path);
  }

  void publish() {
    for (; !drafts_.empty(); drafts_.erase(drafts_.begin())) {
      const auto& [path, draft] = *drafts_.begin();
      if (rename(draft.c_str(), path.c_str()) != 0) fail_to_write(path);
    }
  }

 private:
  std::map<std::string, std::string> drafts_;
};

}  // namespace

void write_files(const std::string& folder, const std::map<std::string, std::string>& files) {
  if (folder.empty() || folder.find('\0') != std::string::npos)
    ir::fail<Error>("the folder's name is empty or holds a null character");
  std::error_code error;
  std::filesystem::create_directories(folder, error);
  if (error) ir::fail<Error>("cannot make the folder {}: {}", folder, error.message());
  Drafts drafts;
  for (const auto& [name, contents] : files)
    drafts.add(std::filesystem::path(folder) / name, contents);
  drafts.publish();
}

}  // namespace croton::emit
