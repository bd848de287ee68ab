// Which loops are worth joining into one kernel.

#include "plan/fusion.hpp"

namespace croton::passes {
namespace {

using Kind = Statement::Kind;

/// Rows must fit in the cache, and fill a vector.
constexpr std::int64_t kLongestRow = 1 << 15;
constexpr std::int64_t kShortestRow = 8;
/// A block of a GPU takes a longer row only if there are enough to keep the device busy.
constexpr std::int64_t kManyRows = 1024;
constexpr std::int64_t kLargeRow = 1 << 13;
constexpr std::int64_t kFewestRows = 4;
/// What is done once per row is not vectorised, so it must be little beside the row's own work.
constexpr std::int64_t kScalarPenalty = 24;
constexpr std::int64_t kTripThroughMemory = 8;
/// A scatter makes its kernel serial, so only a small one takes in other work.
constexpr std::int64_t kLargestFusedScatter = 1 << 15;
/// Bounds the search for cycles, which then counts as finding one.
constexpr int kSearchBudget = 400;

Group group_for(const Item& item, int id) {
  Group group{.members = {id}};
  if (!item.is_loop()) return group;
  group.domain = item.statement().domain;
  group.depth = static_cast<int>(group.domain.size());
  group.has_scatter = item.statement().kind == Kind::scatter;
  group.costs[group.domain.size()] = item.cost;
  std::vector<bool> reduced(group.domain.size());
  for (std::size_t axis = 0; axis < reduced.size(); ++axis)
    reduced[axis] = item.statement().offset.stride(axis) == 0;
  if (item.statement().kind == Kind::reduce) group.reductions = {reduced};
  return group;
}

bool is_good_kernel(const Group& group, Target target) {
  std::int64_t cost = 0;
  for (const auto& [rank, part] : group.costs) cost += part;
  const Size elements = ir::product(group.domain);
  // A few turns of a long loop are much like a block of scalars.
  const bool is_few = group.is_one_loop && elements.is_static() && elements.value() <= 64;
  if (cost > (is_few ? kLargestScalarCost : kLargestLoopCost)) return false;
  if (group.has_scatter)
    return group.is_one_loop && elements.is_static() && elements.value() <= kLargestFusedScatter;
  if (group.is_one_loop) return true;
  const Size row = ir::product(ir::part(group.domain, group.depth));
  const bool is_short = estimate(row) <= kLongestRow || (target == Target::gpu && !row.is_static());
  if (target == Target::gpu) {
    return group.depth > 0 &&
           (is_short || estimate(ir::product(ir::part(group.domain, 0, group.depth))) >= kManyRows);
  }
  // A batch may well hold one item, which would leave all of a large row to one thread.
  if (std::ssize(group.domain) > group.depth + 1 && estimate(row) >= kLargeRow &&
      estimate(ir::product(ir::part(group.domain, 0, group.depth)), 1) < kFewestRows)
    return false;
  const std::int64_t per_row = group.costs.contains(group.depth) ? group.costs.at(group.depth) : 0;
  return group.depth > 0 && estimate(row) >= kShortestRow &&
         kScalarPenalty * per_row <= estimate(row) * (cost - per_row + kTripThroughMemory) &&
         is_short;
}

/// On a GPU a team of threads takes a row, so a reduction must take all or none of the axes within
/// a row, and of the others. In a single loop nest, the first that keeps some axes defines the row.
bool suits_teams(const Group& group) {
  std::vector<bool> within;
  for (const std::vector<bool>& reduced : group.reductions) {
    if (!group.is_one_loop) {
      within.assign(reduced.size(), true);
      std::fill_n(within.begin(), group.depth, false);
    } else if (within.empty()) {
      within = reduced;  // The set that holds every axis sorts last.
    }
    std::set<std::pair<bool, bool>> kinds;
    for (std::size_t axis = 0; axis < reduced.size(); ++axis)
      kinds.emplace(within[axis], reduced[axis]);
    for (const bool inner : {false, true}) {
      if (kinds.contains({inner, false}) && kinds.contains({inner, true})) return false;
    }
  }
  return !group.has_scatter;
}

class Grouper {
 public:
  Grouper(const Plan& plan, Dependencies& dependencies, std::vector<Group>& groups, int first)
      : plan_(plan),
        items_(dependencies.items),
        group_of_(dependencies.groups),
        writers_(dependencies.writers),
        readers_(dependencies.readers),
        groups_(groups),
        first_(first) {}

  void add(int item) {
    current_ = item;
    groups_.push_back(group_for(items_[item], item));
    for (const Link& link : items_[item].inputs)
      groups_[group_of_[link.from]].followers.push_back(item);
    join_neighbours();
  }

