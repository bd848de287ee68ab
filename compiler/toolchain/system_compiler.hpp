#pragma once

#include "toolchain/toolchain.hpp"

namespace croton::compiler {

/// The program at a path, or with a bare name on PATH.
std::optional<Toolchain> find_system_compiler(const std::string& name);

std::string compile_with_program(const Toolchain& compiler, const Target& target,
                                 std::string_view source);

}  // namespace croton::compiler
