#include "cpu/schedule.hpp"

#include <cmath>
#include <set>

namespace croton::codegen {

using namespace passes;

namespace {

/// Choices are made for this width, whatever the machine's, so that the source does not depend on
/// it.
constexpr double kTypicalLanes = 8;
/// A few microseconds of work.
constexpr std::int64_t kWorkPerTask = 120000;
constexpr std::int64_t kMostTasks = 64;

/// Roughly the time per element, if `loop` is the one vectorised.
double vector_cost(const Profile& profile, const Loop& loop, bool is_innermost) {
  const auto extent = static_cast<double>(estimate(loop.extent));
  const double vectors = std::ceil(extent / kTypicalLanes);
  auto per_vector = static_cast<double>(profile.cost);
  for (const Offset* offset : profile.accesses) {
    const Size stride = offset->stride(loop.axis);
    const bool is_gathered = !offset->lookups.empty() && (stride == 0 || !is_innermost);
    if (is_gathered || (stride != 0 && stride != 1))
      per_vector += (std::abs(estimate(stride)) > 16 ? 4 : 2) * std::min(extent, kTypicalLanes);
    if (extent < 4 * kTypicalLanes && vectors * kTypicalLanes != extent) per_vector += 6 / vectors;
  }
  return (vectors * per_vector + (profile.any_reduces(loop) ? 12 : 2)) / extent;
}

Lanes lanes_for(const std::set<DType>& dtypes) {
  if (dtypes.contains(float64)) return Lanes::of64;
  return !dtypes.contains(float32) && (dtypes.contains(int64) || dtypes.contains(uint64))
             ? Lanes::of64
             : Lanes::of32;
}

void vectorize(const Profile& profile, int shared_loops, Nest& nest) {
  std::vector<Loop>& loops = nest.loops;
  const int last = static_cast<int>(loops.size()) - 1;
  auto best = static_cast<double>(profile.cost);
  for (int position = last;
       position >= shared_loops && (position == last || !profile.has_scatter()); --position) {
    const double cost = vector_cost(profile, loops[position], position == last);
    if (cost >= best) continue;
    best = cost;
    nest.vectorized = position;
  }
  if (nest.vectorized < 0) return;
  nest.lanes = lanes_for(profile.dtypes);
  // Short loops stay inside the vectorised one, so that their accumulators stay in registers.
  constexpr std::int64_t kLongestInside = 64;
  const Size inside = iterations(ir::part(loops, nest.vectorized + 1));
  if (estimate(inside) > kLongestInside || profile.any_reduces(loops[nest.vectorized])) {
    std::rotate(loops.begin() + nest.vectorized, loops.begin() + nest.vectorized + 1, loops.end());
    nest.vectorized = last;
  }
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
  for (std::size_t stage = 0; stage < profiles.size(); ++stage)
    vectorize(profiles[stage], schedule.shared_loops, schedule.nests[stage]);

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
      if (is_reduced(statement, nest.loops[position]))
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
