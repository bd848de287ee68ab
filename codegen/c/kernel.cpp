// The loops of a kernel, around its stages' values.

#include "c/kernel.hpp"

#include "c/batched_maths.hpp"
#include "c/stage.hpp"

namespace croton::codegen {

using namespace passes;

namespace {

using Home = Buffer::Home;
using Kind = Statement::Kind;

/// In a loop that costs more, what is invariant is still loaded where it is used.
constexpr std::int64_t kLongStage = 200;

class KernelWriter {
 public:
  KernelWriter(Unit& unit, const Kernel& kernel, Schedule schedule, TaskCode& code)
      : unit_(unit),
        plan_(unit.plan),
        kernel_(kernel),
        schedule_(std::move(schedule)),
        code_(code),
        shared_(schedule_.shared_loops + 1) {}

  std::string write() {
    if (schedule_.split_loop >= 0) {
      code_.tasks = schedule_.split.tasks;
      shared_[0].start =
          task_range(unit_, schedule_.split,
                     iterations(ir::part(schedule_.nests[0].loops, schedule_.split_loop,
                                         std::max(schedule_.split_loop + 1, schedule_.flattened))));
    }
    scratch_ = place_scratch(unit_, kernel_, schedule_, code_);
    shared_[0].start += scratch_.declarations;
    for (const Stage& stage : kernel_.stages) {
      for (const Statement& statement : stage.statements) written_.insert(statement.buffer);
    }
    std::string stages;
    for (std::size_t stage = 0; stage < kernel_.stages.size(); ++stage)
      stages += write_stage(kernel_.stages[stage], schedule_.nests[stage]);
    std::string text = nested(schedule_.nests[0], shared_, 0, stages);
    if (has_streamed_) text += unit_.support.function("fence", int64, Lanes::one) + "();\n";
    return text;
  }

 private:
  bool is_split(int position) const { return position == schedule_.split_loop; }
  std::string loop_end(const Nest& nest, int position) {
    return is_split(position) ? "end" : unit_.size(nest.loops[position].extent);
  }

  /// `inside`, within the loops from `first` to the last that `levels` covers.
  std::string nested(const Nest& nest, const std::vector<Level>& levels, int first,
                     std::string inside) {
    for (int level = static_cast<int>(levels.size()) - 1; level >= first; --level) {
      inside = levels[level].start + inside + levels[level].end;
      if (level == first) break;
      const int position = level - 1;
      if (position == nest.vectorized && schedule_.is_unrolled) {
        inside = unrolled_loop(nest, inside, levels[level].after_turn);
        continue;
      }
      inside += levels[level].after_turn;
      if (position < schedule_.flattened) {
        if (position == 0) inside = flat_loop(nest, inside);
        continue;
      }
      const bool is_vector = position == nest.vectorized;
      std::string left = fmt::format("const {} left = {} - i{};\n(void)left;\n", unit_.counter_type,
                                     loop_end(nest, position), position);
      if (steps_back_) {
        left = fmt::format(
            "const {3} left = {0} < {1} ? {0} : {1};\nif (i{2} > {0} - left) i{2} = {0} - "
            "left;\n",
            loop_end(nest, position), Support::lane_count(nest.lanes), position,
            unit_.counter_type);
      }
      inside = fmt::format("for ({6} i{0} = {1}; i{0} < {2}; i{0} += {3}) {{\n{4}{5}}}\n", position,
                           loop_start(schedule_, position), loop_end(nest, position),
                           is_vector ? Support::lane_count(nest.lanes) : "1",
                           is_vector && has_tail(nest) ? left : "", inside, unit_.counter_type);
    }
    return inside;
  }

  /// The second loop takes the vectors that are left over, or one more after a break.
  std::string unrolled_loop(const Nest& nest, const std::string& inside,
                            const std::string& after_turn) {
    unit_.support.function("unrolled", int64, Lanes::one);
    return fmt::format(
        "{{\nint64_t {i} = {begin};\nwhile ({end} - {i} >= {count} * {lanes}) {{\nCT_UNROLLED\n"
        "for (int vector = 0; vector < {count}; ++vector, {i} += {lanes}) {{\n"
        "const int64_t left = {lanes};\n(void)left;\n{inside}}}\n{after}}}\n"
        "for (; {i} < {end}; {i} += {lanes}) {{\n"
        "const int64_t left = {end} - {i};\n(void)left;\n{inside}{after}}}\n}}\n",
        fmt::arg("i", fmt::format("i{}", nest.vectorized)),
        fmt::arg("begin", loop_start(schedule_, nest.vectorized)),
        fmt::arg("end", loop_end(nest, nest.vectorized)), fmt::arg("count", kVectorsPerTurn),
        fmt::arg("lanes", Support::lane_count(nest.lanes)), fmt::arg("inside", inside),
        fmt::arg("after", after_turn));
  }

