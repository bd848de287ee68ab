// Joins products and row kernels that pass wide rows to each other, so that a block of rows goes
// through all of them within the cache. Attention and its gradient are the usual cases.
//
//   before:  s = q @ k.T;  for i: p[i] = softmax(s[i]);  y = p @ v         s and p are n by n
//   after:   for each block of i:  s = q[i] @ k.T;  p = softmax(s);  y[i] = p @ v

#include "plan/fusion.hpp"
#include "plan/indexing.hpp"

namespace croton::passes {
namespace {

using Kind = Statement::Kind;

/// Without a batch, a product of fewer elements gains too little to give up its own tiles.
constexpr std::int64_t kFewestUnbatched = 1 << 22;
/// Nor does a deeper one, since every block of rows reads all of the other operand.
constexpr std::int64_t kDeepestUnbatched = 256;
/// The logits of a large classifier go in chunks, which costs a pass over its weights for each.
constexpr std::int64_t kFewestChunkedColumns = 8192;
constexpr std::int64_t kFewestChunked = 1 << 25;
/// A product that sums over the rows keeps them in one task, so the batch must give enough.
constexpr std::int64_t kFewestTasks = 4;
/// A result that is four times its operands is computed again, rather than kept for a gradient.
constexpr double kLargestShareToRepeat = 0.25;
/// Memory is what matters here, so a run-time size counts as a long one.
constexpr std::int64_t kLong = 4096;

std::int64_t count_of(const Shape& domain, const std::vector<int>& axes) {
  return estimate(ir::product(ir::picked(domain, axes)), kLong);
}

/// What an earlier try from the same product has ruled out.
struct Limits {
  std::set<int> left_out;
  bool may_chunk = true;
};

/// The steps that become one kernel, each with the shared axes first.
class Cluster {
 public:
  Cluster(Plan& plan, const Block& block, IdMap<Users>& users, Limits limits)
      : plan_(plan), block_(block), users_(users), limits_(std::move(limits)) {}

  /// Whether the product at `seed` has a wide result, all of whose readers can join it.
  bool grow(int seed) {
    const Kernel& kernel = block_[seed].kernel;
    const Statement& product = kernel.stages[0].statements[0];
    ProductAxes axes(plan_.exprs, product);
    if (ir::contains(axes.rows, kernel.depth - 1)) std::swap(axes.rows, axes.columns);
    const int depth = kernel.depth - static_cast<int>(axes.columns.size());
    if (axes.columns != ir::axis_range(depth, kernel.depth) || !ir::contains(axes.rows, depth - 1))
      return false;
    shared_ = ir::part(product.domain, 0, depth);
    const std::int64_t rows = count_of(product.domain, axes.rows);
    const std::int64_t columns = count_of(product.domain, axes.columns);
    const std::int64_t terms = count_of(product.domain, axes.depth);
    wide_ = estimate(plan_.buffers[product.buffer].elements, kLong);
    // The result must be at least as large as both operands together.
    const auto share = [&](std::int64_t side) {
      return static_cast<double>(terms) / static_cast<double>(side);
    };
    operands_share_ = share(rows) + share(columns);
    columns_ = product.offset.stride(depth - 1);
    is_chunked_ = limits_.may_chunk && axes.batch.empty() && columns_.is_static() &&
                  columns >= kFewestChunkedColumns && wide_ >= kFewestChunked &&
                  rows > 2 * kRowsPerChunk;
    // The sums of bytes lose most of their width in an epilogue.
    const bool suits_blocks =
        !axes.batch.empty() || (plan_.buffers[product.buffer].dtype != int32 &&
                                wide_ >= kFewestUnbatched && terms <= kDeepestUnbatched);
    if (!is_chunked_ && (operands_share_ > 1 || !suits_blocks)) return false;

    members_.emplace(seed, kernel.stages);
    for (std::vector<int> pending{seed}; !pending.empty();) {
      const Step& step = block_[pending.back()];
      pending.pop_back();
      for (const BufferId buffer : ir::joined(step.writes, step.reads)) {
        if (!is_wide(buffer) || users_[buffer].writers.size() != 1) continue;
        for (const int other : ir::joined(users_[buffer].writers, users_[buffer].readers)) {
          if (!contains(other) && !limits_.left_out.contains(other) && add(other, buffer))
            pending.push_back(other);
        }
      }
    }
    add_steps_between_rows();
    // A product with one loop after it does better in tiles.
    const bool is_epilogue =
        !is_chunked_ && members_.size() == 2 && block_[last()].kernel.depth == 0;
    return members_.size() > 1 && !is_epilogue && holds_all_readers(product.buffer) &&
           stays_within_rows();
  }

