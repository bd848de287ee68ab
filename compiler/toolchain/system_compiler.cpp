#include "toolchain/system_compiler.hpp"

#include <fmt/core.h>
#include <sys/stat.h>

#include "croton/error.hpp"
#include "host/process.hpp"

namespace croton::compiler {

std::optional<Toolchain> find_system_compiler(const std::string& name) {
  const std::optional<std::string> path = runtime::find_program(name);
  struct stat status{};
  if (!path || stat(path->c_str(), &status) != 0) return std::nullopt;
  // Asking for its version would cost a cache hit milliseconds; an upgrade changes these too.
  return Toolchain{
      Toolchain::Kind::spawned, *path,
      fmt::format("{}, {} bytes, modified at {}", *path, status.st_size, status.st_mtime)};
}

std::string compile_with_program(const Toolchain& compiler, const Target& target,
                                 std::string_view source) {
  std::vector<std::string> command = target.common_options();
  command.insert(command.begin(), compiler.path);
  for (const std::string& feature : target.features) command.push_back("-m" + feature);
#if defined(__x86_64__)
  command.emplace_back("-mtune=native");
#endif
  try {
    const runtime::Scratch scratch;
    const std::string output = scratch.file("function.so");
    command.insert(command.end(),
                   {"-O2", "-fno-tree-vectorize", "-fno-tree-slp-vectorize", "-fno-math-errno",
                    "-fno-strict-aliasing", "-w", "-pipe", "-fPIC", "-shared", "-Wl,-Bsymbolic",
                    "-o", output, scratch.write("function.c", source), "-lm"});
    return scratch.run(std::move(command), output);
  } catch (const Error& error) {
    throw CompileError(error.what());
  }
}

}  // namespace croton::compiler
