#pragma once

#include "cpu/source.hpp"
#include "croton/function.hpp"
#include "gpu/source.hpp"
#include "program/program.hpp"
#include "weights/weights.hpp"

namespace croton::compiler {

std::vector<ir::Symbol> size_symbols(const ir::Program& program);
/// Runs the passes. With CROTON_VERIFY set, the graph is checked after each.
passes::Plan plan_program(const ir::Program& program, const FunctionOptions& options = {},
                          bool for_another_machine = false);
/// For a CPU, with what follows from read-only shared values and constants worked out beforehand.
struct Plans {
  /// Takes the program's inputs, the preparation's results, and then the packed inputs.
  passes::Plan call;
  /// Takes the program's inputs. It is empty if it has no results.
  passes::Plan preparation;
  ir::Graph preparing;
  std::vector<passes::PackedInput> packed;
};
/// Emitted code, which may be short of memory, holds no weight in a larger form.
enum class Use : std::uint8_t { called, emitted, emitted_small };
Plans plan_with_preparation(const ir::Program& program, Use use = Use::called);
/// The plans that a function with these options runs.
Plans plans_for(const ir::Program& program, const FunctionOptions& options);

codegen::Source cpu_source(const ir::Program& program, passes::Plan plan, codegen::Extras extras);
/// Emitted code takes arrays at any address. In a call, those that are not aligned are copied.
codegen::GpuSource gpu_source(const ir::Program& program, passes::Plan plan,
                              const FunctionOptions& options, codegen::Extras extras,
                              bool is_emitted = false);
/// The plan for a GPU, whatever `options.device` says. One for another machine follows the newest
/// tables of cuDNN, not the installed version's.
passes::Plan plan_for_gpu(const ir::Program& program, FunctionOptions options,
                          bool for_another_machine = false);

}  // namespace croton::compiler