  bool contains(int position) const { return members_.contains(position); }
  bool is_chunked() const { return is_chunked_; }
  int first() const { return members_.begin()->first; }
  int last() const { return members_.rbegin()->first; }

  std::optional<Step> join(const IsTemporary& is_temporary) {
    Kernel kernel{.depth = depth(), .blocks = Kernel::Blocks::rows};
    std::vector<Kernel> parts;
    std::set<BufferId> inner;
    for (const auto& [position, stages] : members_) {
      kernel.stages = ir::joined(std::move(kernel.stages), stages);
      const Kernel& own = block_[position].kernel;
      const auto split = static_cast<int>(stages[0].domain.size() - own.stages[0].domain.size());
      parts.push_back({own.depth > 0 ? own.depth + split : 0, stages, own.blocks});
      for (const BufferId id : block_[position].writes) {
        if (is_temporary(id) && !users_[id].readers.empty() && holds_all_readers(id))
          inner.insert(id);
      }
    }
    Step step = step_of(plan_, std::move(kernel));
    if (is_chunked_)
      return run_in_chunks(plan_, step, parts, shared_, inner) ? std::optional(step) : std::nullopt;
    for (const BufferId id : inner) plan_.buffers[id].home = Buffer::Home::block;
    while (merge_row_axes(plan_.exprs, step.kernel)) continue;
    step.kernel.mask = find_mask(plan_, step.kernel, columns_);
    return step;
  }

  /// The wide buffers that the other members keep only for the `late` ones. There are none unless
  /// they would take so much room that computing them again is better, and all of that is saved.
  /// Buffers from `first_copy` on are repetitions already.
  std::set<BufferId> kept_for(const std::set<int>& late, BufferId first_copy) {
    std::set<BufferId> kept;
    for (const int position : operands_share_ <= kLargestShareToRepeat ? late : std::set<int>()) {
      for (const BufferId id : block_[position].reads) {
        const auto is_early = [&](int step) { return contains(step) && !late.contains(step); };
        if (!is_wide(id) || std::ranges::none_of(users_[id].writers, is_early)) continue;
        if (id >= first_copy || !holds_all_readers(id)) return {};
        kept.insert(id);
      }
    }
    return kept;
  }

 private:
  int depth() const { return static_cast<int>(shared_.size()); }

  bool is_wide(BufferId id) const {
    return plan_.buffers[id].home == Buffer::Home::workspace &&
           estimate(plan_.buffers[id].elements, kLong) >= wide_;
  }

  /// Rows too long for one kernel pass through several, with loops over single values between them.
  void add_steps_between_rows() {
    const auto any_member = [&](const std::vector<int>& steps) {
      return std::ranges::any_of(steps, [&](int other) { return contains(other); });
    };
    const auto is_own = [&](BufferId id) { return any_member(users_[id].writers); };
    const auto is_awaited_sum = [&](const Statement& statement) {
      return statement.kind != Kind::assign && any_member(users_[statement.buffer].readers);
    };
    for (int position = first(); position < last(); ++position) {
      const Step& step = block_[position];
      if (contains(position) || limits_.left_out.contains(position) || !step.is_kernel() ||
          step.kernel.stages.size() != 1 || step.kernel.has_product())
        continue;
      const Stage& stage = step.kernel.stages[0];
      if (ir::product(stage.domain) == ir::product(shared_) &&
          std::ranges::any_of(step.reads, is_own) &&
          std::ranges::none_of(stage.statements, is_awaited_sum))
        add_loops(position);
    }
  }

  bool holds_all_readers(BufferId id) {
    return users_[id].writers.size() == 1 &&
           std::ranges::all_of(users_[id].readers, [&](int reader) { return contains(reader); });
  }

