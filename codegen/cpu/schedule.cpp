#include "cpu/schedule.hpp"

#include <cmath>
#include <ranges>
#include <set>

#include "c/searches.hpp"

namespace croton::codegen {

using namespace passes;

namespace {

/// Choices are made for this width, whatever the machine's, so that the source does not depend on
/// it.
constexpr double kTypicalLanes = 8;
/// A few microseconds of work.
constexpr std::int64_t kWorkPerTask = 120000;
constexpr std::int64_t kMostTasks = 64;

/// The expressions of `roots` that differ from one index of the loop to the next.
std::set<ExprId> varying_along(const Plan& plan, const std::vector<ExprId>& roots,
                               const Loop& loop) {
  std::set<ExprId> varying;
  const auto varies = [&](ExprId id) { return varying.contains(id); };
  for (const ExprId id : plan.exprs.closure(roots)) {
    const Expr& expr = plan.exprs[id];
    if (expr.offset.stride(loop.axis) != 0 || std::ranges::any_of(expr.operands, varies) ||
        std::ranges::any_of(expr.offset.lookups | std::views::keys, varies))
      varying.insert(varying.end(), id);
  }
  return varying;
}

/// The time to move one lane of a gather or a scatter. A loop that only moves elements gains
/// nothing from vectors to make up for it, and is faster without.
double indexed_lane_cost(const Plan& plan, const Stage& stage) {
  const auto computes = [&](ExprId id) {
    return plan.exprs[id].op != nullptr && plan.exprs[id].op != &ir::kCast;
  };
  return std::ranges::any_of(plan.exprs.closure(stage.roots()), computes) ? 3 : 9;
}

/// Roughly the time per element, if `loop` is the one vectorised.
double vector_cost(const Plan& plan, const Profile& profile, const Loop& loop, bool is_innermost) {
  const auto extent = static_cast<double>(estimate(loop.extent));
  const double vectors = std::ceil(extent / kTypicalLanes);
  const double lanes = std::min(extent, kTypicalLanes);
  auto per_vector = static_cast<double>(profile.cost);
  for (const Offset* access : profile.accesses) {
    const Offset offset = with_plain_strides(plan, *access);
    const Size stride = offset.stride(loop.axis);
    const auto indices = offset.lookups | std::views::keys;
    if (!indices.empty() && !varying_along(plan, {indices.begin(), indices.end()}, loop).empty()) {
      per_vector += indexed_lane_cost(plan, profile.stage) * lanes;
    } else if ((stride != 0 && stride != 1) || (!indices.empty() && !is_innermost)) {
      per_vector += (std::abs(estimate(stride)) > 16 ? 4 : 2) * lanes;
    }
    if (extent < 4 * kTypicalLanes && vectors * kTypicalLanes != extent) per_vector += 6 / vectors;
  }
  return (vectors * per_vector + (profile.any_reduces(loop) ? 12 : 2)) / extent;
}

/// The types that the stage holds in vectors.
std::set<DType> vector_types(const Plan& plan, const Stage& stage, const Nest& nest) {
  std::set<DType> dtypes;
  std::vector<ExprId> roots;
  for (const Statement& statement : stage.statements) {
    if (const auto search = search_of(plan, statement, nest)) {
      roots.push_back(search->condition);
    } else {
      std::ranges::copy(statement.roots(), std::back_inserter(roots));
      dtypes.insert(plan.exprs[statement.value].dtype);
    }
  }
  for (const ExprId id : varying_along(plan, roots, nest.loops[nest.vectorized]))
    dtypes.insert(plan.exprs[id].dtype);
  return dtypes;
}

Lanes lanes_for(const Plan& plan, const Profile& profile, const Nest& nest) {
  const std::set<DType> dtypes = vector_types(plan, profile.stage, nest);
  std::size_t widest = 1;
  for (const DType dtype : dtypes) widest = std::max(widest, itemsize(dtype));
  if (widest == 8)
    return dtypes.contains(float32) && !dtypes.contains(float64) ? Lanes::of32 : Lanes::of64;
  // So many lanes are slow to fill one by one, as a stride or a tail does.
  constexpr std::int64_t kShortestNarrow = 128;
  const Loop& loop = nest.loops[nest.vectorized];
  const auto is_consecutive = [&](const Offset* offset) {
    return offset->stride(loop.axis) == 0 || offset->stride(loop.axis) == 1;
  };
  if (widest == 4 || estimate(loop.extent) < kShortestNarrow || plan.is_small ||
      !std::ranges::all_of(profile.accesses, is_consecutive))
    return Lanes::of32;
  return widest == 2 ? Lanes::of16 : Lanes::of8;
}

void vectorize(const Plan& plan, const Profile& profile, int shared_loops, Nest& nest) {
  std::vector<Loop>& loops = nest.loops;
  const int last = static_cast<int>(loops.size()) - 1;
  auto best = static_cast<double>(profile.cost);
  for (int position = last;
       position >= shared_loops && (position == last || !profile.has_scatter()); --position) {
    const double cost = vector_cost(plan, profile, loops[position], position == last);
    if (cost >= best) continue;
    best = cost;
    nest.vectorized = position;
  }
  if (nest.vectorized < 0) return;
  // Short loops stay inside the vectorised one, so that their accumulators stay in registers.
  constexpr std::int64_t kLongestInside = 64;
  const Size inside = iterations(ir::part(loops, nest.vectorized + 1));
  if (estimate(inside) > kLongestInside || profile.any_reduces(loops[nest.vectorized])) {
    std::rotate(loops.begin() + nest.vectorized, loops.begin() + nest.vectorized + 1, loops.end());
    nest.vectorized = last;
  }
  nest.lanes = lanes_for(plan, profile, nest);
}

/// Whether the stage only runs through many elements for a match, an extreme or a product, where
/// the loop's own bookkeeping would take as long as the work. Sums are too common to compile five
/// times.
bool only_scans(const Plan& plan, const Profile& profile, const Nest& nest) {
  constexpr std::int64_t kCostliest = 24;
  constexpr std::int64_t kShortest = 256;
  const auto scans = [&](const Statement& statement) {
    if (statement.kind == Statement::Kind::reduce && statement.combine == &ir::kMultiply)
      return true;
    const bool is_extreme =
        statement.combine == &ir::kMaximum || statement.combine == &ir::kMinimum;
    return is_reduced(statement, nest.loops[nest.vectorized]) &&
           (is_extreme || search_of(plan, statement, nest));
  };
  return nest.vectorized >= 0 && profile.cost <= kCostliest &&
         estimate(nest.loops[nest.vectorized].extent) >= kShortest &&
         std::ranges::all_of(profile.stage.statements, scans);
}

/// The outermost loop that gives enough tasks, else the one that gives most.
int choose_split_loop(const Nest& nest, int candidates) {
  constexpr std::int64_t kEnough = 16;
  constexpr std::int64_t kLargeItem = 1 << 15;
  // A batch may well hold one item.
  const Size item = iterations(ir::part(nest.loops, std::min(candidates, 1)));
  const bool splits_items = candidates > 2 && !nest.loops[0].extent.is_static() &&
                            item.is_static() && item.value() >= kLargeItem;
  int best = -1;
  std::int64_t most = 1;
  for (int position = splits_items ? 1 : 0; position < candidates && most < kEnough; ++position) {
    const std::int64_t tasks =
        estimate(nest.loops[position].extent) / (position == nest.vectorized ? 64 : 1);
    if (nest.loops[position].is_ordered || tasks <= most) continue;
    best = position;
    most = tasks;
  }
  return best;
}

/// Only the function's own results: an update has been read already, and a temporary soon will be.
std::vector<BufferId> choose_streamed(const Plan& plan, const Kernel& kernel) {
  constexpr std::int64_t kLastCacheBytes = 32 << 20;
  std::vector<BufferId> results;
  std::int64_t bytes = 0;
  for (const Statement& statement : kernel.stages[0].statements) {
    const Buffer& buffer = plan.buffers[statement.buffer];
    if (statement.kind != Statement::Kind::assign || buffer.home != Buffer::Home::argument ||
        !buffer.elements.is_static())
      continue;
    results.push_back(statement.buffer);
    bytes += estimate(ir::product(statement.domain) * itemsize(buffer.dtype));
  }
  return kernel.depth == 0 && bytes >= kLastCacheBytes ? results : std::vector<BufferId>();
}

/// The leading loops that can run as one. The first has a run-time extent, which is often 1.
int count_flattened(const Kernel& kernel, const Nest& nest, int candidates) {
  constexpr std::int64_t kFewestInside = 64;
  const auto is_free = [&](const Loop& loop) {
    return !loop.is_ordered && std::ranges::none_of(kernel.stages, [&](const Stage& stage) {
      return std::ranges::any_of(stage.statements, [&](const Statement& statement) {
        return is_reduced(statement, loop);
      });
    });
  };
  int count = 0;
  while (count < candidates && count != nest.vectorized && is_free(nest.loops[count]) &&
         (kernel.depth > 0 ||
          estimate(iterations(ir::part(nest.loops, count + 1))) >= kFewestInside)) {
    const Size& extent = nest.loops[count++].extent;
    if (extent.is_static() && extent.value() >= 16) break;
  }
  return count > 1 && !nest.loops[0].extent.is_static() ? count : 0;
}

}  // namespace

Split split_range(const Size& extent, const Size& work, std::int64_t unit,
                  std::int64_t most_tasks) {
  const Size wanted = minimum(maximum(extent * work / kWorkPerTask, 1), most_tasks);
  if (wanted == 1 || (extent * work).is_static()) {
    // Equal tasks, and an even number of them.
    const Size tasks = wanted == 1 ? wanted : wanted / 2 * 2;
    const Size chunk = ceil_divide(ceil_divide(extent, tasks), unit) * unit;
    return {chunk, ceil_divide(extent, chunk), tasks.value()};
  }
  const Size chunk =
      ceil_divide(maximum(ceil_divide(extent, most_tasks), kWorkPerTask / (work + 1) + 1), unit) *
      unit;
  return {chunk, ceil_divide(extent, chunk), most_tasks};
}

Schedule schedule_kernel(const Plan& plan, const Kernel& kernel, bool may_split) {
  const std::vector<Profile> profiles = profiles_of(plan, kernel);
  Schedule schedule = serial_schedule(plan, kernel);
  schedule.streamed = choose_streamed(plan, kernel);
  schedule.may_split = may_split;
  schedule.batches_maths = schedule.rotates_sums = true;
  schedule.is_unrolled = may_split && !plan.is_small;
  for (std::size_t stage = 0; stage < profiles.size(); ++stage) {
    vectorize(plan, profiles[stage], schedule.shared_loops, schedule.nests[stage]);
    schedule.is_unrolled =
        schedule.is_unrolled && only_scans(plan, profiles[stage], schedule.nests[stage]);
  }

  const Nest& first = schedule.nests[0];
  const int candidates =
      kernel.depth > 0 ? schedule.shared_loops : static_cast<int>(first.loops.size());
  const int flattened = count_flattened(kernel, first, candidates);
  const int position = flattened > 0 ? 0 : choose_split_loop(first, candidates);
  if (!may_split || position < 0 || plan.is_small) return schedule;
  const std::vector<int> split = ir::axis_range(position, std::max(position + 1, flattened));
  Size work = 0;
  std::int64_t partial_elements = 0;
  for (std::size_t stage = 0; stage < profiles.size(); ++stage) {
    const Nest& nest = schedule.nests[stage];
    Size cost =
        profiles[stage].cost * (nest.vectorized < 0 ? 6 : (nest.lanes == Lanes::of64 ? 2 : 1));
    for (const int other : ir::other_axes(split, static_cast<int>(nest.loops.size())))
      cost = cost * nest.loops[other].extent;
    work = work + cost;
    for (const Statement& statement : kernel.stages[stage].statements) {
      if (is_reduced(statement, nest.loops[position]) && !search_of(plan, statement, nest))
        partial_elements += estimate(plan.buffers[statement.buffer].elements);
    }
  }
  // Each task has its own partial results. Many small ones make a long sum accurate.
  const std::int64_t most_tasks =
      partial_elements == 0 ? kMostTasks
                            : std::clamp<std::int64_t>((1 << 14) / partial_elements, 8, 256);
  schedule.split = split_range(iterations(ir::picked(first.loops, split)), work,
                               position == first.vectorized ? 64 : 1, most_tasks);
  schedule.split_loop = schedule.split.tasks == 1 ? -1 : position;
  schedule.flattened = schedule.split_loop < 0 ? 0 : flattened;
  return schedule;
}

}  // namespace croton::codegen
