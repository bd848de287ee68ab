#pragma once

// What the parts of `fuse` share. Statements join a loop when each reads the others at the index
// being written, and loops join a kernel when each reads the others only within the current row.

#include <set>

#include "plan/plan.hpp"

namespace croton::passes {

/// The C compiler's time grows faster than a function's size.
inline constexpr std::int64_t kLargestLoopCost = 600;
inline constexpr std::int64_t kLargestScalarCost = 2500;

inline int common_prefix(const Shape& a, const Shape& b) {
  return static_cast<int>(std::ranges::mismatch(a, b).in1 - a.begin());
}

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
  /// A plain copy before an update stays alone: in place, it disappears.
  bool is_alone = false;
  /// It has no step, and only stands between a buffer's many writers and its readers.
  bool is_junction = false;

  const Statement& statement() const { return step.kernel.stages[0].statements[0]; }
  /// Products find their neighbours only once the other kernels are made.
  bool is_kernel() const { return !is_junction && step.is_kernel() && !step.kernel.has_product(); }
  bool is_loop() const { return is_kernel() && !statement().domain.empty(); }
  bool is_scalar() const { return is_kernel() && statement().domain.empty(); }
};

/// A block's steps, with who writes and who reads each buffer, in order.
struct Dependencies {
  std::vector<Item> items;
  /// Of each item. They stand apart, since grouping reads them far more often than the rest.
  std::vector<int> groups;
  IdMap<std::vector<int>> writers;
  IdMap<std::vector<int>> readers;
};
Dependencies find_dependencies(const Plan& plan, Block steps);

/// The items of one kernel.
struct Group {
  std::vector<int> members;
  /// The items so far that follow a member, and lie outside.
  std::vector<int> followers;
  /// The largest of the members' domains.
  Shape domain;
  int depth = 0;
  bool is_one_loop = true;
  bool has_scatter = false;
  /// The members' cost per element, by the rank of their domain.
  std::map<std::size_t, std::int64_t> costs;
  /// Each set of axes that some member reduces.
  std::set<std::vector<bool>> reductions;
};

/// Joins the loops among the items in [begin, end). Their groups are appended to `groups`, one
/// per item, and each that has joined another is left empty.
void group_loops(const Plan& plan, Dependencies& dependencies, int begin, int end,
                 std::vector<Group>& groups);

/// The positions of the steps that use a buffer, in order.
struct Users {
  std::vector<int> writers;
  std::vector<int> readers;
};
IdMap<Users> users_in(const Block& block);

/// Whether a buffer is used by nothing outside the block.
using IsTemporary = std::function<bool(BufferId)>;
void recompute_for_late_loops(Plan& plan, Block& block, const IsTemporary& is_temporary);
void recompute_to_save_bytes(Plan& plan, Block& block, const IsTemporary& is_temporary);
/// These take a block whose steps are in order, and join each product to its neighbours.
void join_row_blocks(Plan& plan, Block& block, const IsTemporary& is_temporary);
void join_epilogues(Plan& plan, Block& block, const IsTemporary& is_temporary);
std::optional<Kernel::Mask> find_mask(Plan& plan, const Kernel& kernel, const Size& columns);
/// Has the `late` kernels read the `wanted` buffers from copies of the `early` ones.
void repeat_steps(Plan& plan, Block& block, const std::set<int>& early, const std::set<int>& late,
                  const std::set<BufferId>& wanted, const IsTemporary& is_temporary);
/// Turns a joined step into a loop over `kernels`, if they walk the shared axes as one. The
/// `windows` then hold one chunk.
bool run_in_chunks(Plan& plan, Step& joined, const std::vector<Kernel>& kernels,
                   const Shape& shared, const std::set<BufferId>& windows);
/// With the buffers that it reads and writes.
Step step_of(const Plan& plan, Kernel kernel);

}  // namespace croton::passes
