#include "function/memory_limit.hpp"

#include "memory/memory.hpp"
#include "plan/plan.hpp"

namespace croton::compiler {

ir::Graph within_memory_limit(const ir::Graph& graph, std::int64_t limit,
                              const WorkspaceNeeds& needs_of) {
  const auto bytes_of = [&](const ir::Graph& candidate) {
    std::int64_t bytes = 0;
    for (const Size& need : needs_of(candidate)) bytes = std::max(bytes, passes::estimate(need));
    return bytes;
  };
  const bool is_known = ir::is_static(needs_of(passes::place_recomputations(graph)));
  const passes::Fitted fitted = passes::fit_memory(graph, is_known ? limit : 0, bytes_of);
  if (is_known) require_memory(fitted.bytes, limit);
  return fitted.graph;
}

void require_memory(std::int64_t least, std::int64_t limit) {
  if (least <= limit) return;
  throw BeyondMemoryLimit(fmt::format(
      "memory_limit is {} bytes, but the least possible for these sizes is {} bytes: raise the "
      "limit, or use smaller batches",
      limit, least));
}

}  // namespace croton::compiler
