#include "gpu/schedule.hpp"

#include <bit>

#include "gpu/launch.hpp"

namespace croton::codegen {

using namespace passes;

namespace {

/// A thread that reduces should have about this many items, or sharing costs more than it saves.
constexpr std::int64_t kItemsPerThread = 4;
constexpr std::int64_t kLongestWarpRow = 1024;

int power_of_two(std::int64_t count, int most) {
  return static_cast<int>(
      std::bit_ceil(static_cast<std::uint64_t>(std::clamp<std::int64_t>(count, 1, most))));
}

std::ptrdiff_t unit_strides(const Profile& profile, const Loop& loop) {
  return std::ranges::count_if(
      profile.accesses, [&](const Offset* offset) { return offset->stride(loop.axis) == 1; });
}

/// Puts the chosen loops first, keeping the order otherwise, and counts them.
int move_outward(std::vector<Loop>& loops, const std::function<bool(const Loop&)>& is_chosen) {
  std::vector<Loop> others;
  std::ranges::remove_copy_if(loops, std::back_inserter(others), is_chosen);
  std::erase_if(loops, std::not_fn(is_chosen));
  const std::size_t count = loops.size();
  loops = ir::joined(std::move(loops), others);
  return static_cast<int>(count);
}

/// As many as make the widest access 16 bytes, if that pays.
int pack_width(const Plan& plan, const Profile& profile, const Loop& loop) {
  constexpr std::int64_t kCostliestUnrolled = 150;
  constexpr std::size_t kMostPacks = 12;
  std::size_t widest = 2;
  for (const DType dtype : profile.dtypes) widest = std::max(widest, itemsize(dtype));
  for (const Statement& statement : profile.stage.statements)
    widest = std::max(widest, itemsize(plan.buffers[statement.buffer].dtype));
  const int width = static_cast<int>(16 / widest);
  const bool pays = !profile.has_scatter() && profile.cost <= kCostliestUnrolled &&
                    profile.accesses.size() <= kMostPacks && unit_strides(profile, loop) > 0 &&
                    estimate(loop.extent) >= 8 * width;
  return pays ? width : 1;
}

/// Makes the reduced loops of a single stage the inner ones. Where some statements reduce exactly
/// the loops that others keep, the inner ones are those that hold the contiguous loop.
void order_reduction(const Profile& profile, Teams& teams) {
  std::vector<Loop>& loops = teams.nests[0].loops;
  const Loop contiguous =
      *std::ranges::max_element(loops.rbegin(), loops.rend(), {},
                                [&](const Loop& loop) { return unit_strides(profile, loop); });
  const Statement* leader = nullptr;
  for (const Statement& statement : profile.stage.statements) {
    const auto reduced =
        std::ranges::count_if(loops, [&](const Loop& loop) { return is_reduced(statement, loop); });
    if (reduced > 0 && reduced < std::ssize(loops) &&
        (leader == nullptr || is_reduced(statement, contiguous)))
      leader = &statement;
  }
  const auto is_outer = [&](const Loop& loop) {
    return leader != nullptr && !is_reduced(*leader, loop);
  };
  move_outward(loops, [&](const Loop& loop) { return loop.axis != contiguous.axis; });
  teams.outer_loops = move_outward(loops, is_outer);
  teams.is_across = is_outer(contiguous);
}

void choose_members(Teams& teams) {
  std::int64_t items = 1;
  for (std::size_t stage = 0; stage < teams.nests.size(); ++stage)
    items = std::max(items, estimate(teams.items(stage)));
  const std::int64_t rows = estimate(teams.rows);
  if (teams.is_across) {
    teams.is_across =
        items > 4 * kItemsPerThread && (rows < kBusyThreads || items > kLongestWarpRow);
    teams.members = teams.is_across ? kBlockThreads / power_of_two(rows, kWarpThreads) : 1;
  } else if (items > kLongestWarpRow ||
             (items >= kBlockThreads && rows * kWarpThreads < kBusyThreads / 4)) {
    teams.members = kBlockThreads;
  } else {
    teams.members = power_of_two(items, kWarpThreads);
  }
}

/// Fewer where each has memory of its own, for partial results or for a row.
std::int64_t most_slots(const Plan& plan, const Kernel& kernel, const Teams& teams) {
  constexpr std::int64_t kPrivateElements = 1 << 23;
  std::int64_t elements = 0;
  for (const Stage& stage : kernel.stages) {
    for (const Statement& statement : stage.statements) {
      const Buffer& buffer = plan.buffers[statement.buffer];
      if (buffer.home == Buffer::Home::kernel ||
          (teams.outer_loops > 0 && is_reduced(statement, teams.nests[0].loops[0])))
        elements += estimate(buffer.elements);
    }
  }
  if (elements == 0) return kMostBlocks;
  return std::min(std::max<std::int64_t>(kPrivateElements / elements, 8),
                  2 * kBusyThreads / teams.members);
}

}  // namespace

int Teams::per_block() const { return kBlockThreads / members; }

Size Teams::items(std::size_t stage) const {
  std::vector<Loop> inner = ir::part(nests[stage].loops, outer_loops);
  if (!inner.empty()) inner.back().extent = ceil_divide(inner.back().extent, packs[stage]);
  return iterations(inner);
}

Teams form_teams(const Plan& plan, const Kernel& kernel, bool in_order, bool may_split) {
  const std::vector<Profile> profiles = profiles_of(plan, kernel);
  const std::vector<Loop> shared = collapsed_loops(profiles, 0, kernel.depth);
  Teams teams{.outer_loops = static_cast<int>(shared.size())};
  for (const Profile& profile : profiles) {
    const int rank = static_cast<int>(profile.stage.domain.size());
    teams.nests.push_back({ir::joined(shared, collapsed_loops({&profile, 1}, kernel.depth, rank))});
  }
  std::vector<Loop>& first = teams.nests[0].loops;
  const bool reduces =
      std::ranges::any_of(first, [&](const Loop& loop) { return profiles[0].any_reduces(loop); });
  if (in_order) {
    teams.outer_loops = move_outward(first, std::not_fn(&Loop::is_ordered));
  } else if (kernel.depth == 0 && reduces) {
    order_reduction(profiles[0], teams);
  }
  teams.rows = iterations(ir::part(first, 0, teams.outer_loops));
  for (std::size_t stage = 0; stage < profiles.size(); ++stage) {
    const std::vector<Loop>& loops = teams.nests[stage].loops;
    const bool has_inner = std::ssize(loops) > teams.outer_loops;
    teams.packs.push_back(
        has_inner && !teams.is_across ? pack_width(plan, profiles[stage], loops.back()) : 1);
  }
  if (kernel.depth == 0 && !reduces && !in_order) {
    teams.members = kBlockThreads;
    teams.most_teams = teams.chunks =
        minimum(ceil_divide(teams.items(0), kBlockThreads), kMostBlocks);
    return teams;
  }
  if (!in_order) choose_members(teams);
  teams.most_teams = teams.slots = minimum(teams.rows, most_slots(plan, kernel, teams));
  if (kernel.depth > 0 || in_order || !may_split || teams.members == 1) return teams;
  // With few rows, each is cut up among enough teams to fill the device.
  const std::int64_t busy = kBusyThreads / teams.members;
  const Size worthwhile = teams.items(0) / (2 * kItemsPerThread * teams.members);
  teams.chunks = maximum(minimum(busy / maximum(teams.rows, 1), worthwhile), 1);
  if (teams.chunks != 1) {
    const Size count = teams.slots * teams.chunks;
    teams.most_teams = count.is_static() ? count : teams.slots + busy;
  }
  return teams;
}

}  // namespace croton::codegen
