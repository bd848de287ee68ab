// Fusion. Statements join a loop when each reads the others at the index being written, and loops
// join a kernel when each reads the others only within the current row.

#include <queue>
#include <set>

#include "distributed/all_reduce.hpp"
#include "plan/stages.hpp"

namespace croton::passes {

using ir::contains;

namespace {

using Kind = Statement::Kind;

/// The C compiler's time grows faster than a function's size.
constexpr std::int64_t kLargestLoopCost = 600;
constexpr std::int64_t kLargestScalarCost = 2500;
/// Rows must fit in the cache, and fill a vector.
constexpr std::int64_t kLongestRow = 1 << 15;
constexpr std::int64_t kShortestRow = 8;
/// What is done once per row is not vectorised, so it must be little beside the row's own work.
constexpr std::int64_t kScalarPenalty = 24;
constexpr std::int64_t kTripThroughMemory = 8;
constexpr std::int64_t kCostliestAfterRow = 12;
/// A scatter makes its kernel serial, so only a small one takes in other work.
constexpr std::int64_t kLargestFusedScatter = 1 << 15;
/// Bounds the search for cycles, which then counts as finding one.
constexpr int kSearchBudget = 400;
constexpr int kAnyDepth = 1000;

/// How closely a reader can follow a writer.
struct Link {
  int from;
  int to;
  /// In the same loop.
  bool same_index = false;
  /// In a later loop of a kernel with at most this many shared loops.
  int depth = 0;
};

struct Item {
  Step step;
  std::vector<ExprId> loads;
  std::vector<Link> inputs;
  std::vector<Link> users;
  std::int64_t cost = 1;
  int group = 0;
  /// A plain copy before an update stays alone: in place, it disappears.
  bool is_alone = false;

  const Statement& statement() const { return step.kernel.stages[0].statements[0]; }
  bool is_loop() const { return step.is_kernel() && !statement().domain.empty(); }
  bool is_scalar() const { return step.is_kernel() && statement().domain.empty(); }
};

struct Group {
  std::vector<int> members;
  /// The largest of the members' domains.
  Shape domain;
  int depth = kAnyDepth;
  bool is_one_loop = true;
  bool has_scatter = false;
  /// The members' cost per element, by the rank of their domain.
  std::map<std::size_t, std::int64_t> costs;
  /// Each set of axes that some member reduces.
  std::set<std::vector<bool>> reductions;
};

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

int common_prefix(const Shape& a, const Shape& b) {
  return static_cast<int>(std::ranges::mismatch(a, b).in1 - a.begin());
}

class Fuser {
 public:
  Fuser(Plan& plan, Block steps, BufferId first_own, const std::vector<BufferId>& last)
      : plan_(plan), first_own_(first_own), last_(last.begin(), last.end()) {
    for (Step& step : steps) add_item(std::move(step));
  }

  Block run() {
    Block block;
    // Nothing moves across an effect, which may define or guard the sizes that follow.
    for (int begin = 0, end = 0; begin < std::ssize(items_); begin = end) {
      while (end < std::ssize(items_) &&
             (end == begin || !(is_barrier(end) || is_barrier(end - 1))))
        ++end;
      first_ = begin;
      for (current_ = begin; current_ < end; ++current_) join_neighbours();
      current_ = end - 1;
      schedule(block);
    }
    return block;
  }

 private:
  bool is_barrier(int item) const {
    const ir::NodePtr& node = items_[item].step.node;
    return node && (ir::is_effect(node->op) || ir::waits_for_ranks(*node));
  }

