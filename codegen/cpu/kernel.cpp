#include "cpu/kernel.hpp"

#include <set>

#include "cpu/batched_maths.hpp"

namespace croton::codegen {

using namespace passes;

namespace {

using Home = Buffer::Home;
using Kind = Statement::Kind;

/// A float32 sum is folded into a compensated total after this many terms per lane.
// It is odd, so that each of several sums gets its turn.
constexpr std::int64_t kTermsPerBlock = 127;
constexpr std::int64_t kWidestVector = 16;
/// A loop that costs less would wait for each addition to its sum.
constexpr std::int64_t kLightStage = 16;
/// In a loop that costs more, what is invariant is still loaded where it is used.
constexpr std::int64_t kLongStage = 200;
/// The code of one level of a loop nest, in order. The next loop in goes between `start` and `end`.
struct Level {
  std::string start;
  std::string end;
};

class KernelWriter {
 public:
  KernelWriter(Unit& unit, const Kernel& kernel, bool may_split)
      : unit_(unit),
        plan_(unit.plan),
        kernel_(kernel),
        may_split_(may_split),
        schedule_(schedule_kernel(unit.plan, kernel, may_split)),
        shared_(schedule_.shared_loops + 1) {}

  TaskCode write() {
    if (schedule_.split_loop >= 0) {
      code_.tasks = schedule_.split.tasks;
      shared_[0].start =
          task_range(unit_, schedule_.split,
                     iterations(ir::part(schedule_.nests[0].loops, schedule_.split_loop,
                                         std::max(schedule_.split_loop + 1, schedule_.flattened))));
    }
    place_buffers();
    std::string stages;
    for (std::size_t stage = 0; stage < kernel_.stages.size(); ++stage)
      stages += write_stage(kernel_.stages[stage], schedule_.nests[stage]);
    code_.body = nested(schedule_.nests[0], shared_, 0, stages);
    if (has_streamed_) code_.body += unit_.support.function("fence", int64, Lanes::one) + "();\n";
    return std::move(code_);
  }

 private:
  /// Finds room for the rows that stay within the kernel, and for each task's partial results.
  void place_buffers() {
    std::vector<BufferId> rows;
    for (std::size_t stage = 0; stage < kernel_.stages.size(); ++stage) {
      for (const Statement& statement : kernel_.stages[stage].statements) {
        const Buffer& buffer = plan_.buffers[statement.buffer];
        written_.insert(statement.buffer);
        if (buffer.home == Home::kernel) rows.push_back(statement.buffer);
        const Nest& nest = schedule_.nests[stage];
        const bool is_partial =
            schedule_.split_loop >= 0 && is_reduced(statement, nest.loops[schedule_.split_loop]);
        if (is_partial) code_.partials.push_back({statement, share(statement.buffer, true)});
        if (!is_long_in_memory(statement, nest)) continue;
        plan_.buffers.push_back({float32, buffer.elements, Home::local});
        share(losses_[statement.buffer] = static_cast<BufferId>(plan_.buffers.size()) - 1,
              is_partial);
      }
    }
    std::vector<std::pair<BufferId, Size>> offsets;
    for (const BufferId row : rows) {
      const Buffer& buffer = plan_.buffers[row];
      if (buffer.elements == 1) {
        shared_[0].start += fmt::format("{} {}[1] = {{0}};\n", unit_.element_type(row),
                                        private_[row] = fmt::format("r{}", private_.size()));
        continue;
      }
      offsets.emplace_back(row, code_.worker_bytes);
      code_.worker_bytes =
          code_.worker_bytes + padded_bytes(buffer.elements * itemsize(buffer.dtype));
    }
    for (const auto& [row, offset] : offsets) {
      declare(row,
              fmt::format("(scratch + {} + worker * {})", unit_.size(code_.shared_bytes + offset),
                          unit_.size(code_.worker_bytes)));
    }
  }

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

