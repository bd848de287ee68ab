// Starts small maps that do not wait for each other in one launch of a GPU.
//
//   before:  w1 -= g1;  w2 -= g2;  ...;  w150 -= g150        each waits for the one before to end
//   after:   w1 -= g1 | w2 -= g2 | ... | w50 -= g50;  ...

#include "gpu/select_library_calls.hpp"
#include "plan/fusion.hpp"
#include "plan/stages.hpp"

namespace croton::passes {
namespace {

/// A launch takes 4 KiB of parameters, of which sizes need some.
constexpr std::size_t kMostBuffers = 400;
/// Beyond this, a launch costs nothing beside the work.
constexpr std::int64_t kLargestMap = 1 << 22;

bool is_small_map(const Plan& plan, const Step& step) {
  if (!step.is_kernel() || step.kernel.has_product() || step.kernel.stages.size() != 1)
    return false;
  const Stage& stage = step.kernel.stages[0];
  const auto is_plain = [&](const Statement& statement) {
    // A copy may vanish, if it is placed over its source.
    return statement.kind == Statement::Kind::assign &&
           (plan.exprs[statement.value].kind != Expr::Kind::load || !statement.may_be_idle);
  };
  return ir::is_static(stage.domain) && ir::product(stage.domain).value() <= kLargestMap &&
         std::ranges::all_of(stage.statements, is_plain);
}

/// Whatever may fail or define a size keeps its place among all others.
bool is_fence(const Step& step) {
  return !step.is_kernel() && step.node->op != ir::Op::routine &&
         (step.node->op != ir::Op::library || insists_on_algorithm(*step.node));
}

void join(Step& bundle, Step step) {
  if (!bundle.is_bundle()) bundle.bodies = {{bundle}};
  bundle.kernel.stages.push_back(step.kernel.stages[0]);
  bundle.reads = ir::joined(std::move(bundle.reads), step.reads);
  bundle.writes = ir::joined(std::move(bundle.writes), step.writes);
  bundle.bodies[0].push_back(std::move(step));
}

}  // namespace

void bundle_small_maps(Plan& plan) {
  Block block;
  std::vector<int> open;
  // The positions after the latest steps to use each buffer.
  IdMap<int> after_write;
  IdMap<int> after_use;
  for (Step& step : plan.steps) {
    if (is_fence(step)) open.clear();
    int earliest = 0;
    for (const BufferId id : step.reads)
      earliest = std::max(earliest, after_write[plan.resolve(id)]);
    for (const BufferId id : step.writes)
      earliest = std::max(earliest, after_use[plan.resolve(id)]);
    // In an earlier launch, its results would be held for longer.
    const auto is_large = [&](BufferId id) {
      return estimate(plan.buffers[id].elements) > kLargestMap;
    };
    if (std::ranges::any_of(step.writes, is_large))
      earliest = std::max(earliest, static_cast<int>(block.size()) - 1);
    const auto has_room = [&](int position) {
      return position >= earliest && block[position].reads.size() + block[position].writes.size() +
                                             step.reads.size() + step.writes.size() <=
                                         kMostBuffers;
    };
    const bool is_small = is_small_map(plan, step);
    const auto found = is_small ? std::ranges::find_if(open, has_room) : open.end();
    const int position = found != open.end() ? *found : static_cast<int>(block.size());
    for (const BufferId id : ir::joined(step.reads, step.writes)) {
      int& used = after_use[plan.resolve(id)];
      used = std::max(used, position + 1);
    }
    for (const BufferId id : step.writes) after_write[plan.resolve(id)] = position + 1;
    if (found != open.end()) {
      join(block[position], std::move(step));
      continue;
    }
    if (is_small) open.push_back(position);
    block.push_back(std::move(step));
  }
  plan.steps = std::move(block);
}

}  // namespace croton::passes
