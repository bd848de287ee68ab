#pragma once

#include "cpu/source.hpp"
#include "croton/function.hpp"
#include "gpu/source.hpp"
#include "program/program.hpp"

namespace croton::compiler {

std::vector<ir::Symbol> size_symbols(const ir::Program& program);
/// Runs the passes. With CROTON_VERIFY set, the graph is checked after each.
passes::Plan plan_program(const ir::Program& program, const FunctionOptions& options = {},
                          bool for_another_machine = false);
/// For a CPU, with what follows from read-only shared values and constants worked out beforehand.
struct Plans {
  /// Takes the preparation's results after the program's inputs.
  passes::Plan call;
  /// Takes the program's inputs. It is empty if it has no results.
  passes::Plan preparation;
  std::vector<std::int64_t> prepared_bytes;
};
Plans plan_with_preparation(const ir::Program& program);
/// The code that `emit` writes.
codegen::Source core_source(const ir::Program& program, const codegen::SourceOptions& options);
/// The same for a GPU, whatever `options.device` says. Code for another machine follows the newest
/// tables of cuDNN, not the installed version's.
codegen::GpuSource gpu_source(const ir::Program& program, FunctionOptions options, bool comments,
                              bool for_another_machine = false);
codegen::Source source_of(const ir::Program& program, passes::Plan plan,
                          const codegen::SourceOptions& options = {});
/// The C that an Executable loads.
std::string loadable(const codegen::Source& source,
                     const std::vector<std::int64_t>& prepared_bytes = {});
std::string loadable_source(const ir::Program& program, bool comments = false);
/// The steps of the plan, with the user's lines.
std::string explain(const ir::Program& program, const FunctionOptions& options);

}  // namespace croton::compiler