  /// The level at which a reduction's register starts: outside its innermost reduced loops.
  int register_level(const Statement& statement, const Nest& nest) const {
    int level = static_cast<int>(nest.loops.size());
    while (level > schedule_.shared_loops && is_reduced(statement, nest.loops[level - 1])) --level;
    return level;
  }

  /// Whether a float32 sum may add so many terms in memory that it needs compensating.
  bool is_long_in_memory(const Statement& statement, const Nest& nest) const {
    const Buffer& buffer = plan_.buffers[statement.buffer];
    if (!may_split_ || buffer.dtype != float32 || statement.combine != &ir::kAdd ||
        buffer.home == Home::kernel)
      return false;
    Size terms = 1;
    for (const int position : ir::axis_range(register_level(statement, nest))) {
      if (is_reduced(statement, nest.loops[position]))
        terms = terms * (is_split(position) ? schedule_.split.chunk : nest.loops[position].extent);
    }
    return !terms.is_static() || terms.value() > 2 * kTermsPerBlock;
  }

  void declare(BufferId buffer, const std::string& place) {
    const std::string name = fmt::format("r{}", private_.size());
    shared_[0].start +=
        fmt::format("{0} *{1} = ({0} *)(void *){2};\n", unit_.element_type(buffer), name, place);
    private_[buffer] = name;
  }

  bool is_split(int position) const { return position == schedule_.split_loop; }
  std::string loop_start(int position) const { return is_split(position) ? "begin" : "0"; }
  std::string loop_end(const Nest& nest, int position) {
    return is_split(position) ? "end" : unit_.size(nest.loops[position].extent);
  }
  static bool has_tail(const Nest& nest) {
    return nest.vectorized >= 0 && nest.loops[nest.vectorized].extent % kWidestVector != 0;
  }

  /// `inside`, within the loops from `first` to the last that `levels` covers.
  std::string nested(const Nest& nest, const std::vector<Level>& levels, int first,
                     std::string inside) {
    for (int level = static_cast<int>(levels.size()) - 1; level >= first; --level) {
      inside = levels[level].start + inside + levels[level].end;
      if (level == first) break;
      const int position = level - 1;
      if (position < schedule_.flattened) {
        if (position == 0) inside = flat_loop(nest, inside);
        continue;
      }
      const bool is_vector = position == nest.vectorized;
      std::string left = fmt::format("const int64_t left = {} - i{};\n(void)left;\n",
                                     loop_end(nest, position), position);
      if (steps_back_) {
        left = fmt::format(
            "const int64_t left = {0} < {1} ? {0} : {1};\nif (i{2} > {0} - left) i{2} = {0} - "
            "left;\n",
            loop_end(nest, position), Support::lane_count(nest.lanes), position);
      }
      inside = fmt::format("for (int64_t i{0} = {1}; i{0} < {2}; i{0} += {3}) {{\n{4}{5}}}\n",
                           position, loop_start(position), loop_end(nest, position),
                           is_vector ? Support::lane_count(nest.lanes) : "1",
                           is_vector && has_tail(nest) ? left : "", inside);
    }
    return inside;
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
      return private_.contains(buffer) ? private_[buffer]
                                       : code_.pointer(buffer, written_.contains(buffer));
    };
    const Profile profile(plan_, stage);
    const bool is_long = profile.cost > kLongStage && nest.loops.size() == 1;
    const auto lowest_level = [&](BufferId buffer) {
      if (is_long) return static_cast<int>(nest.loops.size());
      return written_.contains(buffer) ? first : 0;
    };
    left_ = has_tail(nest) ? "left" : Support::lane_count(nest.lanes);
    ValueWriter values({unit_, nest, code, pointer, lowest_level, first, left_, names_,
                        profile.is_crowded, is_long, padded_buffers(stage, nest)});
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
    if (nest.loops.empty() && plan_.target == Target::cpu)
      batch_maths(unit_, stage, values, levels[0].start);
    is_light_ = profile.cost < kLightStage;
    std::vector<std::pair<const Statement*, Value>> stores;
    for (const Statement& statement : stage.statements) {
      const Value value = values.value(statement.value);

      if (plan_.buffers[statement.buffer].home == Home::none) continue;
      if (statement.kind == Kind::reduce) {
        write_reduction(statement, values.as_stored(value), nest, levels, values);
        continue;
      }
      // Stores wait for all loads, which may be of the same memory. A long block of scalars would
      // hold too many values that way, so it waits only where it must.
      if (!nest.loops.empty() || statement.kind != Kind::assign ||
          overwrites_any(statement, loaded)) {
        stores.emplace_back(&statement, values.as_stored(value));
      } else {
        const std::string text = write_store(statement, values.as_stored(value), nest, values);
        levels.back().start += text;
      }
    }
    const std::string last = write_stores(std::move(stores), nest, values);
    levels.back().end += last;
    return nested(nest, levels, first, "");
  }