 private:
  /// Tries the current item's producers, latest first, then other readers of what it reads.
  void join_neighbours() {
    const Item& item = items_[current_];
    if (!item.is_loop() || item.is_alone) return;
    std::vector<int> candidates;
    for (const Link& link : item.inputs) {
      if (link.same_index || link.depth > 0) candidates.push_back(link.from);
    }
    std::ranges::sort(candidates, std::greater<>());
    // Pieces of one buffer may lie between each other.
    if (const std::vector<int>& pieces = writers_[item.statement().buffer]; pieces.size() > 1) {
      const auto own = std::ranges::lower_bound(pieces, current_);
      // Padding has nothing to share with the inside, which may then become an epilogue.
      const auto is_margin = [&](const Item& piece) {
        return piece.is_loop() && piece.loads.empty() &&
               piece.statement().domain != item.statement().domain;
      };
      if (own != pieces.begin() && !is_margin(items_[own[-1]])) candidates.push_back(own[-1]);
    }
    for (const BufferId buffer : item.step.reads) {
      if (estimate(plan_.buffers[buffer].elements) * 2 <
          estimate(ir::product(item.statement().domain)))
        continue;
      const std::vector<int>& readers = readers_[buffer];
      const auto end = std::ranges::lower_bound(readers, current_);
      candidates.insert(
          candidates.end(), std::make_reverse_iterator(end),
          std::make_reverse_iterator(end - std::min<std::ptrdiff_t>(end - readers.begin(), 3)));
    }
    for (const int other : candidates) {
      if (other >= first_ && items_[other].is_loop() && !items_[other].is_alone &&
          !would_delay_total(groups_[group_of_[other]]))
        try_join(group_of_[other], group_of_[current_]);
    }
  }

  /// A count of labels, joined to a pass over all logits, would be too late for their gradient to
  /// share that pass.
  bool would_delay_total(const Group& earlier) const {
    constexpr std::int64_t kFarSmaller = 64;
    const auto takes_all_rows = [](const std::vector<bool>& reduced) { return reduced[0]; };
    return plan_.target == Target::gpu && std::ranges::any_of(earlier.reductions, takes_all_rows) &&
           kFarSmaller * estimate(ir::product(earlier.domain)) <=
               estimate(ir::product(items_[current_].statement().domain));
  }

  void try_join(int a, int b) {
    if (a == b) return;
    if (groups_[a].members.size() < groups_[b].members.size()) std::swap(a, b);
    const Group& large = groups_[a];
    const Group& small = groups_[b];
    Group both{
        .domain = estimate(ir::product(large.domain)) >= estimate(ir::product(small.domain))
                      ? large.domain
                      : small.domain,
        .depth = std::min({large.depth, small.depth, common_prefix(large.domain, small.domain)}),
        .is_one_loop = large.is_one_loop && small.is_one_loop && large.domain == small.domain,
        .has_scatter = large.has_scatter || small.has_scatter,
        .costs = large.costs,
        .reductions = large.reductions};
    both.reductions.insert(small.reductions.begin(), small.reductions.end());
    for (const auto& [rank, cost] : small.costs) both.costs[rank] += cost;
    const auto heed = [&](const Link& link) {
      if (group_of_[link.from] != a && group_of_[link.to] != a) return;
      both.is_one_loop = both.is_one_loop && link.same_index;
      both.depth = std::min(both.depth, link.depth);
    };
    for (const int member : small.members) {
      std::ranges::for_each(items_[member].inputs, heed);
      std::ranges::for_each(items_[member].users, heed);
    }
    if (!is_good_kernel(both, plan_.target) ||
        (plan_.target == Target::gpu && !suits_teams(both)) || has_detour(a, b) || has_detour(b, a))
      return;
    for (const int member : small.members) group_of_[member] = a;
    both.members = ir::joined(std::move(groups_[a].members), small.members);
    both.followers = ir::joined(std::move(groups_[a].followers), small.followers);
    std::erase_if(both.followers, [&](int follower) { return group_of_[follower] == a; });
    groups_[a] = std::move(both);
    groups_[b] = {};
  }

  /// Whether `to` depends on `from` through a third group.
  bool has_detour(int from, int to) const {
    if (groups_[from].followers.empty()) return false;
    std::vector<int> pending{from};
    IdMap<ir::Member> seen;
    seen.insert(from);
    for (int budget = kSearchBudget; !pending.empty();) {
      const int group = pending.back();
      pending.pop_back();
      for (const int follower : groups_[group].followers) {
        const int next = group_of_[follower];
        if (group != from && (next == to || --budget < 0)) return true;
        if (next != to && seen.insert(next)) pending.push_back(next);
        if (std::ssize(pending) > kSearchBudget) return true;
      }
    }
    return false;
  }

  const Plan& plan_;
  std::vector<Item>& items_;
  std::vector<int>& group_of_;
  IdMap<std::vector<int>>& writers_;
  IdMap<std::vector<int>>& readers_;
  std::vector<Group>& groups_;
  /// The items from the last effect to the one being placed.
  int first_;
  int current_ = 0;
};

}  // namespace

void group_loops(const Plan& plan, Dependencies& dependencies, int begin, int end,
                 std::vector<Group>& groups) {
  Grouper grouper(plan, dependencies, groups, begin);
  for (int item = begin; item < end; ++item) grouper.add(item);
}

}  // namespace croton::passes