  /// Where the stages read or write a buffer.
  std::vector<Offset> accesses(const std::vector<Stage>& stages, BufferId buffer) const {
    std::vector<Offset> found;
    for (const Stage& stage : stages) {
      for (const Statement& statement : stage.statements) {
        if (statement.buffer == buffer) found.push_back(statement.offset);
      }
      for (const Expr* load : loads_in(plan_.exprs, stage.roots())) {
        if (load->buffer == buffer) found.push_back(load->offset);
      }
    }
    return found;
  }

  /// Whether the offset picks a row of the buffer by the shared axes, in their order.
  bool picks_row(const Offset& offset, BufferId buffer) const {
    Size stride = offset.stride(depth() - 1);
    for (int axis = depth() - 1; axis >= 0; stride = stride * shared_[axis--]) {
      if (offset.stride(axis) != stride) return false;
    }
    return stride == plan_.buffers[buffer].elements && offset.lookups.empty();
  }

  bool stays_within_rows() {
    for (const auto& [writer, own] : members_) {
      for (const BufferId buffer : block_[writer].writes) {
        for (const int reader : users_[buffer].readers) {
          if (reader == writer || !contains(reader)) continue;
          const auto all = ir::joined(accesses(own, buffer), accesses(members_[reader], buffer));
          if (users_[buffer].writers.size() != 1 ||
              !std::ranges::all_of(all, [&](const Offset& at) { return picks_row(at, buffer); }))
            return false;
        }
      }
    }
    return true;
  }

  bool add(int position, BufferId link) {
    return block_[position].is_lone_product() ? add_product(position, link) : add_loops(position);
  }

  bool add_loops(int position) {
    const Step& step = block_[position];

    if (!step.is_kernel() || step.kernel.has_product()) return false;
    Kernel kernel = step.kernel;
    const Shape& domain = kernel.stages[0].domain;
    if (depth() > 1 && kernel.depth <= 1 && !domain.empty() && domain[0] == ir::product(shared_)) {
      split_first_axis(plan_.exprs, kernel.stages, shared_);
      kernel.depth *= depth();
    }
    if (kernel.depth != 0 && kernel.depth != depth()) return false;

    for (const BufferId id : step.writes) {
      if (users_[id].writers.size() > 1 && ir::contains(step.reads, id)) return false;
    }
    const auto keeps_to_its_row = [&](const Statement& statement) {
      const bool sums_its_row = statement.kind == Kind::reduce &&
                                std::ssize(statement.offset.strides) == depth() &&
                                !ir::contains(statement.offset.strides, 0);
      return common_prefix(statement.domain, shared_) == depth() &&
             (statement.kind == Kind::assign || sums_its_row ||
              (is_chunked_ && statement.kind == Kind::reduce &&
               plan_.buffers[statement.buffer].dtype != bool_));
    };
    for (const Stage& stage : kernel.stages) {
      if (!std::ranges::all_of(stage.statements, keeps_to_its_row)) return false;
    }
    members_.emplace(position, kernel.stages);
    return true;
  }

  /// Finds the shared axes among the product's by their strides in the buffer that links it.
  bool add_product(int position, BufferId link) {
    const std::vector<Stage>& stages = block_[position].kernel.stages;
    const Statement& product = stages[0].statements[0];
    const Offset at = accesses(stages, link)[0];
    std::vector<int> order;
    Size covered = plan_.buffers[link].elements;
    for (const Size& extent : shared_) {
      const std::vector<int> rest = ir::other_axes(order, static_cast<int>(product.domain.size()));
      const auto axis = std::ranges::find_if(rest, [&](int each) {
        return product.domain[each] == extent && at.stride(each) * extent == covered;
      });
      if (axis == rest.end()) return false;
      order.push_back(*axis);
      covered = at.stride(*axis);
    }
    const ProductAxes axes(plan_.exprs, product);
    std::vector<int> split = order;
    std::erase_if(split, [&](int axis) { return ir::contains(axes.depth, axis); });
    const bool starves = !is_chunked_ && split != order &&
                         count_of(product.domain, split) < kFewestTasks &&
                         wide_ < 4 * kFewestUnbatched;
    // With rows of its own, such as the places of an image, it does better in tiles.
    const auto has_own_rows = [&](const std::vector<int>& side) {
      return ir::contains(side, order.back()) &&
             !std::ranges::all_of(side, [&](int axis) { return ir::contains(order, axis); });
    };
    if (ir::contains(axes.batch, order.back()) || starves || has_own_rows(axes.rows) ||
        has_own_rows(axes.columns))
      return false;

    order = ir::joined(order, ir::other_axes(order, static_cast<int>(product.domain.size())));
    NestIndex index;
    for (const int axis : ir::inverse_order(order)) index.push_back(Offset::of_axis(axis));
    const Shape domain = ir::picked(product.domain, order);
    members_[position] = {{domain, {reindexed(plan_.exprs, product, index, domain)}}};
    return true;
  }