  void add_item(Step step) {
    const int id = static_cast<int>(items_.size());
    Item item{.step = std::move(step), .group = id};
    if (item.step.is_kernel()) {
      for (const ExprId expr : plan_.exprs.closure(item.statement().roots())) {
        item.cost += cost_of(plan_.exprs[expr]);
        if (plan_.exprs[expr].kind != Expr::Kind::load) continue;
        item.loads.push_back(expr);
        if (!contains(item.step.reads, plan_.exprs[expr].buffer))
          item.step.reads.push_back(plan_.exprs[expr].buffer);
      }
      item.step.writes = {item.statement().buffer};
    }
    Group& group = groups_.emplace_back(Group{.members = {id}});
    if (item.is_loop()) {
      group.domain = item.statement().domain;
      group.depth = static_cast<int>(group.domain.size());
      group.has_scatter = item.statement().kind == Kind::scatter;
      group.costs[group.domain.size()] = item.cost;
      std::vector<bool> reduced(group.domain.size());
      for (std::size_t axis = 0; axis < reduced.size(); ++axis)
        reduced[axis] = item.statement().offset.stride(axis) == 0;
      if (item.statement().kind == Kind::reduce) group.reductions = {reduced};
    }
    items_.push_back(std::move(item));
    link_inputs(id);
  }

  void link_inputs(int id) {
    const Step& step = items_[id].step;
    const auto add_link = [&](const Link& link) {
      items_[link.from].users.push_back(link);
      items_[id].inputs.push_back(link);
    };
    for (const BufferId buffer : step.reads) {
      const std::vector<int>& writers = writers_[buffer];
      for (const int writer : writers)
        add_link(writers.size() == 1 ? link_between(writer, id) : Link{writer, id});
      readers_[buffer].push_back(id);
    }
    const bool amends = !step.is_kernel() || items_[id].statement().kind >= Kind::update;
    for (const BufferId buffer : step.writes) {
      std::vector<int>& writers = writers_[buffer];
      // Updates that are apart follow only the first writer. The others follow each other.
      if (amends && !writers.empty()) {
        const bool is_apart = step.is_kernel() && items_[id].statement().is_apart;

        for (const int writer : !step.is_kernel()
                                    ? writers
                                    : std::vector{is_apart ? writers.front() : writers.back()}) {
          add_link({writer, id});
          Item& first = items_[writer];
          first.is_alone = first.is_loop() && first.statement().kind == Kind::assign &&
                           plan_.exprs[first.statement().value].kind == Expr::Kind::load;
        }
      }
      writers.push_back(id);
    }
  }

  Link link_between(int from, int to) const {
    Link link{from, to};
    if (!items_[from].step.is_kernel() || !items_[to].step.is_kernel()) return link;
    const Statement& writer = items_[from].statement();
    const Shape& domain = items_[to].statement().domain;
    link.same_index = writer.kind == Kind::assign && writer.domain == domain;
    link.depth = common_prefix(writer.domain, domain);
    // Only the sole writer of a whole buffer gets here, but it may be the one piece that is not
    // empty.
    if (writer.kind == Kind::assign &&
        ir::product(writer.domain) != plan_.buffers[writer.buffer].elements)
      return {from, to};
    for (const ExprId load : items_[to].loads) {
      const Expr& expr = plan_.exprs[load];
      if (expr.buffer != writer.buffer) continue;
      link.same_index = link.same_index && expr.offset == writer.offset;
      for (int axis = 0; axis < link.depth; ++axis) {
        if (writer.offset.stride(axis) == 0 ||
            expr.offset.stride(axis) != writer.offset.stride(axis))
          link.depth = axis;
      }
    }
    // A row of sums over nothing would never be written.
    for (std::size_t axis = link.depth; axis < writer.offset.strides.size(); ++axis) {
      if (writer.offset.stride(axis) == 0 && !writer.domain[axis].is_static()) link.depth = 0;
    }
    return link;
  }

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
      if (own != pieces.begin()) candidates.push_back(own[-1]);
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
      if (other >= first_ && items_[other].is_loop() && !items_[other].is_alone)
        try_join(items_[other].group, item.group);
    }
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
    for (const int member : small.members) {
      for (const Link& link : ir::joined(items_[member].inputs, items_[member].users)) {
        if (items_[link.from].group != a && items_[link.to].group != a) continue;
        both.is_one_loop = both.is_one_loop && link.same_index;
        both.depth = std::min(both.depth, link.depth);
      }
    }
    if (!is_good_kernel(both) || (plan_.target == Target::gpu && !suits_teams(both)) ||
        has_detour(a, b) || has_detour(b, a))
      return;
    for (const int member : small.members) items_[member].group = a;
    both.members = ir::joined(std::move(groups_[a].members), small.members);
    groups_[a] = std::move(both);
    groups_[b] = {};
  }

