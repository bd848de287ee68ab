#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "toolchain/target.hpp"

namespace croton::compiler {

/// A way to turn C into a shared object. Finding one runs and loads nothing.
struct Toolchain {
  enum class Kind : std::uint8_t { in_process, spawned };

  Kind kind;
  /// The plug-in or the compiler's program.
  std::string path;
  /// Changes whenever the code that it makes might.
  std::string identity;
};

/// The compiler that CROTON_CC names if it is set; else the plug-in; else cc, gcc or clang.
std::optional<Toolchain> find_toolchain();

/// The same, but ready to compile: a plug-in that fails to load gives way to the system's
/// compiler. With none, throws a CompileError that says what to install.
Toolchain open_toolchain();

/// The bytes of the shared object for one translation unit. Throws CompileError with the
/// compiler's diagnostics. May be called from any thread, and after a fork.
std::string compile(const Toolchain& toolchain, const Target& target, std::string_view source);

/// Lines for a person: the target, the toolchains found, and how to get the missing ones.
std::string describe_toolchains();

}  // namespace croton::compiler
