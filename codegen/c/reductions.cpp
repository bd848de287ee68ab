// Accumulates a stage's reductions, and keeps long sums accurate.

#include "c/stage.hpp"

namespace croton::codegen {

using namespace passes;

namespace {

/// A float32 sum is folded into a compensated total after this many terms per lane.
/// It is odd, so that each of several sums gets its turn.
constexpr std::int64_t kTermsPerBlock = 127;
/// A loop that costs less would wait for each addition to its sum.
constexpr std::int64_t kLightStage = 16;

/// The level at which a reduction's register starts: outside its innermost reduced loops.
int register_level(const Schedule& schedule, const Statement& statement, const Nest& nest) {
  int level = static_cast<int>(nest.loops.size());
  while (level > schedule.shared_loops && is_reduced(statement, nest.loops[level - 1])) --level;
  return level;
}

/// Four sums take turns. Moving between registers costs no time, unlike unrolling the loop.
void take_turns(const ir::ScalarOp& op, const std::string& sum, DType dtype, Level& outside,
                Level& inside, ValueWriter& values, bool is_vector) {
  const auto both = [&](const std::string& a, const std::string& b) {
    return "(" + values.spell(op, {a, b}, dtype, is_vector) + ")";
  };
  outside.start += fmt::format("{0} {1}a = {1}, {1}b = {1}, {1}c = {1}, {1}d;\n",
                               values.type(dtype, is_vector), sum);
  inside.end +=
      fmt::format("{0}d = {0}, {0} = {0}a, {0}a = {0}b, {0}b = {0}c, {0}c = {0}d;\n", sum);
  outside.end +=
      fmt::format("{} = {};\n", sum, both(both(sum, sum + "a"), both(sum + "b", sum + "c")));
}

/// Kahan's method for a sum that accumulates in memory. Gives the new total.
std::string add_with_loss(BufferId losses, const Address& at, const std::string& before,
                          const std::string& term, const std::string& is_first, Level& level,
                          ValueWriter& values) {
  const bool is_vector = at.is_vector();
  std::string total = values.new_name();
  const std::string block =
      fmt::format("({} ? {} : {}) + {}", is_first,
                  is_vector ? values.call("splat", float32, true, {"0"}) : "0.0f",
                  values.load(losses, at, false), term);
  level.end += fmt::format("{} {} = {};\n", values.type(float32, is_vector), total, before) +
               values.store(losses, at,
                            values.call("add_to_total", float32, is_vector, {"&" + total, block}));
  return total;
}

/// Keeps a long float32 sum accurate: blocks of terms go into a total by Kahan's method.
void compensate(const std::string& sum, Level& outside, Level& inside, ValueWriter& values,
                bool is_vector) {
  const std::string type = values.type(float32, is_vector);
  outside.start += fmt::format("{0} {1}_total = {1};\nint {1}_terms = 0;\n", type, sum);
  inside.end += fmt::format(
      "if (++{0}_terms == {1}) {{\n{0}_terms = 0;\n{0} = {2};\n}}\n", sum, kTermsPerBlock,
      values.call("add_to_total", float32, is_vector, {"&" + sum + "_total", sum}));
  outside.end += fmt::format("{0} = {0} + {0}_total;\n", sum);
}

/// Combines the terms of the loops from `level` in, in a register, and gives their total.
std::string accumulate(StageCode& stage, const ir::ScalarOp& op, DType dtype, std::string term,
                       const std::string& neutral, int level) {
  const Nest& nest = stage.nest;
  ValueWriter& values = stage.values;
  Level& outside = stage.levels[level];
  Level& inside = stage.levels.back();
  const bool is_vector = nest.vectorized >= 0;
  if (nest.vectorized >= level && has_tail(nest))
    term = values.call("first", dtype, true, {term, neutral, stage.left});
  const std::string sum = values.new_name();
  outside.start += fmt::format("{} {} = {};\n", values.type(dtype, is_vector), sum, neutral);
  inside.end += fmt::format("{} = {};\n", sum, values.spell(op, {sum, term}, dtype, is_vector));
  const Size terms = iterations(ir::part(nest.loops, level));
  // Before AVX-512, the larger of two int64 takes a comparison and a blend.
  const bool is_slow = is_floating(dtype) || (itemsize(dtype) == 8 && &op != &ir::kAdd);
  if (stage.cost < kLightStage && is_slow && stage.schedule.rotates_sums &&
      estimate(terms) >= 8 * kWidestVector) {
    take_turns(op, sum, dtype, outside, inside, values, is_vector);
  }
  const bool is_long = !terms.is_static() || terms.value() > 2 * kWidestVector * kTermsPerBlock;
  if (dtype == float32 && &op == &ir::kAdd && is_long)
    compensate(sum, outside, inside, values, is_vector);
  return nest.vectorized >= level
             ? values.call("reduce_" + std::string(op.name), dtype, true, {sum})
             : sum;
}

}  // namespace

bool is_long_in_memory(const Plan& plan, const Schedule& schedule, const Statement& statement,
                       const Nest& nest) {
  const Buffer& buffer = plan.buffers[statement.buffer];
  if (buffer.dtype != float32 || statement.combine != &ir::kAdd ||
      buffer.home == Buffer::Home::kernel)
    return false;
  Size terms = 1;
  for (const int position : ir::axis_range(register_level(schedule, statement, nest))) {
    if (is_reduced(statement, nest.loops[position]))
      terms = terms * (position == schedule.split_loop ? schedule.split.chunk
                                                       : nest.loops[position].extent);
  }
  return !terms.is_static() || terms.value() > 2 * kTermsPerBlock;
}

void write_reduction(StageCode& stage, const Statement& statement) {
  const Nest& nest = stage.nest;
  ValueWriter& values = stage.values;
  std::vector<Level>& levels = stage.levels;
  const DType declared = stage.unit.plan.buffers[statement.buffer].dtype;
  const DType dtype = declared == bool_ ? uint8 : declared;
  const ir::ScalarOp& op = stored_combiner(statement, declared);
  const int count = static_cast<int>(nest.loops.size());
  int level = register_level(stage.schedule, statement, nest);
  const std::string identity = c_literal(ir::identity_of(op, declared), dtype);
  const auto neutral = [&](bool is_vector) {
    return is_vector ? values.call("splat", dtype, true, {identity}) : identity;
  };
  std::string total;
  if (const auto search = search_of(stage.unit.plan, statement, nest); search && level < count) {
    if (search->kind == Search::Kind::first) level = count - 1;
    total = fmt::format("({}){}", values.type(dtype, false), write_search(stage, *search, level));
  } else {
    const Value term = values.as_stored(values.value(statement.value));
    total = nest.vectorized >= 0 ? values.as_vector(term).name : term.name;
    if (level < count)
      total = accumulate(stage, op, dtype, total, neutral(nest.vectorized >= 0), level);
  }
  const bool is_vector = nest.vectorized >= 0 && nest.vectorized < level;
  std::vector<std::string> at_start;
  Size outer_terms = 1;
  for (const int position : ir::axis_range(count)) {
    if (!is_reduced(statement, nest.loops[position])) continue;
    if (position < level)
      at_start.push_back(fmt::format("i{} == {}", position, loop_start(stage.schedule, position)));
    if (position < level || position == stage.schedule.split_loop)
      outer_terms = outer_terms * nest.loops[position].extent;
  }
  if (!outer_terms.is_static() &&
      stage.unit.plan.buffers[statement.buffer].home != Buffer::Home::kernel)
    stage.task.fills.push_back({statement, outer_terms});
  const Address at = values.address(statement.offset, statement.buffer);
  if (!at_start.empty()) {
    const std::string before =
        fmt::format("({} ? {} : {})", join(at_start, " && "), neutral(is_vector),
                    values.load(statement.buffer, at, false));
    total = stage.scratch.losses.contains(statement.buffer)
                ? add_with_loss(stage.scratch.losses.at(statement.buffer), at, before, total,
                                join(at_start, " && "), levels[level], values)
                : values.spell(op, {before, total}, dtype, is_vector);
  }
  levels[level].end += values.store(statement.buffer, at, total);
}

}  // namespace croton::codegen
