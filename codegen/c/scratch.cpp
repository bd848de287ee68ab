// Lays out the memory that a kernel needs only while it runs.

#include "c/stage.hpp"

namespace croton::codegen {

using namespace passes;

namespace {

using Home = Buffer::Home;

class Placer {
 public:
  Placer(Unit& unit, const Schedule& schedule, TaskCode& code)
      : unit_(unit), plan_(unit.plan), schedule_(schedule), code_(code) {}

  Scratch place(const Kernel& kernel, bool may_split) {
    std::vector<BufferId> rows;
    for (std::size_t stage = 0; stage < kernel.stages.size(); ++stage) {
      for (const Statement& statement : kernel.stages[stage].statements) {
        const Buffer& buffer = plan_.buffers[statement.buffer];
        if (buffer.home == Home::kernel && !ir::contains(rows, statement.buffer))
          rows.push_back(statement.buffer);
        const Nest& nest = schedule_.nests[stage];
        const bool is_partial =
            schedule_.split_loop >= 0 && is_reduced(statement, nest.loops[schedule_.split_loop]);
        if (is_partial) code_.partials.push_back({statement, share(statement.buffer, true)});
        if (!may_split || !is_long_in_memory(plan_, schedule_, statement, nest)) continue;
        plan_.buffers.push_back({float32, buffer.elements, Home::local});
        share(scratch_.losses[statement.buffer] = static_cast<BufferId>(plan_.buffers.size()) - 1,
              is_partial);
      }
    }
    for (const BufferId row : rows) {
      const Buffer& buffer = plan_.buffers[row];
      if (buffer.elements == 1) {
        scratch_.declarations +=
            fmt::format("{} {}[1] = {{0}};\n", unit_.element_type(row), name(row));
        continue;
      }
      declare(row, fmt::format("(own + {})", unit_.size(code_.worker_bytes)));
      code_.worker_bytes =
          code_.worker_bytes + padded_bytes(buffer.elements * itemsize(buffer.dtype));
    }
    return std::move(scratch_);
  }

 private:
  /// Puts a buffer into the scratch memory that all tasks see, and gives its offset.
  Size share(BufferId id, bool per_task) {
    const Buffer& buffer = plan_.buffers[id];
    const Size offset = code_.shared_bytes;
    declare(id, fmt::format("(scratch + {}) + task * {}", unit_.size(offset),
                            unit_.size(per_task ? partial_stride(buffer) : 0)));
    code_.shared_bytes = offset + padded_bytes(buffer.elements * itemsize(buffer.dtype)) *
                                      (per_task ? schedule_.split.most_tasks : 1);
    return offset;
  }

  void declare(BufferId buffer, const std::string& place) {
    scratch_.declarations += fmt::format("{0} *{1} = ({0} *)(void *){2};\n",
                                         unit_.element_type(buffer), name(buffer), place);
  }

  const std::string& name(BufferId buffer) {
    return scratch_.pointers[buffer] = fmt::format("r{}", scratch_.pointers.size());
  }

  Unit& unit_;
  Plan& plan_;
  const Schedule& schedule_;
  TaskCode& code_;
  Scratch scratch_;
};

}  // namespace

Scratch place_scratch(Unit& unit, const Kernel& kernel, const Schedule& schedule, TaskCode& code) {
  return Placer(unit, schedule, code).place(kernel, schedule.may_split);
}

std::string declare_own_scratch(Unit& unit, const TaskCode& code) {
  if (code.worker_bytes == 0) return "";
  return fmt::format("char *own = scratch + {} + worker * {};\n", unit.size(code.shared_bytes),
                     unit.size(code.worker_bytes));
}

std::set<BufferId> Scratch::padded(const Plan& plan, const Stage& stage, const Nest& nest) const {
  std::set<BufferId> padded;
  for (const Statement& statement : has_tail(nest) ? stage.statements : std::vector<Statement>()) {
    const Buffer& buffer = plan.buffers[statement.buffer];
    const Loop& loop = nest.loops[nest.vectorized];
    const bool fits_line = itemsize(buffer.dtype) == lane_bytes(nest.lanes);
    if (!pointers.contains(statement.buffer) || !fits_line || buffer.elements != loop.extent ||
        statement.offset.stride(loop.axis) != 1)
      continue;
    padded.insert(statement.buffer);
    if (losses.contains(statement.buffer)) padded.insert(losses.at(statement.buffer));
  }
  return padded;
}

Size partial_stride(const Buffer& buffer) {
  const auto bytes = static_cast<std::int64_t>(itemsize(buffer.dtype));
  return padded_bytes(buffer.elements * bytes) / bytes;
}

}  // namespace croton::codegen
