#include "plan/summary.hpp"

#include <fmt/ranges.h>

#include <set>

#include "control/control.hpp"
#include "gpu/select_library_calls.hpp"
#include "ir/provenance.hpp"
#include "values/text.hpp"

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
  for (const Block& body : step.bodies) {
    for (const Step& inner : body) flops = flops + flops_of(plan, inner);
  }
  return step.node->op == ir::Op::scan ? flops * ir::loop_of(*step.node).length : flops;
}

}  // namespace

std::string title_of(const Plan& plan, const Step& step) {
  if (!step.is_kernel()) {
    const ir::Node& node = *step.node;
    if (node.op == ir::Op::library)
      return "library [" + runtime::printable(node.get<LibraryCall>().choice) + "]";
    const bool has_value = !ir::is_effect(node.op) && !ir::is_control_flow(node.op);
    return std::string(node.primitive->name) +
           (has_value ? " to " + runtime::printable(ir::describe(node.types[0])) : "");
  }
  if (step.kernel.blocks == Kernel::Blocks::tiles) {
    const Statement& product = step.kernel.stages[0].statements[0];
    ir::Type type{plan.buffers[product.buffer].dtype};
    for (std::size_t axis = 0; axis < product.domain.size(); ++axis) {
      if (product.offset.stride(axis) != 0) type.shape.push_back(product.domain[axis]);
    }
    return "contract to " + runtime::printable(ir::describe(type));
  }
  if (step.kernel.blocks == Kernel::Blocks::chunks)
    return "chunks of " + runtime::printable(step.kernel.chunks.rows.text()) + " rows";
  if (step.is_bundle()) return fmt::format("{} kernels side by side", step.kernel.stages.size());
  std::string loops;
  for (const Stage& stage : step.kernel.stages) {
    const bool is_product = stage.statements[0].kind == Statement::Kind::product;
    loops += fmt::format("{}{}{}", loops.empty() ? "" : " ", is_product ? "contract" : "",
                         ir::describe(stage.domain));
  }
  return loops == "[]" ? "scalars" : "kernel over " + runtime::printable(loops);
}

std::string origins_of(const Plan& plan, const Step& step) {
  if (!step.is_kernel()) return ir::describe(std::vector{step.node->origin});
  std::vector<ir::Origin> origins;
  for (const Stage& stage : step.kernel.stages) {
    for (const ExprId id : plan.exprs.closure(stage.roots())) {
      if (plan.exprs[id].op != nullptr) origins.push_back(plan.exprs[id].origin);
    }
    for (const Statement& statement : stage.statements) origins.push_back(statement.origin);
  }
  return ir::describe(origins);
}

StepSummary summary_of(const Plan& plan, const Step& step) {
  Size bytes = 0;
  std::set<BufferId> seen;
  for (const BufferId id : ir::joined(step.reads, step.writes)) {
    const Buffer& buffer = plan.buffers[id];
    if (!buffer.is_private() && seen.insert(id).second)
      bytes = bytes + buffer.elements * itemsize(buffer.dtype);
  }
  return {title_of(plan, step), origins_of(plan, step), bytes, flops_of(plan, step)};
}

}  // namespace croton::passes