  /// The scratch buffers that this stage writes, and that are one run of its vectorised loop.
  std::set<BufferId> padded_buffers(const Stage& stage, const Nest& nest) const {
    std::set<BufferId> padded;
    for (const Statement& statement :
         has_tail(nest) ? stage.statements : std::vector<Statement>()) {
      const Buffer& buffer = plan_.buffers[statement.buffer];
      const Loop& loop = nest.loops[nest.vectorized];
      const bool fits_line =
          nest.lanes == Lanes::of64 ? itemsize(buffer.dtype) == 8 : itemsize(buffer.dtype) == 4;
      if (!private_.contains(statement.buffer) || !fits_line || buffer.elements != loop.extent ||
          statement.offset.stride(loop.axis) != 1)
        continue;
      padded.insert(statement.buffer);
      if (losses_.contains(statement.buffer)) padded.insert(losses_.at(statement.buffer));
    }
    return padded;
  }

  bool overwrites_any(const Statement& statement, const std::set<BufferId>& loaded) const {
    return std::ranges::any_of(
        loaded, [&](BufferId source) { return plan_.share_memory(source, statement.buffer); });
  }

  /// Two that write the even and the odd elements of one stretch do so together.
  std::string write_stores(std::vector<std::pair<const Statement*, Value>> stores, const Nest& nest,
                           ValueWriter& values) {
    const auto alternates = [&](const Statement* statement) {
      return nest.vectorized >= 0 && statement != nullptr && statement->combine == nullptr &&
             statement->offset.lookups.empty() &&
             statement->offset.stride(nest.loops[nest.vectorized].axis) == 2;
    };
    std::string text;
    for (auto& [even, value] : stores) {
      if (!alternates(even)) continue;
      Offset next = even->offset;
      next.base = next.base + 1;
      for (auto& [odd, other] : stores) {
        if (!alternates(odd) || odd->buffer != even->buffer || odd->offset != next) continue;
        text += values.store_pair(even->buffer, values.address(even->offset, even->buffer), value,
                                  other);
        even = odd = nullptr;
        break;
      }
    }
    for (const auto& [statement, value] : stores) {
      if (statement != nullptr) text += write_store(*statement, value, nest, values);
    }
    return text;
  }