  Plan& plan_;
  const Block& block_;
  IdMap<Users>& users_;
  Limits limits_;
  Shape shared_;
  Size columns_;
  /// The size of the first product's operands, over that of its result.
  double operands_share_ = 0;
  std::int64_t wide_ = 0;
  bool is_chunked_ = false;
  std::map<int, std::vector<Stage>> members_;
};

/// The steps from a cluster's first member to its last, by how they depend on it.
struct Sequence {
  Sequence(const Cluster& cluster, const Block& block) {
    std::set<BufferId> own;
    std::set<BufferId> later;
    for (int position = cluster.first(); position <= cluster.last(); ++position) {
      const Step& step = block[position];
      const auto uses = [&](const std::set<BufferId>& buffers) {
        return std::ranges::any_of(ir::joined(step.reads, step.writes),
                                   [&](BufferId id) { return buffers.contains(id); });
      };
      const bool is_member = cluster.contains(position);
      const bool follows = uses(later) || (!is_member && uses(own));
      if (!follows && !is_member) continue;
      (follows ? later : own).insert(step.writes.begin(), step.writes.end());
      (!is_member ? followers : (follows ? late : early)).insert(position);
      can_move = can_move && (step.is_kernel() || step.node->op == ir::Op::routine);
    }
  }

  std::set<int> early;
  /// The other steps that need an early member, and the members that need one of those.
  std::set<int> followers;
  std::set<int> late;
  /// Whether the followers may all wait for the last member.
  bool can_move = true;
};

/// Puts the joined step after the steps among its members that do not need it, and before the rest.
void replace(Block& block, const Cluster& cluster, const Sequence& sequence, Step joined) {
  Block window;
  for (int position = cluster.first(); position <= cluster.last(); ++position) {
    if (!cluster.contains(position) && !sequence.followers.contains(position))
      window.push_back(std::move(block[position]));
  }
  window.push_back(std::move(joined));
  for (const int position : sequence.followers) window.push_back(std::move(block[position]));
  const auto end = std::ranges::move(window, block.begin() + cluster.first()).out;
  block.erase(end, block.begin() + cluster.last() + 1);
}

}  // namespace

void join_row_blocks(Plan& plan, Block& block, const IsTemporary& is_temporary) {
  IdMap<Users> users = users_in(block);
  const auto first_copy = static_cast<BufferId>(plan.buffers.size());
  Limits next;
  for (int seed = 0; seed < std::ssize(block); ++seed) {
    Limits limits = std::exchange(next, {});
    Cluster cluster(plan, block, users, limits);
    if (!block[seed].is_lone_product() || !is_temporary(block[seed].writes[0]) ||
        !cluster.grow(seed))
      continue;
    // Each further try has narrower limits, so there is a last.
    const auto try_again = [&] { next = std::move(limits), --seed; };
    const Sequence sequence(cluster, block);
    if (sequence.late.empty()) {
      std::optional<Step> joined = sequence.can_move ? cluster.join(is_temporary) : std::nullopt;
      limits.may_chunk = false;
      if (!joined && cluster.is_chunked()) try_again();
      if (!joined) continue;
      replace(block, cluster, sequence, std::move(*joined));
    } else if (const auto kept = cluster.kept_for(sequence.late, first_copy); !kept.empty()) {
      repeat_steps(plan, block, sequence.early, sequence.late, kept, is_temporary);
    } else {
      // The late ones get their turn from a product of their own.
      limits.left_out.insert(sequence.late.begin(), sequence.late.end());
      if (sequence.early.contains(seed)) try_again();
      continue;
    }
    users = users_in(block);
    seed = cluster.first() - 1;
  }
}

}  // namespace croton::passes