  static bool is_good_kernel(const Group& group) {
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
    const std::int64_t per_row =
        group.costs.contains(group.depth) ? group.costs.at(group.depth) : 0;
    return group.depth > 0 && estimate(row) >= kShortestRow &&
           kScalarPenalty * per_row <= estimate(row) * (cost - per_row + kTripThroughMemory) &&
           (!row.is_static() || row.value() <= kLongestRow);
  }

  /// Whether `to` depends on `from` through a third group.
  bool has_detour(int from, int to) const {
    std::vector<int> pending{from};
    std::set<int> seen{from};
    for (int budget = kSearchBudget; !pending.empty();) {
      const int group = pending.back();
      pending.pop_back();
      for (const int member : groups_[group].members) {
        for (const Link& link : items_[member].users) {
          if (link.to > current_) break;
          const int next = items_[link.to].group;
          if (group != from && (next == to || --budget < 0)) return true;
          if (next != to && seen.insert(next).second) pending.push_back(next);
          if (std::ssize(pending) > kSearchBudget) return true;
        }
      }
    }
    return false;
  }

  /// Orders the groups, keeping to the graph's order. Scalars that are ready form one block.
  void schedule(Block& block) {
    std::unordered_map<int, int> waiting;
    for (int id = first_; id <= current_; ++id) {
      int& count = waiting[items_[id].group];
      for (const Link& link : items_[id].inputs)
        count += link.from >= first_ && items_[link.from].group != items_[id].group ? 1 : 0;
    }
    using Ready = std::priority_queue<std::pair<std::int64_t, int>,
                                      std::vector<std::pair<std::int64_t, int>>, std::greater<>>;
    Ready ready;
    Ready scalars;
    const auto make_ready = [&](int group) {
      std::vector<int>& members = groups_[group].members;
      std::ranges::sort(members);
      const bool is_late = std::ranges::any_of(
          members, [&](int id) { return contains_last(items_[id].step.writes); });
      const bool is_scalar = items_[members[0]].is_scalar();
      (is_scalar && !is_late ? scalars : ready)
          .emplace(members.back() + (is_late ? std::ssize(items_) : 0), group);
    };
    for (const auto& [group, count] : waiting) {
      if (count == 0) make_ready(group);
    }
    std::vector<int> open;
    std::int64_t open_cost = 0;
    const auto close_scalars = [&] {
      if (!open.empty()) block.push_back(make_kernel(open, 0));
      open.clear();
      open_cost = 0;
    };
    while (!ready.empty() || !scalars.empty()) {
      Ready& source = scalars.empty() ? ready : scalars;
      const int id = source.top().second;
      source.pop();
      const Group& group = groups_[id];
      Item& item = items_[group.members[0]];
      const auto is_open = [&](const Link& link) {
        return !link.same_index && !open.empty() && opened_[link.from] == block.size() + 1;
      };
      if (!item.is_scalar() || open_cost > kLargestScalarCost ||
          std::ranges::any_of(item.inputs, is_open))
        close_scalars();
      if (item.is_scalar()) {
        opened_[open.emplace_back(group.members[0])] = block.size() + 1;
        open_cost += item.cost;
      } else if (item.step.is_kernel()) {
        add_kernels(group, block);
      } else {
        block.push_back(item.step);
      }
      for (const int member : group.members) {
        for (const Link& link : items_[member].users) {
          if (link.to <= current_ && items_[link.to].group != id &&
              --waiting[items_[link.to].group] == 0)
            make_ready(items_[link.to].group);
        }
      }
    }
    close_scalars();
  }

