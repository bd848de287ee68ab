#pragma once

#include "cpu/source.hpp"
#include "croton/function.hpp"
#include "gpu/source.hpp"
#include "program/program.hpp"

namespace croton::compiler {

/// Runs the passes. With CROTON_VERIFY set, the graph is checked after each.
passes::Plan plan_program(const ir::Program& program, const FunctionOptions& options = {},
                          bool for_another_machine = false);
/// The code that compiling and emitting share.
codegen::Source core_source(const ir::Program& program, const codegen::SourceOptions& options);
/// The same for a GPU, whatever `options.device` says. Code for another machine follows the newest
/// tables of cuDNN, not the installed version's.
codegen::GpuSource gpu_source(const ir::Program& program, FunctionOptions options, bool comments,
                              bool for_another_machine = false);
/// The C that an Executable loads.
std::string loadable(const codegen::Source& source);
std::string loadable_source(const ir::Program& program, bool comments = false);
/// The steps of the plan, with the user's lines.
std::string explain(const ir::Program& program, const FunctionOptions& options);

}  // namespace croton::compiler
