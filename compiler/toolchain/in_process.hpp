#pragma once

#include "toolchain/toolchain.hpp"

namespace croton::compiler {

/// The Clang/LLVM plug-in, if this build has one and its file is there. Does not load it.
std::optional<Toolchain> find_plugin();

/// Loads the plug-in for the rest of the process's life. Returns the reason if that fails.
std::optional<std::string> open_plugin(const Toolchain& plugin);

std::string compile_in_process(const Toolchain& plugin, const Target& target,
                               std::string_view source);

}  // namespace croton::compiler