  std::string write_store(const Statement& statement, Value value, const Nest& nest,
                          ValueWriter& values) {
    const DType dtype = value.dtype;
    const bool is_vector = nest.vectorized >= 0;
    const Address at = values.address(statement.offset, statement.buffer);
    if (is_vector) value = values.as_vector(value);
    const auto stored = [&](const Address& place, const std::string& text) {
      if (statement.combine == nullptr) return values.store(statement.buffer, place, text);
      const ir::ScalarOp& op = stored_combiner(statement, plan_.buffers[statement.buffer].dtype);
      return values.store(statement.buffer, place,
                          values.spell(op, {values.load(statement.buffer, place, false), text},
                                       dtype, place.is_vector()));
    };
    if (at.stride == 1 && nest.loops.size() == 1 &&
        ir::contains(schedule_.streamed, statement.buffer)) {
      has_streamed_ = true;
      return values.call(
                 "stream", dtype, true,
                 {fmt::format("{} + ({})", code_.pointer(statement.buffer, true), at.position),
                  value.name, left_}) +
             ";\n";
    }
    if (!is_vector || at.stride != 0) return stored(at, value.name);
    // Lanes may hit one place, so they take turns.
    const std::string spread =
        at.lanes ? " + " + values.call("lane", int64, true, {at.lanes->name, "lane"}) : "";
    return fmt::format(
        "for (int lane = 0; lane < {} && lane < {}; ++lane) {{\n{}}}\n",
        Support::lane_count(nest.lanes), left_,
        stored({at.position + spread}, values.call("lane", dtype, true, {value.name, "lane"})));
  }

  /// The innermost reduced loops accumulate in a register, and any others in memory.
  void write_reduction(const Statement& statement, const Value& term, const Nest& nest,
                       std::vector<Level>& levels, ValueWriter& values) {
    const DType dtype = term.dtype;
    const DType declared = plan_.buffers[statement.buffer].dtype;
    const ir::ScalarOp& op = stored_combiner(statement, declared);
    const int count = static_cast<int>(nest.loops.size());
    const int level = register_level(statement, nest);
    const Size inner_terms = iterations(ir::part(nest.loops, level));
    bool is_vector = nest.vectorized >= 0;
    const std::string identity = c_literal(ir::identity_of(op, declared), dtype);
    const auto neutral = [&] {
      return is_vector ? values.call("splat", dtype, true, {identity}) : identity;
    };
    std::string total = is_vector ? values.as_vector(term).name : term.name;
    if (level < count) {
      if (nest.vectorized >= level && has_tail(nest))
        total = values.call("first", dtype, true, {total, neutral(), left_});
      const std::string sum = values.new_name();
      levels[level].start +=
          fmt::format("{} {} = {};\n", values.type(dtype, is_vector), sum, neutral());
      levels[count].end +=
          fmt::format("{} = {};\n", sum, values.spell(op, {sum, total}, dtype, is_vector));
      total = sum;
      const bool is_long =
          !inner_terms.is_static() || inner_terms.value() > 2 * kWidestVector * kTermsPerBlock;
      if (is_light_ && is_floating(dtype) && plan_.target == Target::cpu &&
          estimate(inner_terms) >= 8 * kWidestVector) {
        // Four sums take turns. Moving between registers costs no time, unlike unrolling the loop.
        const auto both = [&](const std::string& a, const std::string& b) {
          return "(" + values.spell(op, {a, b}, dtype, is_vector) + ")";
        };
        levels[level].start += fmt::format("{0} {1}a = {1}, {1}b = {1}, {1}c = {1}, {1}d;\n",
                                           values.type(dtype, is_vector), sum);
        levels[count].end +=
            fmt::format("{0}d = {0}, {0} = {0}a, {0}a = {0}b, {0}b = {0}c, {0}c = {0}d;\n", sum);
        levels[level].end +=
            fmt::format("{} = {};\n", sum, both(both(sum, sum + "a"), both(sum + "b", sum + "c")));
      }
      if (dtype == float32 && &op == &ir::kAdd && is_long)
        compensate(sum, levels[level], levels[count], values, is_vector);
      if (nest.vectorized >= level)
        total = values.call("reduce_" + std::string(op.name), dtype, true, {sum});
      is_vector = is_vector && nest.vectorized < level;
    }
    std::vector<std::string> at_start;
    Size outer_terms = 1;
    for (const int position : ir::axis_range(count)) {
      if (!is_reduced(statement, nest.loops[position])) continue;
      if (position < level)
        at_start.push_back(fmt::format("i{} == {}", position, loop_start(position)));
      if (position < level || is_split(position))
        outer_terms = outer_terms * nest.loops[position].extent;
    }
    if (!outer_terms.is_static() && plan_.buffers[statement.buffer].home != Home::kernel)
      code_.fills.push_back({statement, outer_terms});
    const Address at = values.address(statement.offset, statement.buffer);
    if (!at_start.empty()) {
      const std::string before = fmt::format("({} ? {} : {})", join(at_start, " && "), neutral(),
                                             values.load(statement.buffer, at, false));
      total = losses_.contains(statement.buffer)
                  ? add_with_loss(statement, at, before, total, join(at_start, " && "),
                                  levels[level], values)
                  : values.spell(op, {before, total}, dtype, is_vector);
    }
    levels[level].end += values.store(statement.buffer, at, total);
  }