  /// What is done once per row is not vectorised. If that is costly and no row waits for it, it
  /// gets a loop of its own.
  void add_kernels(const Group& group, Block& block) {
    std::vector<int> rows;
    std::vector<int> afterwards;
    std::int64_t cost = 0;
    for (auto member = group.members.rbegin(); member != group.members.rend(); ++member) {
      const Item& item = items_[*member];
      const auto can_wait = [&](const Link& link) {
        return items_[link.to].group != item.group ||
               (link.same_index && contains(afterwards, link.to));
      };
      const bool is_last = !group.is_one_loop &&
                           std::ssize(item.statement().domain) == group.depth &&
                           std::ranges::all_of(item.users, can_wait);
      (is_last ? afterwards : rows).push_back(*member);
      cost += is_last ? item.cost : 0;
    }
    const bool are_long = estimate(ir::product(ir::part(group.domain, group.depth))) > 16 * cost;
    if (cost < kCostliestAfterRow || are_long || rows.empty() || plan_.target == Target::gpu)
      return block.push_back(make_kernel(group.members, group.is_one_loop ? 0 : group.depth));
    block.push_back(make_kernel({rows.rbegin(), rows.rend()}, group.depth));
    block.push_back(make_kernel({afterwards.rbegin(), afterwards.rend()}, 0));
  }

  bool contains_last(const std::vector<BufferId>& buffers) const {
    return std::ranges::any_of(buffers, [&](BufferId buffer) { return last_.contains(buffer); });
  }

  Step make_kernel(const std::vector<int>& members, int depth) {
    Step step{.kernel = {depth, {}}};
    std::vector<Stage>& stages = step.kernel.stages;
    std::unordered_map<int, std::size_t> stage_of;
    for (const int member : members) {
      const Statement& statement = items_[member].statement();
      std::size_t stage = 0;
      for (const Link& link : items_[member].inputs) {
        if (stage_of.contains(link.from))
          stage = std::max(stage, stage_of[link.from] + (link.same_index ? 0 : 1));
      }
      while (stage < stages.size() && stages[stage].domain != statement.domain) ++stage;
      if (stage == stages.size()) stages.push_back({statement.domain, {}});
      stages[stage].statements.push_back(statement);
      stage_of[member] = stage;
    }
    std::set<BufferId> reads;
    std::set<BufferId> writes;
    for (const int member : members) {
      shrink_buffer(items_[member], stage_of, stage_of[member], depth);
      reads.insert(items_[member].step.reads.begin(), items_[member].step.reads.end());
      writes.insert(items_[member].statement().buffer);
    }
    step.reads.assign(reads.begin(), reads.end());
    step.writes.assign(writes.begin(), writes.end());
    return step;
  }

  /// A buffer that is read only inside its kernel needs room for one row, or for nothing.
  void shrink_buffer(const Item& item, const std::unordered_map<int, std::size_t>& stage_of,
                     std::size_t stage, int depth) {
    const Statement& statement = item.statement();
    Buffer& buffer = plan_.buffers[statement.buffer];
    if (buffer.home != Buffer::Home::workspace || statement.buffer < first_own_ ||
        writers_[statement.buffer].size() != 1 || last_.contains(statement.buffer) ||
        item.users.empty())
      return;
    if (!std::ranges::all_of(item.users,
                             [&](const Link& link) { return stage_of.contains(link.to); }))
      return;
    if (std::ranges::all_of(item.users,
                            [&](const Link& link) { return stage_of.at(link.to) == stage; })) {
      buffer.home = Buffer::Home::none;
    } else {
      buffer.home = Buffer::Home::kernel;
      buffer.elements = statement.offset.stride(depth - 1);
    }
  }

  Plan& plan_;
  BufferId first_own_;
  std::set<BufferId> last_;
  std::vector<Item> items_;
  std::vector<Group> groups_;
  std::unordered_map<BufferId, std::vector<int>> writers_;
  std::unordered_map<BufferId, std::vector<int>> readers_;
  /// For a scalar statement, one more than the position of its block.
  std::unordered_map<int, std::size_t> opened_;
  /// The items from the last effect to the one being placed.
  int first_ = 0;
  int current_ = 0;
};

}  // namespace

Block fuse(Plan& plan, Block steps, BufferId first_own, const std::vector<BufferId>& last) {
  return Fuser(plan, std::move(steps), first_own, last).run();
}

}  // namespace croton::passes
