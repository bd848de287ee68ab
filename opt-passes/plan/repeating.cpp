// Repeats steps for their late readers, so that a wide result need not wait in memory.
//
//   before:  p = softmax(q @ k.T);  y = p @ v;  ...;  dv = p.T @ dy
//   after:   p = softmax(q @ k.T);  y = p @ v;  ...;  p2 = softmax(q @ k.T);  dv = p2.T @ dy

#include <ranges>

#include "plan/fusion.hpp"
#include "plan/indexing.hpp"

namespace croton::passes {
namespace {

/// Keeps only the statements that write what is needed, and adds what those read.
void keep_needed(const Plan& plan, Kernel& kernel, std::set<BufferId>& needed) {
  for (Stage& stage : std::views::reverse(kernel.stages)) {
    std::vector<Statement> kept;
    for (const Statement& statement : std::views::reverse(stage.statements)) {
      if (!needed.contains(statement.buffer)) continue;
      for (const Expr* load : loads_in(plan.exprs, statement.roots())) needed.insert(load->buffer);
      kept.insert(kept.begin(), statement);
    }
    stage.statements = std::move(kept);
  }
  std::erase_if(kernel.stages, [](const Stage& stage) { return stage.statements.empty(); });
}

}  // namespace

void repeat_steps(Plan& plan, Block& block, const std::set<int>& early, const std::set<int>& late,
                  const std::set<BufferId>& wanted, const IsTemporary& is_temporary) {
  std::set<BufferId> needed = wanted;
  Block copies;
  for (const int position : std::views::reverse(early)) {
    Step copy = block[position];
    keep_needed(plan, copy.kernel, needed);
    if (!copy.kernel.stages.empty()) copies.insert(copies.begin(), std::move(copy));
  }
  std::map<BufferId, BufferId> twins;
  const auto rename = [&](Step& step) {
    for (Stage& stage : step.kernel.stages) {
      for (Statement& statement : stage.statements) {
        statement = relocated(plan.exprs, statement, [&](BufferId& buffer, Offset&) {
          if (twins.contains(buffer)) buffer = twins.at(buffer);
        });
      }
    }
    step = step_of(plan, std::move(step.kernel));
  };
  for (Step& copy : copies) {
    copy = step_of(plan, std::move(copy.kernel));
    for (const BufferId id : copy.writes) {
      const Buffer buffer = plan.buffers[id];
      twins[id] = static_cast<BufferId>(plan.buffers.size());
      plan.buffers.push_back({buffer.dtype, buffer.elements,
                              buffer.is_private() ? buffer.home : Buffer::Home::workspace});
    }
    rename(copy);
  }
  for (const int position : late) rename(block[position]);
  block.insert(block.begin() + *late.begin(), copies.begin(), copies.end());

  // The first computation may have stored some values only for the late steps.
  needed.clear();
  for (int position = static_cast<int>(block.size()) - 1; position >= *early.begin(); --position) {
    Step& step = block[position];
    if (!early.contains(position)) {
      needed.insert(step.reads.begin(), step.reads.end());
      continue;
    }
    for (const BufferId id : step.writes) {
      if (!is_temporary(id) && !plan.buffers[id].is_private()) needed.insert(id);
    }
    keep_needed(plan, step.kernel, needed);
    step = step_of(plan, std::move(step.kernel));
    if (step.kernel.stages.empty()) block.erase(block.begin() + position);
  }
}

}  // namespace croton::passes
