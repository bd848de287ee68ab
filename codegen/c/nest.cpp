#include "c/nest.hpp"

namespace croton::codegen {

using namespace passes;
using Kind = Statement::Kind;

Profile::Profile(const Plan& plan, const Stage& stage) : stage(stage) {
  constexpr int kMostInlined = 12;
  std::set<BufferId> assigned;
  for (const Statement& statement : stage.statements) {
    if (statement.kind == Kind::assign) assigned.insert(statement.buffer);
    offsets.push_back(&statement.offset);
    if (plan.buffers[statement.buffer].home != Buffer::Home::none && statement.kind != Kind::reduce)
      accesses.push_back(&statement.offset);
  }
  int costly = 0;
  for (const ExprId id : plan.exprs.closure(stage.roots())) {
    const Expr& expr = plan.exprs[id];
    cost += cost_of(expr);
    costly += expr.op != nullptr && expr.op->costly ? 1 : 0;
    offsets.push_back(&expr.offset);
    if (expr.kind == Expr::Kind::load && !assigned.contains(expr.buffer))
      accesses.push_back(&expr.offset);
  }
  cost += 2 * std::ssize(accesses);
  is_crowded = costly > kMostInlined;
}

bool Profile::any_reduces(const Loop& loop) const {
  return std::ranges::any_of(
      stage.statements, [&](const Statement& statement) { return is_reduced(statement, loop); });
}

bool Profile::has_scatter() const {
  return std::ranges::count(stage.statements, Kind::scatter, &Statement::kind) > 0;
}

std::vector<Profile> profiles_of(const Plan& plan, const Kernel& kernel) {
  std::vector<Profile> profiles;
  profiles.reserve(kernel.stages.size());
  for (const Stage& stage : kernel.stages) profiles.emplace_back(plan, stage);
  return profiles;
}

std::vector<Loop> collapsed_loops(std::span<const Profile> profiles, int begin, int end) {
  const Shape& domain = profiles[0].stage.domain;
  std::vector<Loop> loops;
  for (const int axis : ir::axis_range(begin, end)) {
    const bool is_ordered =
        std::ranges::any_of(profiles[0].stage.statements, [&](const Statement& statement) {
          return statement.kind == Kind::scatter && !ir::contains(statement.distinct_axes, axis);
        });
    const auto continues = [&](const Offset* offset) {
      return offset->stride(axis - 1) == offset->stride(axis) * domain[axis];
    };
    const auto all_continue = [&](const Profile& profile) {
      return std::ranges::all_of(profile.offsets, continues);
    };
    if (axis > begin && is_ordered == loops.back().is_ordered &&
        std::ranges::all_of(profiles, all_continue)) {
      loops.back() = {loops.back().extent * domain[axis], axis, is_ordered};
    } else {
      loops.push_back({domain[axis], axis, is_ordered});
    }
  }
  return loops;
}

Size iterations(std::span<const Loop> loops) {
  Size count = 1;
  for (const Loop& loop : loops) count = count * loop.extent;
  return count;
}

Offset with_plain_strides(const Plan& plan, const Offset& offset) {
  // Small code counts in 32 bits, which the two terms might not fit apart.
  if (plan.is_small) return offset;
  Offset plain{offset.base, offset.strides};
  for (auto [lookup, stride] : offset.lookups) {
    const Expr& sum = plan.exprs[lookup];
    for (std::size_t i = 0; sum.op == &ir::kAdd && i < 2; ++i) {
      const Expr& term = plan.exprs[sum.operands[i]];
      if (term.kind != Expr::Kind::index) continue;
      plain.add(term.offset, stride);
      lookup = sum.operands[1 - i];
      break;
    }
    plain.lookups.emplace_back(lookup, stride);
  }
  return plain;
}

const ir::ScalarOp& stored_combiner(const Statement& statement, DType dtype) {
  if (dtype != bool_) return *statement.combine;
  return statement.combine == &ir::kAdd || statement.combine == &ir::kMaximum ? ir::kMaximum
                                                                              : ir::kMinimum;
}

Kernel total_of_partials(Plan& plan, const Statement& statement, BufferId partials,
                         const Size& count, const Size& stride) {
  const Buffer& target = plan.buffers[statement.buffer];
  Statement total{.kind = Kind::reduce,
                  .domain = {count},
                  .buffer = statement.buffer,
                  .combine = statement.combine};
  Offset source{.strides = {stride}};
  if (target.elements != 1) {
    total.domain.push_back(target.elements);
    total.offset = Offset::of_axis(1);
    source.add(total.offset, 1);
  }
  total.value = plan.exprs.intern(
      {.kind = Expr::Kind::load, .dtype = target.dtype, .offset = source, .buffer = partials});
  return {0, {{total.domain, {total}}}};
}

}  // namespace croton::codegen
