#pragma once

#include "program/program.hpp"

namespace croton::compiler {

struct BeyondMemoryLimit : Error {
  using Error::Error;
};

/// The sizes of which the largest is a graph's workspace, for one thread.
using WorkspaceNeeds = std::function<std::vector<Size>(const ir::Graph&)>;

/// The optimised graph, with what to compute again chosen to fit the limit. Throws Error if nothing
/// does. Where the workspace depends on run-time sizes, it is made as small as can be.
ir::Graph within_memory_limit(const ir::Graph& graph, std::int64_t limit,
                              const WorkspaceNeeds& needs_of);

/// Throws Error unless `least` bytes are within the limit.
void require_memory(std::int64_t least, std::int64_t limit);

}  // namespace croton::compiler
