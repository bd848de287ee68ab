#pragma once

#include "program/program.hpp"

namespace croton::compiler {

/// The C that an Executable loads.
std::string loadable_source(const ir::Program& program);
std::string explain(const ir::Program& program);

}  // namespace croton::compiler
