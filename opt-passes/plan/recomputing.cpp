// Has a late loop compute a large value again, where it reads all that the value comes from anyway.
//
//   before:  s = sigmoid(z);  y = z * s;  ...products...;  dz = dy * (s + z * s * (1 - s))
//   after:   the same, but the last loop takes sigmoid(z) for s, which is then never stored

#include <ranges>

#include "plan/fusion.hpp"
#include "plan/indexing.hpp"

namespace croton::passes {
namespace {

/// So many elements will have left the cache by the time that they are read.
constexpr std::int64_t kFewestElements = 1 << 20;
/// As much as an error function.
constexpr std::int64_t kLargestCost = 100;

bool is_plain_loop(const Step& step) {
  return step.is_kernel() && !step.kernel.has_product() && step.kernel.stages.size() == 1;
}

/// Whether the stage compares something that follows from `value` with another variable. Fused
/// multiply-adds may round differently in each loop, and a maximum must equal one of its terms.
bool compares(const ExprPool& exprs, const Stage& stage, ExprId value) {
  std::set<ExprId> following{value};
  for (const ExprId id : exprs.closure(stage.roots())) {
    const Expr& expr = exprs[id];
    const auto follows = [&](ExprId operand) { return following.contains(operand); };
    const auto is_variable = [&](ExprId operand) {
      return exprs[operand].kind != Expr::Kind::constant && exprs[operand].dtype != bool_;
    };
    if (!std::ranges::any_of(expr.operands, follows)) continue;
    if (expr.dtype == bool_ && std::ranges::count_if(expr.operands, is_variable) > 1) return true;
    following.insert(id);
  }
  return false;
}

/// The statement's value in terms of what `late` reads, and of small buffers.
std::optional<ExprId> formula_for(Plan& plan, const Stage& own, const Statement& statement,
                                  const Step& late) {
  ExprPool& exprs = plan.exprs;
  IdMap<ExprId> images;
  for (const Statement& earlier : own.statements) {
    if (&earlier == &statement) break;
    if (earlier.kind == Statement::Kind::assign && !ir::contains(late.reads, earlier.buffer))
      images.insert(load_of(plan, earlier.buffer, earlier.offset),
                    substituted(exprs, earlier, images).value);
  }
  const ExprId formula = substituted(exprs, statement, images).value;
  std::int64_t cost = 0;
  for (const ExprId id : exprs.closure({formula})) cost += cost_of(exprs[id]);
  const auto is_at_hand = [&](const Expr* load) {
    const Buffer& source = plan.buffers[load->buffer];
    return ir::contains(late.reads, load->buffer) ||
           (!source.is_private() && 16 * estimate(source.elements) <= kFewestElements);
  };
  if (cost > kLargestCost || !std::ranges::all_of(loads_in(exprs, {formula}), is_at_hand))
    return std::nullopt;
  return formula;
}

bool recompute_in(Plan& plan, const Stage& own, const Statement& statement, Step& late) {
  if (!is_plain_loop(late) || late.kernel.stages[0].domain != own.domain) return false;
  Stage& stage = late.kernel.stages[0];
  const auto is_elsewhere = [&](const Expr* load) {
    return load->buffer == statement.buffer && load->offset != statement.offset;
  };
  const ExprId load = load_of(plan, statement.buffer, statement.offset);
  if (std::ranges::any_of(loads_in(plan.exprs, stage.roots()), is_elsewhere) ||
      compares(plan.exprs, stage, load))
    return false;
  const std::optional<ExprId> formula = formula_for(plan, own, statement, late);
  if (!formula) return false;
  IdMap<ExprId> images;
  images[load] = *formula;
  for (Statement& each : stage.statements) each = substituted(plan.exprs, each, images);
  late = step_of(plan, std::move(late.kernel));
  return true;
}

}  // namespace

void recompute_for_late_loops(Plan& plan, Block& block, const IsTemporary& is_temporary) {
  IdMap<Users> users = users_in(block);
  int next_product = static_cast<int>(block.size());
  for (int position = next_product - 1; position >= 0; --position) {
    const Step& step = block[position];
    if (step.is_lone_product()) next_product = position;
    if (!is_plain_loop(step)) continue;
    const Stage& stage = step.kernel.stages[0];
    for (const Statement& statement : std::views::reverse(stage.statements)) {
      const BufferId id = statement.buffer;
      const auto& [writers, readers] = users[id];
      const bool has_one_late_reader =
          readers.size() == 2 && readers[0] == position && readers[1] > next_product;
      if (statement.kind == Statement::Kind::assign && is_temporary(id) && writers.size() == 1 &&
          has_one_late_reader && estimate(plan.buffers[id].elements) >= kFewestElements &&
          recompute_in(plan, stage, statement, block[readers[1]]))
        plan.buffers[id].home = Buffer::Home::none;
    }
  }
}

}  // namespace croton::passes
