// Puts the groups of a block's statements in order, and makes kernels of them.

#include <queue>

#include "plan/fusion.hpp"
#include "plan/stages.hpp"
#include "primitives/all_reduce.hpp"

namespace croton::passes {

using ir::contains;

namespace {

constexpr std::int64_t kCostliestAfterRow = 12;

class Fuser {
 public:
  Fuser(Plan& plan, Block steps, BufferId first_own, const std::vector<BufferId>& last)
      : plan_(plan),
        first_own_(first_own),
        last_(last.begin(), last.end()),
        dependencies_(find_dependencies(plan, std::move(steps))) {}

  Block run() {
    Block block;
    groups_.reserve(items_.size());
    // Nothing moves across an effect, which may define or guard the sizes that follow.
    for (int begin = 0, end = 0; begin < std::ssize(items_); begin = end) {
      while (end < std::ssize(items_) &&
             (end == begin || !(is_barrier(end) || is_barrier(end - 1))))
        ++end;
      group_loops(plan_, dependencies_, begin, end, groups_);
      schedule(begin, end, block);
    }
    const IsTemporary is_own = [&](BufferId id) { return is_temporary(id); };
    if (plan_.target == Target::gpu) {
      recompute_to_save_bytes(plan_, block, is_own);
    } else if (std::ranges::any_of(block, &Step::is_lone_product)) {
      recompute_for_late_loops(plan_, block, is_own);
      join_row_blocks(plan_, block, is_own);
      join_epilogues(plan_, block, is_own);
    }
    return block;
  }

 private:
  bool is_temporary(BufferId id) const {
    return plan_.buffers[id].home == Buffer::Home::workspace && id >= first_own_ &&
           !last_.contains(id);
  }

  bool is_barrier(int item) const {
    const ir::NodePtr& node = items_[item].step.node;
    return node && (ir::is_effect(node->op) || ir::waits_for_ranks(*node));
  }

  /// Orders the groups, keeping to the graph's order. Scalars that are ready form one block.
  void schedule(int begin, int end, Block& block) {
    for (int id = begin; id < end; ++id) {
      int& count = waiting_[group_of_[id]];
      for (const Link& link : items_[id].inputs)
        count += link.from >= begin && group_of_[link.from] != group_of_[id] ? 1 : 0;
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
    for (int group = begin; group < end; ++group) {
      if (!groups_[group].members.empty() && waiting_[group] == 0) make_ready(group);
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
      } else if (item.is_kernel()) {
        add_kernels(group, block);
      } else if (!item.is_junction) {
        block.push_back(item.step);
      }
      for (const int member : group.members) {
        for (const Link& link : items_[member].users) {
          if (link.to < end && group_of_[link.to] != id && --waiting_[group_of_[link.to]] == 0)
            make_ready(group_of_[link.to]);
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
        return group_of_[link.to] != group_of_[*member] ||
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
      stage_of[member] = stage;
    }
    std::set<BufferId> reads;
    std::set<BufferId> writes;
    for (const int member : members) {
      shrink_buffer(items_[member], stage_of, stage_of[member], depth);
      reads.insert(items_[member].step.reads.begin(), items_[member].step.reads.end());
      writes.insert(items_[member].statement().buffer);
      // Nothing looks at an item's statement once it has run, and memory is best freed while warm.
      Step own = std::move(items_[member].step);
      stages[stage_of[member]].statements.push_back(std::move(own.kernel.stages[0].statements[0]));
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
    const std::vector<int>& writers = dependencies_.writers[statement.buffer];
    if (!is_temporary(statement.buffer) || item.users.empty() ||
        !std::ranges::all_of(writers, [&](int writer) { return stage_of.contains(writer); }))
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
  Dependencies dependencies_;
  std::vector<Item>& items_ = dependencies_.items;
  std::vector<int>& group_of_ = dependencies_.groups;
  std::vector<Group> groups_;
  /// For a scalar statement, one more than the position of its block.
  std::vector<std::size_t> opened_ = std::vector<std::size_t>(items_.size());
  /// For a group, how many of its links come from groups that have not run yet.
  std::vector<int> waiting_ = std::vector<int>(items_.size());
};

}  // namespace

IdMap<Users> users_in(const Block& block) {
  IdMap<Users> users;
  for (int position = 0; position < std::ssize(block); ++position) {
    for (const BufferId id : block[position].writes) users[id].writers.push_back(position);
    for (const BufferId id : block[position].reads) users[id].readers.push_back(position);
  }
  return users;
}

Step step_of(const Plan& plan, Kernel kernel) {
  std::set<BufferId> reads;
  std::set<BufferId> writes;
  for (const Stage& stage : kernel.stages) {
    for (const Statement& statement : stage.statements) writes.insert(statement.buffer);
    for (const Expr* load : loads_in(plan.exprs, stage.roots())) reads.insert(load->buffer);
  }
  return {.kernel = std::move(kernel),
          .reads = {reads.begin(), reads.end()},
          .writes = {writes.begin(), writes.end()}};
}

Block fuse(Plan& plan, Block steps, BufferId first_own, const std::vector<BufferId>& last) {
  return Fuser(plan, std::move(steps), first_own, last).run();
}

}  // namespace croton::passes
