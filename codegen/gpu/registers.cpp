// Which values of a row stay in registers. Softmax then reads its row once, not three times, and
// its maximum and sum need neither shared memory nor a barrier of their own.

#include "gpu/schedule.hpp"

namespace croton::codegen {

using namespace passes;

namespace {

/// In 32-bit registers. A thread has 255, but with more than about 100 too few threads fit.
constexpr std::int64_t kMostHeld = 64;

struct Access {
  std::size_t stage;
  BufferId buffer;
  Offset offset;
  bool writes;
};

/// In order of stage. What a stage reads of its own results never leaves a register.
std::vector<Access> accesses_of(const Plan& plan, const Kernel& kernel) {
  std::vector<Access> all;
  for (std::size_t stage = 0; stage < kernel.stages.size(); ++stage) {
    std::set<BufferId> assigned;
    for (const Statement& statement : kernel.stages[stage].statements) {
      if (statement.kind == Statement::Kind::assign) assigned.insert(statement.buffer);
      if (plan.buffers[statement.buffer].home != Buffer::Home::none)
        all.push_back({stage, statement.buffer, statement.offset, true});
    }
    for (const ExprId id : plan.exprs.closure(kernel.stages[stage].roots())) {
      const Expr& expr = plan.exprs[id];
      if (expr.kind == Expr::Kind::load && !assigned.contains(expr.buffer))
        all.push_back({stage, expr.buffer, expr.offset, false});
    }
  }
  return all;
}

bool varies_within_row(const Teams& teams, std::size_t stage, const Offset& offset) {
  return std::ranges::any_of(ir::part(teams.nests[stage].loops, teams.outer_loops),
                             [&](const Loop& loop) { return offset.stride(loop.axis) != 0; });
}

/// Whether each thread takes the same elements in both stages.
bool are_dealt_alike(const Teams& teams, std::size_t a, std::size_t b) {
  const auto same = [](const Loop& x, const Loop& y) {
    return x.extent == y.extent && x.axis == y.axis;
  };
  return teams.packs[a] == teams.packs[b] &&
         std::ranges::equal(teams.nests[a].loops, teams.nests[b].loops, same);
}

/// The registers that holding it takes, or 0 if it cannot be held.
std::int64_t registers_for(const Plan& plan, const Teams& teams, const Access& access) {
  if (!access.offset.lookups.empty()) return 0;
  if (!varies_within_row(teams, access.stage, access.offset)) return access.writes ? 1 : 0;
  const Nest& nest = teams.nests[access.stage];
  // What all rows share, such as a layer's weights, is in the cache anyway.
  const bool is_shared =
      std::ranges::all_of(ir::part(nest.loops, 0, teams.outer_loops),
                          [&](const Loop& loop) { return access.offset.stride(loop.axis) == 0; });
  const bool is_reduced = std::ranges::any_of(
      nest.loops, [&](const Loop& loop) { return access.offset.stride(loop.axis) == 0; });
  if (is_shared || (access.writes && is_reduced) ||
      access.offset.stride(nest.loops.back().axis) != 1)
    return 0;
  const auto bytes = static_cast<std::int64_t>(itemsize(plan.buffers[access.buffer].dtype));
  return teams.turns(access.stage) * ((teams.packs[access.stage] * bytes + 3) / 4);
}

}  // namespace

int Teams::find_held(std::size_t stage, BufferId buffer, const Offset& offset) const {
  const auto found = std::ranges::find_if(held, [&](const Held& one) {
    return one.buffer == buffer && one.offset == offset && one.stage <= stage &&
           (varies_within_row(*this, one.stage, offset) ? are_dealt_alike(*this, one.stage, stage)
                                                        : !varies_within_row(*this, stage, offset));
  });
  return found == held.end() ? -1 : static_cast<int>(found - held.begin());
}

void hold_in_registers(const Plan& plan, const Kernel& kernel, Teams& teams) {
  if (kernel.stages.size() < 2) return;
  const std::vector<Access> accesses = accesses_of(plan, kernel);
  const auto entry_of = [&](const Access& access) {
    return teams.find_held(access.stage, access.buffer, access.offset);
  };
  std::int64_t room = kMostHeld;
  // Results come first: they save a store and a barrier as well as a load.
  for (const bool writes : {true, false}) {
    for (const Access& first : accesses) {
      const std::int64_t needed = registers_for(plan, teams, first);
      if (first.writes != writes || needed == 0 || (needed > 1 && needed > room) ||
          entry_of(first) >= 0)
        continue;
      teams.held.push_back({first.buffer, first.offset, first.stage});
      const bool is_read_later = std::ranges::any_of(accesses, [&](const Access& later) {
        return later.stage > first.stage && !later.writes &&
               entry_of(later) + 1 == std::ssize(teams.held);
      });
      if (!is_read_later) teams.held.pop_back();
      if (is_read_later && needed > 1) room -= needed;
    }
  }
  for (const Access& written : accesses) {
    if (!written.writes) continue;
    const auto reads_memory = [&](const Access& read) {
      return !read.writes && plan.share_memory(read.buffer, written.buffer) &&
             (entry_of(read) < 0 || entry_of(read) != entry_of(written));
    };
    const bool is_read = std::ranges::any_of(accesses, reads_memory);
    teams.needs_barriers = teams.needs_barriers || is_read;
    if (!is_read && plan.buffers[written.buffer].home == Buffer::Home::kernel)
      teams.unstored.insert(written.buffer);
  }
}

}  // namespace croton::codegen
