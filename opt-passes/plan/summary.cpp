#include "plan/summary.hpp"

#include <fmt/ranges.h>

#include <set>

#include "control/control.hpp"

namespace croton::passes {
namespace {

/// A loop of unknown length counts as one step.
Size flops_of(const Plan& plan, const Step& step) {
  Size flops = 0;
  for (const Stage& stage : step.kernel.stages) {
    auto count = std::ranges::count_if(plan.exprs.closure(stage.roots()), [&](ExprId id) {
      return plan.exprs[id].op != nullptr && is_floating(plan.exprs[id].dtype);
    });
    for (const Statement& statement : stage.statements)
      count += statement.combine != nullptr ? 1 : 0;
    flops = flops + ir::product(stage.domain) * count;
  }
  if (step.is_kernel()) return flops;
  if (step.node->op == ir::Op::contract) return 2 * ir::terms_of(*step.node);
  for (const Block& body : step.bodies) {
    for (const Step& inner : body) flops = flops + flops_of(plan, inner);
  }
  return step.node->op == ir::Op::scan ? flops * ir::loop_of(*step.node).length : flops;
}

}  // namespace

std::string title_of(const Step& step) {
  if (!step.is_kernel()) {
    const ir::Node& node = *step.node;
    if (node.op == ir::Op::library) return "library [" + node.attributes.name + "]";
    const bool has_value = !ir::is_effect(node.op) && !ir::is_control_flow(node.op);
    return std::string(node.primitive->name) +
           (has_value ? " to " + ir::describe(node.types[0]) : "");
  }
  std::string loops;
  for (const Stage& stage : step.kernel.stages)
    loops += (loops.empty() ? "" : " ") + ir::describe(stage.domain);
  return loops == "[]" ? "scalars" : "kernel over " + loops;
}

std::string origins_of(const Step& step) {
  constexpr std::size_t kMostListed = 8;
  std::vector<std::string> listed;
  const auto note = [&](const ir::Origin& origin) {
    std::string text = origin.operation != nullptr ? origin.operation : "copy";
    if (origin.site.file != nullptr) {
      const std::string_view path = origin.site.file;
      text += fmt::format(" at {}:{}", path.substr(path.rfind('/') + 1), origin.site.line);
    }
    if (listed.size() < kMostListed && !ir::contains(listed, text)) listed.push_back(text);
  };
  if (!step.is_kernel()) note(step.node->origin);
  for (const Stage& stage : step.kernel.stages) {
    for (const Statement& statement : stage.statements) note(statement.origin);
  }
  return fmt::format("{}", fmt::join(listed, ", "));
}

StepSummary summary_of(const Plan& plan, const Step& step) {
  Size bytes = 0;
  std::set<BufferId> seen;
  for (const BufferId id : ir::joined(step.reads, step.writes)) {
    const Buffer& buffer = plan.buffers[id];
    if (buffer.home != Buffer::Home::none && buffer.home != Buffer::Home::kernel &&
        seen.insert(id).second)
      bytes = bytes + buffer.elements * itemsize(buffer.dtype);
  }
  return {title_of(step), origins_of(step), bytes, flops_of(plan, step)};
}

}  // namespace croton::passes