  std::string flat_loop(const Nest& nest, const std::string& inside) {
    std::string indices;
    for (int position = schedule_.flattened - 1; position > 0; --position) {
      indices += fmt::format("const int64_t i{0} = i0 % {1};\n(void)i{0};\ni0 /= {1};\n", position,
                             unit_.size(nest.loops[position].extent));
    }
    return "for (int64_t flat = begin; flat < end; ++flat) {\nint64_t i0 = flat;\n" + indices +
           inside + "}\n";
  }

  std::string write_stage(const Stage& stage, const Nest& nest) {
    const int first = schedule_.shared_loops;
    std::vector<Level> levels(nest.loops.size() + 1);
    std::vector<std::string*> code;
    for (const int level : ir::axis_range(static_cast<int>(levels.size())))
      code.push_back(&(level < first ? shared_ : levels)[level].start);
    const auto pointer = [&](BufferId buffer) {
      return scratch_.pointers.contains(buffer) ? scratch_.pointers[buffer]
                                                : code_.pointer(buffer, written_.contains(buffer));
    };
    const Profile profile(plan_, stage);
    const bool is_long = profile.cost > kLongStage && nest.loops.size() == 1;
    const auto lowest_level = [&](BufferId buffer) {
      if (is_long) return static_cast<int>(nest.loops.size());
      return written_.contains(buffer) ? first : 0;
    };
    const std::string left = has_tail(nest) ? "left" : Support::lane_count(nest.lanes);
    ValueWriter values({unit_, nest, code, pointer, lowest_level, first, left, code_.values,
                        profile.is_crowded, is_long, scratch_.padded(plan_, stage, nest)});
    std::set<BufferId> loaded;
    for (const ExprId id : plan_.exprs.closure(stage.roots())) {
      const BufferId buffer = plan_.exprs[id].buffer;
      if (buffer >= 0 && !written_.contains(buffer)) loaded.insert(buffer);
    }
    const auto is_repeatable = [&](const Statement& statement) {
      return statement.kind != Kind::reduce && statement.kind != Kind::scatter &&
             statement.combine == nullptr && !overwrites_any(statement, loaded);
    };
    steps_back_ = has_tail(nest) && !is_split(nest.vectorized) &&
                  nest.loops[nest.vectorized].extent.is_static() &&
                  std::ranges::all_of(stage.statements, is_repeatable);
    for (const Statement& statement : stage.statements) {
      if (statement.kind == Kind::assign) values.forward(statement);
    }
    if (nest.loops.empty() && schedule_.batches_maths)
      batch_maths(unit_, stage, values, levels[0].start);
    StageCode written{unit_, schedule_, scratch_, nest, code_, values, levels, left, profile.cost};
    Stores stores;
    std::size_t stored = 0;
    for (const Statement& statement : stage.statements) {
      const bool is_stored = plan_.buffers[statement.buffer].home != Home::none;
      stored += is_stored ? 1 : 0;
      if (is_stored && statement.kind == Kind::reduce) {
        write_reduction(written, statement);
        continue;
      }
      const Value value = values.value(statement.value);
      if (!is_stored) continue;
      // Stores wait for all loads, which may be of the same memory. A long block of scalars would
      // hold too many values that way, so it waits only where it must.
      if (!nest.loops.empty() || statement.kind != Kind::assign ||
          overwrites_any(statement, loaded)) {
        stores.emplace_back(&statement, values.as_stored(value));
      } else {
        const std::string text = write_store(written, statement, values.as_stored(value));
        levels.back().start += text;
      }
    }
    const std::string last = write_stores(written, std::move(stores));
    levels.back().end += last;
    if (stored > 0 && written.settled.size() == stored) stop_early(written);
    has_streamed_ = has_streamed_ || written.has_streamed;
    return nested(nest, levels, first, "");
  }

  bool overwrites_any(const Statement& statement, const std::set<BufferId>& loaded) const {
    return std::ranges::any_of(
        loaded, [&](BufferId source) { return plan_.share_memory(source, statement.buffer); });
  }

  Unit& unit_;
  Plan& plan_;
  const Kernel& kernel_;
  Schedule schedule_;
  TaskCode& code_;
  Scratch scratch_;
  /// The levels outside the stages' own loops.
  std::vector<Level> shared_;
  std::set<BufferId> written_;
  /// Whether the stage's last vector overlaps the one before, rather than being cut short.
  bool steps_back_ = false;
  bool has_streamed_ = false;
};

}  // namespace

std::string task_range(Unit& unit, const Split& split, const Size& extent) {
  return fmt::format(
      "const int64_t chunk = {0}, begin = task * chunk;\nconst int64_t end = begin + chunk < {1} ? "
      "begin + chunk : {1};\n",
      unit.size(split.chunk), unit.size(extent));
}

std::string write_loops(Unit& unit, const Kernel& kernel, Schedule schedule, TaskCode& code) {
  return KernelWriter(unit, kernel, std::move(schedule), code).write();
}

TaskCode write_kernel(Unit& unit, const Kernel& kernel, Schedule schedule) {
  TaskCode code;
  const SizeNames::AsVariables sizes(unit.size, code.sizes);
  const std::string loops = write_loops(unit, kernel, std::move(schedule), code);
  code.body = declare_own_scratch(unit, code) + loops;
  return code;
}

}  // namespace croton::codegen
