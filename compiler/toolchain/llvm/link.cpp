#include <dlfcn.h>
#include <fcntl.h>
#include <gnu/lib-names.h>
#include <link.h>
#include <lld/Common/Driver.h>
#include <unistd.h>

#include <array>
#include <future>

#include "croton/error.hpp"
#include "host/descriptor.hpp"
#include "toolchain/llvm/stages.hpp"

LLD_HAS_DRIVER(elf)

namespace croton::compiler::stages {
namespace {

using runtime::Descriptor;

// Linking to the process's own C library needs no development files, and binds each call to the
// current version of its function. An unversioned call would get the oldest, which is slower.
const char* path_of_library(const char* name) {
  link_map* library = nullptr;
  void* handle = dlopen(name, RTLD_LAZY);
  if (handle == nullptr || dlinfo(handle, RTLD_DI_LINKMAP, static_cast<void*>(&library)) != 0) {
    throw CompileError(dlerror());
  }
  return library->l_name;
}

}  // namespace

std::string link(const std::vector<std::string>& objects) {
  static bool usable = true;
  if (!usable) throw CompileError("lld cannot run again after a failure: set CROTON_CC to cc");

  // The output is a pipe because, to write a file, lld replaces the process's signal handlers.
  std::array<int, 2> ends{};
  if (pipe2(ends.data(), O_CLOEXEC) != 0) {
    throw CompileError("cannot make a pipe: " + runtime::last_system_error());
  }
  const Descriptor reading(ends[0]);
  Descriptor writing(ends[1]);
  std::vector<std::string> paths{writing.path()};
  std::vector<Descriptor> inputs;
  for (const std::string& object : objects) {
    paths.push_back(inputs.emplace_back(Descriptor::in_memory(object)).path());
  }
  std::vector arguments{"ld.lld",         "-shared",     "--threads=1", "-Bsymbolic",
                        "--no-undefined", "--as-needed", "-o"};
  for (const std::string& path : paths) arguments.push_back(path.c_str());
  arguments.insert(arguments.end(), {path_of_library(LIBM_SO), path_of_library(LIBC_SO)});

  // lld frees some of its memory only when its thread ends.
  std::string diagnostics;
  auto linking = std::async(std::launch::async, [&] {
    const Descriptor closed_at_the_end = std::move(writing);
    llvm::raw_string_ostream stream(diagnostics);
    return lld::lldMain(arguments, stream, stream, {{lld::Gnu, &lld::elf::link}});
  });
  std::string image = reading.read_all();
  const lld::Result result = linking.get();
  usable = result.canRunAgain;
  if (result.retCode != 0) throw CompileError(diagnostics);
  return image;
}

}  // namespace croton::compiler::stages
