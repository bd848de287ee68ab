#include "build_c.hpp"

#include <dlfcn.h>
#include <doctest/doctest.h>
#include <fmt/core.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <sstream>

namespace croton::test {
namespace {

/// A folder that holds one compiler run, for as long as this lives.
class Compilation {
 public:
  Compilation(const std::string& command, const std::string& source) {
    REQUIRE(mkdtemp(folder_.data()) != nullptr);
    std::ofstream(path("source.c")) << source;
    const int status = std::system(  // NOLINT(cert-env33-c,concurrency-mt-unsafe)
        fmt::format("cd '{}' && {} source.c -o output >log 2>&1", folder_, command).c_str());
    std::ostringstream log;
    log << std::ifstream(path("log")).rdbuf();
    INFO(command, "\n", log.str().substr(0, 4000));
    REQUIRE(status == 0);
  }
  Compilation(const Compilation&) = delete;
  Compilation& operator=(const Compilation&) = delete;
  ~Compilation() { std::filesystem::remove_all(folder_); }

  [[nodiscard]] std::string path(const char* name) const { return folder_ + "/" + name; }

 private:
  // Numbered, since dlopen returns the old code for a path that it has already loaded.
  static inline int count_ = 0;
  std::string folder_ =
      std::filesystem::temp_directory_path() / fmt::format("croton-{}-XXXXXX", ++count_);
};

constexpr const char* kStrict = " -Wall -Wextra -pedantic -Werror";

}  // namespace

bool installed(const std::string& program) {
  // NOLINTNEXTLINE(cert-env33-c,concurrency-mt-unsafe)
  return std::system(fmt::format("command -v {} >/dev/null", program).c_str()) == 0;
}

std::vector<Build> runnable_builds() {
  const std::string clang = std::string("clang-19 -std=c99") + kStrict;
  const std::string gcc = std::string("gcc -std=c99") + kStrict;
  const std::string traps =
      " -fsanitize=undefined,float-cast-overflow -fsanitize-undefined-trap-on-error";
  std::vector<Build> builds = {
      {clang + " -O1 -march=native -ffp-contract=fast -nostdinc -ffreestanding -DCT_FREESTANDING",
       8},
      {clang + " -march=native", 16},
      {clang + traps, 1},
      {gcc + " -O2", 4},
      {std::string("g++ -xc++ -march=native") + kStrict, 8},
  };
  if (installed("tcc")) builds.push_back({"tcc -std=c99 -Wall -Werror", 1});
  for (Build& build : builds) build.command += fmt::format(" -DCT_LANES={}", build.lanes);
  return builds;
}

void check_compiles(const std::string& command, const std::string& source) {
  const Compilation compilation(command + kStrict, source);
}

Library::Library(const Build& build, const std::string& source) {
  const Compilation compilation(build.command + " -shared -fPIC", source);
  // The C maths library is already in this process.
  void* handle = dlopen(compilation.path("output").c_str(), RTLD_NOW);
  REQUIRE_MESSAGE(handle != nullptr, std::string(dlerror()));  // NOLINT(concurrency-mt-unsafe)
  handle_ = {handle, dlclose};
}

void* Library::symbol(const std::string& name) const {
  void* address = dlsym(handle_.get(), name.c_str());
  REQUIRE_MESSAGE(address != nullptr, name);
  return address;
}

Fenced::Fenced(std::size_t bytes, Side fence) {
  const auto page = static_cast<std::size_t>(sysconf(_SC_PAGESIZE));
  const std::size_t usable = (bytes / page + 1) * page;
  const std::size_t size = usable + 2 * page;
  void* pages = mmap(nullptr, size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  REQUIRE(pages != MAP_FAILED);
  pages_ = {pages, [size](void* start) { munmap(start, size); }};
  char* first = static_cast<char*>(pages) + page;
  REQUIRE(mprotect(first, usable, PROT_READ | PROT_WRITE) == 0);
  data_ = fence == Side::before ? first : first + usable - bytes;
}

}  // namespace croton::test
