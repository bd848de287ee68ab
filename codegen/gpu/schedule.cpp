#include "gpu/schedule.hpp"

#include <bit>

#include "gpu/launch.hpp"
#include "plan/indexing.hpp"

namespace croton::codegen {

using namespace passes;

namespace {

/// A thread that reduces takes about this many elements: enough loads in flight to cover their
/// latency, and few enough to stay in registers.
constexpr std::int64_t kElementsPerThread = 16;
constexpr std::int64_t kLargestTeam = 1024;
/// A thread has about so many bytes on their way at once.
constexpr std::int64_t kBytesInFlight = 96;
/// The turns over which a thread keeps what belongs to its columns.
constexpr std::int64_t kTurnsPerColumn = 8;
constexpr std::int64_t kCostliestUnrolled = 250;
/// Eight threads that take four bytes each fill a sector, the unit in which memory moves.
constexpr int kSectorThreads = 8;
/// Below this many elements, the time is that of the launch and of a few loads in a row.
constexpr std::int64_t kLittleWork = 1 << 20;

int power_of_two(std::int64_t count, std::int64_t most) {
  return static_cast<int>(
      std::bit_ceil(static_cast<std::uint64_t>(std::clamp<std::int64_t>(count, 1, most))));
}

std::ptrdiff_t unit_strides(const Profile& profile, const Loop& loop) {
  return std::ranges::count_if(
      profile.accesses, [&](const Offset* offset) { return offset->stride(loop.axis) == 1; });
}

bool is_streamed(const Nest& nest, const Offset& offset) {
  constexpr std::int64_t kFewestRepeats = 16;
  std::vector<Loop> repeating = nest.loops;
  std::erase_if(repeating, [&](const Loop& loop) { return offset.stride(loop.axis) != 0; });
  return !offset.lookups.empty() || estimate(iterations(repeating)) < kFewestRepeats;
}

/// The sizes of the elements that a stage loads, or also stores, and that are not in the cache.
std::vector<std::size_t> streamed_sizes(const Plan& plan, const Stage& stage, const Nest& nest,
                                        const Loop& packed, bool with_stores) {
  std::vector<std::size_t> sizes;
  const auto note = [&](BufferId buffer, const Offset& offset) {
    if (plan.buffers[buffer].home != Buffer::Home::none && offset.stride(packed.axis) == 1 &&
        is_streamed(nest, offset))
      sizes.push_back(itemsize(plan.buffers[buffer].dtype));
  };
  for (const Statement& statement : stage.statements) {
    if (with_stores) note(statement.buffer, statement.offset);
  }
  for (const Expr* load : loads_in(plan.exprs, stage.roots())) note(load->buffer, load->offset);
  return sizes;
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

/// As many as make the widest contiguous access 16 bytes, or as most accesses are aligned for.
int pack_width(const Plan& plan, const Profile& profile, const Nest& nest, const Loop& loop) {
  constexpr std::size_t kMostPacks = 24;
  constexpr std::ptrdiff_t kMostCached = 8;
  if (profile.has_scatter() || profile.cost > kCostliestUnrolled ||
      profile.accesses.size() > kMostPacks || unit_strides(profile, loop) == 0)
    return 1;
  std::vector<std::size_t> sizes = streamed_sizes(plan, profile.stage, nest, loop, true);
  // Each lane takes a register for every cached operand too.
  const auto cached = unit_strides(profile, loop) - std::ssize(sizes);
  sizes.push_back(sizes.empty() || cached > kMostCached ? 4 : 2);
  int width = static_cast<int>(16 / std::ranges::max(sizes));
  const auto is_misaligned = [&](const Offset* offset) {
    return offset->stride(loop.axis) == 1 &&
           std::ranges::any_of(alignment_terms(*offset, nest, loop), [&](const Size& term) {
             return term.is_static() && term.value() % width != 0;
           });
  };
  while (width > 1 &&
         (estimate(loop.extent) < 4 * width ||
          2 * std::ranges::count_if(profile.accesses, is_misaligned) > unit_strides(profile, loop)))
    width /= 2;
  return width;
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

void choose_packs(const Plan& plan, const std::vector<Profile>& profiles, Teams& teams) {
  for (std::size_t stage = 0; stage < profiles.size(); ++stage) {
    const Nest& nest = teams.nests[stage];
    const Loop& loop = nest.loops[teams.packed_loop(stage)];
    int width = teams.has_inner_loops(stage) ? pack_width(plan, profiles[stage], nest, loop) : 1;
    if (teams.is_across && estimate(iterations(nest.loops)) < 2 * kLittleWork) width = 1;
    while (teams.is_across && loop.extent % width != 0) width /= 2;
    teams.packs.push_back(width);
  }
  // Stages can hand on registers only if they deal out their elements alike.
  for (std::size_t a = 0; a < profiles.size(); ++a) {
    for (std::size_t b = 0; b < profiles.size(); ++b) {
      if (profiles[a].stage.domain == profiles[b].stage.domain)
        teams.packs[a] = std::min(teams.packs[a], teams.packs[b]);
    }
  }
}

void choose_batches(const Plan& plan, const Kernel& kernel, Teams& teams) {
  constexpr int kLargestBatch = 4;
  for (std::size_t stage = 0; stage < kernel.stages.size(); ++stage) {
    const Nest& nest = teams.nests[stage];
    std::int64_t bytes = 1;
    for (const std::size_t size : streamed_sizes(plan, kernel.stages[stage], nest,
                                                 nest.loops[teams.packed_loop(stage)], false))
      bytes += static_cast<std::int64_t>(size) * teams.packs[stage];
    const bool is_long =
        estimate(teams.items(stage)) >= kLargestBatch * estimate(teams.chunks * teams.members);
    const bool is_shared = teams.members > 1 || teams.is_across;
    teams.batches.push_back(teams.unrolls && is_long && is_shared
                                ? power_of_two(kBytesInFlight / 2 / bytes + 1, kLargestBatch)
                                : 1);
  }
}

/// Whether a large map reads something for each of its columns, as a bias or a normalisation does.
bool reads_by_column(const Profile& profile, const Nest& nest) {
  const Loop& last = nest.loops.back();
  const auto is_by_column = [&](const Offset* offset) {
    return *offset == Offset{offset->base, Offset::of_axis(last.axis).strides};
  };
  const auto is_along_rows = [&](const Offset* offset) {
    return offset->stride(last.axis) == 1 || offset->stride(last.axis) == 0;
  };
  const std::int64_t elements = estimate(iterations(nest.loops));
  return !profile.has_scatter() && last.extent % (2 * kSectorThreads) == 0 &&
         elements >= 2 * kLittleWork && elements >= kBlockThreads * estimate(last.extent) &&
         std::ranges::any_of(profile.accesses, is_by_column) &&
         std::ranges::all_of(profile.accesses, is_along_rows);
}

/// A map whose loads run along another loop than its stores gives each warp a tile, so that both
/// use whole sectors.
int find_crossing_loop(const Profile& profile, const Teams& teams) {
  const std::vector<Loop>& loops = teams.nests[0].loops;
  if (profile.has_scatter() || loops.back().extent % (kTilePacks * teams.packs[0]) != 0) return -1;
  for (int k = 0; k + 1 < std::ssize(loops); ++k) {
    const bool crosses = std::ranges::any_of(profile.accesses, [&](const Offset* offset) {
      return offset->stride(loops[k].axis) == 1 &&
             estimate(offset->stride(loops.back().axis)) >= kSectorThreads;
    });
    if (crosses && loops[k].extent % (kWarpThreads / kTilePacks) == 0) return k;
  }
  return -1;
}

void spread_map(const Profile& profile, Teams& teams, std::int64_t most_blocks) {
  if (teams.is_across) {
    teams.members = kBlockThreads / power_of_two(estimate(teams.rows), kWarpThreads);
    teams.slots = teams.rows;
    teams.chunks =
        minimum(ceil_divide(teams.items(0), kTurnsPerColumn * teams.members), most_blocks);
    teams.most_teams = teams.slots * teams.chunks;
    return;
  }
  teams.members = kBlockThreads;
  teams.crossing_loop = find_crossing_loop(profile, teams);
  // Without packs, a thread needs several loads in flight to keep memory busy.
  const bool takes_several =
      teams.packs[0] == 1 && teams.unrolls && estimate(teams.items(0)) >= kLittleWork;
  teams.most_teams = teams.chunks =
      minimum(ceil_divide(teams.items(0), (takes_several ? 4 : 1) * kBlockThreads), most_blocks);
}

void choose_members(Teams& teams, bool may_split) {
  std::int64_t items = 1;
  std::int64_t elements = 1;
  for (std::size_t stage = 0; stage < teams.nests.size(); ++stage) {
    items = std::max(items, estimate(teams.items(stage)));
    elements = std::max(elements, estimate(teams.items(stage) * teams.packs[stage]));
  }
  const std::int64_t rows = estimate(teams.rows);
  if (teams.is_across) {
    const bool is_shared = items > kElementsPerThread && (rows < kBusyThreads || items > 1024);
    const bool needs_blocks = (!may_split || items <= 512) && rows < 16 * kBlockThreads;
    const int side = power_of_two(rows, needs_blocks ? kSectorThreads : kWarpThreads);
    teams.members = is_shared ? kBlockThreads / side : 1;
    return;
  }
  // With so many threads for a long row, the rows in progress stay in the cache between stages.
  const bool is_long = teams.nests.size() > 1 && elements > kElementsPerThread * kLargestTeam;
  const std::int64_t largest = may_split ? kBlockThreads : kLargestTeam / (is_long ? 1 : 2);
  // Too few rows leave the device idle, unless each has more threads.
  const std::int64_t wanted = std::max(
      {(elements + kElementsPerThread - 1) / kElementsPerThread, std::int64_t{kSectorThreads},
       std::min<std::int64_t>(kBusyThreads / 2 / std::max<std::int64_t>(rows, 1), kBlockThreads)});
  // A row of run-time size may be far longer than is typical.
  const bool is_open =
      std::ranges::any_of(ir::axis_range(static_cast<int>(teams.nests.size())),
                          [&](int stage) { return !teams.items(stage).is_static(); });
  teams.members = power_of_two(
      std::min(is_open ? std::max<std::int64_t>(wanted, kWarpThreads) : wanted, items), largest);
}

/// Fewer where each has memory of its own, for partial results or for a row.
std::int64_t most_slots(const Plan& plan, const Kernel& kernel, const Teams& teams) {
  constexpr std::int64_t kPrivateElements = 1 << 23;
  std::int64_t elements = 0;
  bool sums_columns = false;
  for (std::size_t stage = 0; stage < kernel.stages.size(); ++stage) {
    for (const Statement& statement : kernel.stages[stage].statements) {
      const Buffer& buffer = plan.buffers[statement.buffer];
      const bool over_rows =
          teams.outer_loops > 0 && is_reduced(statement, teams.nests[0].loops[0]);
      if (over_rows ||
          (buffer.home == Buffer::Home::kernel && !teams.unstored.contains(statement.buffer)))
        elements += estimate(buffer.elements);
      sums_columns = sums_columns || (over_rows && buffer.elements != 1);
    }
  }
  if (elements == 0) return kMostBlocks;
  return std::min(std::max<std::int64_t>(kPrivateElements / elements, 8),
                  (sums_columns ? kBusyThreads / 2 : 2 * kBusyThreads) / teams.members);
}

/// With few rows, each is cut up among enough teams to fill the device.
void split_rows(Teams& teams) {
  const std::int64_t busy = kBusyThreads / teams.members;
  const std::int64_t turns = teams.is_across ? kElementsPerThread : kElementsPerThread / 2;
  const Size worthwhile = teams.items(0) / (turns * teams.members);
  teams.chunks = maximum(minimum(busy / maximum(teams.rows, 1), worthwhile), 1);
  if (teams.chunks == 1) return;
  const Size count = teams.slots * teams.chunks;
  teams.most_teams = count.is_static() ? count : teams.slots + busy;
}

/// A GPU has no 64-bit integer unit. The margin is for indices one turn beyond a loop's end.
bool fits_32_bits(const Profile& profile) {
  constexpr double kLimit = 1 << 30;
  const Shape& domain = profile.stage.domain;
  if (!ir::is_static(domain) || static_cast<double>(ir::product(domain).value()) > kLimit)
    return false;
  return std::ranges::all_of(profile.offsets, [&](const Offset* offset) {
    if (!offset->base.is_static() || !ir::is_static(offset->strides)) return false;
    double reach = std::abs(static_cast<double>(offset->base.value()));
    for (std::size_t axis = 0; axis < domain.size(); ++axis) {
      reach += std::abs(static_cast<double>(offset->stride(axis).value())) *
               static_cast<double>(domain[axis].value() - 1);
    }
    return reach <= 1.9 * kLimit;
  });
}

}  // namespace

std::vector<Size> alignment_terms(const Offset& offset, const Nest& nest, const Loop& packed) {
  std::vector<Size> terms{offset.base};
  for (const Loop& loop : nest.loops) {
    if (loop.axis != packed.axis) terms.push_back(offset.stride(loop.axis));
  }
  for (const auto& [lookup, stride] : offset.lookups) terms.push_back(stride);
  return terms;
}

int Teams::threads() const { return std::max(members, kBlockThreads); }

bool Teams::streams(std::size_t stage, const Offset& offset) const {
  return is_streamed(nests[stage], offset);
}

Size Teams::items(std::size_t stage) const {
  std::vector<Loop> inner = ir::part(nests[stage].loops, outer_loops);
  if (!inner.empty() && !is_across)
    inner.back().extent = ceil_divide(inner.back().extent, packs[stage]);
  return iterations(inner);
}

int Teams::turns(std::size_t stage) const {
  if (!unrolls || !chunks.is_static() || chunks == 0 || is_across) return 0;
  const Size count = ceil_divide(items(stage), chunks * members);
  const bool are_few = count.is_static() && count.value() * packs[stage] <= kElementsPerThread;
  return are_few ? static_cast<int>(count.value()) : 0;
}

Teams form_teams(const Plan& plan, const Kernel& kernel, bool in_order, bool may_split,
                 std::int64_t most_blocks) {
  const std::vector<Profile> profiles = profiles_of(plan, kernel);
  const std::vector<Loop> shared = collapsed_loops(profiles, 0, kernel.depth);
  Teams teams{.outer_loops = static_cast<int>(shared.size()),
              .is_narrow = std::ranges::all_of(profiles, fits_32_bits),
              .unrolls = std::ranges::all_of(profiles, [](const Profile& profile) {
                return profile.cost <= kCostliestUnrolled;
              })};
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
  } else if (kernel.depth == 0 && reads_by_column(profiles[0], teams.nests[0])) {
    std::ranges::rotate(first, first.end() - 1);
    teams.outer_loops = 1;
    teams.is_across = true;
  }
  choose_packs(plan, profiles, teams);
  std::vector<Loop> outer = ir::part(first, 0, teams.outer_loops);
  if (teams.is_across) outer.back().extent = outer.back().extent / teams.packs[0];
  teams.rows = iterations(outer);
  if (kernel.depth == 0 && !reduces && !in_order) {
    spread_map(profiles[0], teams, most_blocks);
  } else {
    may_split = may_split && kernel.depth == 0 && !in_order;
    if (!in_order) choose_members(teams, may_split);
    hold_in_registers(plan, kernel, teams);
    teams.most_teams = teams.slots = minimum(teams.rows, most_slots(plan, kernel, teams));
    if (may_split && teams.members > 1) split_rows(teams);
  }
  choose_batches(plan, kernel, teams);
  return teams;
}

}  // namespace croton::codegen
