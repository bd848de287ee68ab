#include "gpu/dynamic_library.hpp"

#include <dlfcn.h>
#include <fmt/core.h>
#include <link.h>

#include <algorithm>
#include <filesystem>

#include "croton/error.hpp"
#include "host/environment.hpp"

namespace croton::runtime::gpu {
namespace {

std::vector<std::string>& package_roots() {
  static auto& roots = *new std::vector<std::string>;
  return roots;
}

// pip's libraries come before the toolkit's, since a PyTorch beside them needs those very versions,
// and a process loads each name once.
std::vector<std::string> search_prefixes() {
  std::vector<std::string> prefixes;
  for (const std::string& root : package_roots()) {
    std::error_code absent;
    for (const auto& package : std::filesystem::directory_iterator(root, absent))
      prefixes.push_back(package.path() / "lib/");
  }
  std::ranges::sort(prefixes);
  prefixes.insert(prefixes.begin(), "");
  for (const std::string& toolkit :
       {environment("CUDA_HOME"), environment("CUDA_PATH"), std::string("/usr/local/cuda")}) {
    if (toolkit.empty()) continue;
    prefixes.push_back(toolkit + "/lib64/");
    prefixes.push_back(toolkit + "/lib/");
  }
  return prefixes;
}

}  // namespace

void set_package_roots(const std::vector<std::string>& roots) { package_roots() = roots; }

std::uint64_t libraries_loaded() {
  std::uint64_t count = 0;
  const auto read = [](dl_phdr_info* first, std::size_t /*size*/, void* result) {
    *static_cast<std::uint64_t*>(result) = first->dlpi_adds;
    return 1;
  };
  dl_iterate_phdr(read, &count);
  return count;
}

DynamicLibrary::DynamicLibrary(std::string title, std::initializer_list<const char*> sonames,
                               std::string remedy)
    : title_(std::move(title)), remedy_(std::move(remedy)) {
  std::string reason;
  for (const std::string& prefix : search_prefixes()) {
    for (const char* soname : sonames) {
      handle_ = dlopen((prefix + soname).c_str(), RTLD_NOW | RTLD_LOCAL);
      if (handle_ != nullptr) return;
      // A library that is there but cannot be loaded says more than one that is absent.
      const std::string failure = dlerror();
      const bool absent = failure.starts_with(prefix + soname + ": cannot open shared object");
      if (reason.empty() || !absent) reason = failure;
    }
  }
  throw DeviceError(fmt::format("cannot load {} ({}): {}", title_, reason, remedy_));
}

void* DynamicLibrary::find(const char* name) const { return dlsym(handle_, name); }

void* DynamicLibrary::require(const char* name) const {
  if (void* address = find(name)) return address;
  throw DeviceError(
      fmt::format("{} at {} is too old, since it lacks {}: {}", title_, path(), name, remedy_));
}

std::string DynamicLibrary::path() const {
  const link_map* map = nullptr;
  return dlinfo(handle_, RTLD_DI_LINKMAP, static_cast<void*>(&map)) == 0 ? map->l_name : "";
}

}  // namespace croton::runtime::gpu
