#include "host/library.hpp"

#include <dlfcn.h>
#include <sys/stat.h>

#include <string>

#include "croton/error.hpp"
#include "host/descriptor.hpp"
#include "host/fork_safe_mutex.hpp"

namespace croton::runtime {
namespace {

std::mutex& loader_mutex() { return fork_safe_mutex<Library>(); }

// dlopen answers a name that it has seen with the old code, and descriptor numbers are reused.
// So the name also spells the file's inode number, in path steps that lead nowhere.
std::string unique_path(const Descriptor& file) {
  struct stat status{};
  fstat(file.number(), &status);
  std::string steps;
  for (auto bits = status.st_ino; bits != 0; bits /= 2) steps += bits % 2 != 0 ? "/." : "//";
  return steps + file.path();
}

}  // namespace

Library::Library(std::string_view image) {
  const Descriptor file = Descriptor::in_memory(image);
  const std::string path = unique_path(file);
  const std::scoped_lock lock(loader_mutex());
  handle_ = dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL);
  if (handle_ == nullptr) {
    std::string reason = dlerror();
    if (reason.starts_with(path + ": ")) reason.erase(0, path.size() + 2);
    throw Error("cannot load compiled code: " + reason);
  }
}

Library::~Library() {
  const std::scoped_lock lock(loader_mutex());
  dlclose(handle_);
}

void* Library::symbol(const char* name) const { return dlsym(handle_, name); }

}  // namespace croton::runtime
