#pragma once

// The parts of the code that goes around the kernels.

#include "cpu/source.hpp"
#include "emit/data.hpp"
#include "gpu/source.hpp"

namespace croton::emit {

/// The workspace that a caller must give for these sizes, on one thread.
std::int64_t stated_workspace(const Interface& interface, const codegen::Source& core,
                              const ir::SizeMap& sizes);

/// The kernels, the host code, and the context and services that the calls use.
void add_cuda_core(const Interface& interface, const codegen::GpuSource& core, Code& code);
/// " -lcublas", for example.
std::string link_options(const codegen::GpuSource& core);

/// What serves the program's prints. Gives the watch to call it with, which is null if it has none.
std::string add_printing(const Interface& interface, Code& code);
/// The state, the sizes of the workspace and the outputs, and the calls.
void add_entry_points(const Interface& interface, const Data& data, const codegen::Source& core,
                      Code& code);
/// Throws for a function that the convention cannot express.
void add_casadi(const Interface& interface, const codegen::Source& core, Code& code);
/// Runs the interpreter on the option's arrays, and adds a `main` that expects the same results.
void add_self_test(const Interface& interface, const Data& data, const codegen::Source& core,
                   Code& code);

}  // namespace croton::emit
