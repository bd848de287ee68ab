#include "toolchain/toolchain.hpp"

#include <fmt/core.h>

#include "croton/error.hpp"
#include "host/environment.hpp"
#include "toolchain/in_process.hpp"
#include "toolchain/system_compiler.hpp"

namespace croton::compiler {
namespace {

constexpr const char* kGetCompiler = "install GCC or Clang (on Debian: apt install gcc)";
constexpr const char* kGetPlugin =
    "build Croton with LLVM 19 (on Debian: apt install llvm-19-dev libclang-19-dev liblld-19-dev "
    "lld-19 zlib1g-dev libzstd-dev)";

std::optional<Toolchain> find_default_compiler() {
  for (const char* name : {"cc", "gcc", "clang"}) {
    if (auto compiler = find_system_compiler(name)) return compiler;
  }
  return std::nullopt;
}

std::string why_none() {
  const std::string forced = runtime::environment("CROTON_CC");
  if (!forced.empty()) {
    return fmt::format("CROTON_CC is \"{}\", but there is no such program: correct it or unset it",
                       forced);
  }
  return fmt::format("no C compiler was found: {}, or {}. The mode \"interpret\" needs neither",
                     kGetCompiler, kGetPlugin);
}

}  // namespace

std::optional<Toolchain> find_toolchain() {
  const std::string forced = runtime::environment("CROTON_CC");
  if (!forced.empty()) return find_system_compiler(forced);
  if (auto plugin = find_plugin()) return plugin;
  return find_default_compiler();
}

Toolchain open_toolchain() {
  std::optional<Toolchain> toolchain = find_toolchain();
  if (toolchain && toolchain->kind == Toolchain::Kind::in_process) {
    if (const auto failure = open_plugin(*toolchain)) {
      runtime::warn_once("using the system's C compiler, since " + *failure);
      toolchain = find_default_compiler();
    }
  }
  if (!toolchain) throw CompileError(why_none());
  return *toolchain;
}

std::string compile(const Toolchain& toolchain, const Target& target, std::string_view source) {
  return toolchain.kind == Toolchain::Kind::in_process
             ? compile_in_process(toolchain, target, source)
             : compile_with_program(toolchain, target, source);
}

std::string describe_toolchains() {
  std::string plugin_state = fmt::format("not found: {}", kGetPlugin);
  if (const auto plugin = find_plugin()) {
    plugin_state = open_plugin(*plugin).value_or(plugin->identity + ", " + plugin->path);
  }
  const auto compiler = find_default_compiler();
  std::string in_use;
  try {
    in_use = open_toolchain().path;
  } catch (const CompileError& error) {
    in_use = fmt::format("none, since {}", error.what());
  }
  return fmt::format("target: {}\nLLVM plug-in: {}\nsystem C compiler: {}\nin use: {}\n",
                     Target::current().identity(), plugin_state,
                     compiler ? compiler->path : fmt::format("not found: {}", kGetCompiler),
                     in_use);
}

}  // namespace croton::compiler