  /// Kahan's method for a sum that accumulates in memory. Gives the new total.
  std::string add_with_loss(const Statement& statement, const Address& at,
                            const std::string& before, const std::string& term,
                            const std::string& is_first, Level& level, ValueWriter& values) {
    const BufferId losses = losses_.at(statement.buffer);
    const bool is_vector = at.is_vector();
    std::string total = values.new_name();
    const std::string block =
        fmt::format("({} ? {} : {}) + {}", is_first,
                    is_vector ? values.call("splat", float32, true, {"0"}) : "0.0f",
                    values.load(losses, at, false), term);
    level.end +=
        fmt::format("{} {} = {};\n", values.type(float32, is_vector), total, before) +
        values.store(losses, at,
                     values.call("add_to_total", float32, is_vector, {"&" + total, block}));
    return total;
  }

  /// Keeps a long float32 sum accurate: blocks of terms go into a total by Kahan's method.
  static void compensate(const std::string& sum, Level& outside, Level& inside, ValueWriter& values,
                         bool is_vector) {
    const std::string type = values.type(float32, is_vector);
    outside.start += fmt::format("{0} {1}_total = {1};\nint {1}_terms = 0;\n", type, sum);
    inside.end += fmt::format(
        "if (++{0}_terms == {1}) {{\n{0}_terms = 0;\n{0} = {2};\n}}\n", sum, kTermsPerBlock,
        values.call("add_to_total", float32, is_vector, {"&" + sum + "_total", sum}));
    outside.end += fmt::format("{0} = {0} + {0}_total;\n", sum);
  }

  Unit& unit_;
  Plan& plan_;
  const Kernel& kernel_;
  bool may_split_;
  Schedule schedule_;
  TaskCode code_;
  /// The levels outside the stages' own loops.
  std::vector<Level> shared_;
  std::set<BufferId> written_;
  /// The pointers that are not parameters.
  std::unordered_map<BufferId, std::string> private_;
  /// For a long sum, the buffer of what its additions lost.
  std::unordered_map<BufferId, BufferId> losses_;
  std::string left_;
  /// Whether the stage's last vector overlaps the one before, rather than being cut short.
  bool steps_back_ = false;
  bool is_light_ = false;
  bool has_streamed_ = false;
  int names_ = 0;
};

}  // namespace

std::string task_range(Unit& unit, const Split& split, const Size& extent) {
  return fmt::format(
      "const int64_t chunk = {0}, begin = task * chunk;\nconst int64_t end = begin + chunk < {1} ? "
      "begin + chunk : {1};\n",
      unit.size(split.chunk), unit.size(extent));
}

Size partial_stride(const Buffer& buffer) {
  const auto bytes = static_cast<std::int64_t>(itemsize(buffer.dtype));
  return padded_bytes(buffer.elements * bytes) / bytes;
}

TaskCode write_kernel(Unit& unit, const Kernel& kernel, bool may_split) {
  return KernelWriter(unit, kernel, may_split).write();
}

}  // namespace croton::codegen
