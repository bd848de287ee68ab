// Reductions of a condition, which stop as soon as their result is known.

#include "c/searches.hpp"

#include "c/stage.hpp"

namespace croton::codegen {

using namespace passes;

namespace {

using Kind = Search::Kind;

/// Over fewer terms, a mispredicted branch costs more than stopping saves.
constexpr std::int64_t kShortestStopped = 64;
/// What a lane of int8 can count.
constexpr int kTurnsPerTally = 127 / kVectorsPerTurn;
constexpr const char* kNotFound = "9223372036854775807";

/// The value of an int64 expression that only sizes decide.
std::optional<Size> as_size(const Expr& expr) {
  if (expr.kind == Expr::Kind::constant) return Size(expr.value.integer);
  if (expr.kind == Expr::Kind::index && expr.offset == Offset{expr.offset.base})
    return expr.offset.base;
  return std::nullopt;
}

bool counts_innermost(const Expr& expr, const Nest& nest) {
  return expr.kind == Expr::Kind::index && expr.offset.base == 0 && expr.offset.lookups.empty() &&
         std::ranges::all_of(nest.loops, [&](const Loop& loop) {
           return expr.offset.stride(loop.axis) == (&loop == &nest.loops.back() ? 1 : 0);
         });
}

std::optional<Search> as_first_match(const Plan& plan, const Expr& choice, const Nest& nest) {
  const Size& extent = nest.loops.back().extent;
  const std::optional<Size> fallback = as_size(plan.exprs[choice.operands[2]]);
  if (!fallback || !counts_innermost(plan.exprs[choice.operands[1]], nest) ||
      estimate(extent) < kShortestStopped || !ir::provably_nonnegative(*fallback - (extent - 1)))
    return std::nullopt;
  return Search{Kind::first, choice.operands[0], *fallback};
}

class SearchWriter {
 public:
  SearchWriter(StageCode& stage, const Search& search, int level)
      : stage_(stage),
        values_(stage.values),
        level_(level),
        is_vector_(stage.nest.vectorized >= 0),
        result_(values_.new_name()) {
    const Value condition = values_.value(search.condition);
    const Value mask = is_vector_ ? values_.as_vector(condition) : condition;
    dtype_ = is_vector_ ? mask.dtype : int32;
    hits_ = mask.name;
    if (search.kind == Kind::all) hits_ = fmt::format("({})({} == 0)", type(), hits_);
    if (has_tail(stage.nest)) hits_ = call("first", {hits_, zero(), stage.left});
  }

  std::string any() {
    before() += fmt::format("{} {} = {};\n", type(), result_, zero());
    inside() += fmt::format("{} |= {};\n", result_, hits_);
    std::string found = call("any", {result_});
    stage_.settled.push_back({found, level_});
    return found;
  }

  /// Each lane keeps a tally of its own width, which is emptied before it can overflow.
  std::string count() {
    const std::string tally = result_ + "_tally";
    const std::string total = call("total_of_tally", {tally});
    before() += fmt::format("int64_t {0} = 0;\nint {0}_turns = 0;\n{1} {2} = {3};\n", result_,
                            type(), tally, zero());
    inside() += fmt::format("{} += {} & 1;\n", tally, hits_);
    stage_.levels.back().after_turn += fmt::format(
        "if (!CT_LIKELY(++{0}_turns < {1})) {{\n{0} += {2};\n{0}_turns = 0;\n{3} = {4};\n}}\n",
        result_, kTurnsPerTally, total, tally, zero());
    return fmt::format("({} + {})", result_, total);
  }

  std::string first(const Size& fallback) {
    const std::string hits = result_ + "_hits";
    before() += fmt::format("int64_t {} = {};\n", result_, kNotFound);
    inside() += fmt::format(
        "const {0} {1} = {2};\nif (!CT_LIKELY(!{3}) && {4} == {5}) {4} = i{6} + {7};\n", type(),
        hits, hits_, call("any", {hits}), result_, kNotFound, level_, call("first_lane", {hits}));
    stage_.settled.push_back({fmt::format("{} != {}", result_, kNotFound), level_});
    return fmt::format("({0} == {1} && {2} > 0 ? {3} : {0})", result_, kNotFound,
                       stage_.unit.size(stage_.nest.loops.back().extent),
                       stage_.unit.size(fallback));
  }

 private:
  std::string call(std::string_view function, const std::vector<std::string>& arguments) {
    return values_.call(function, dtype_, is_vector_, arguments);
  }
  std::string type() { return values_.type(dtype_, is_vector_); }
  std::string zero() { return call("splat", {"0"}); }
  std::string& before() { return stage_.levels[level_].start; }
  std::string& inside() { return stage_.levels.back().end; }

  StageCode& stage_;
  ValueWriter& values_;
  int level_;
  bool is_vector_;
  std::string result_;
  DType dtype_ = int32;
  /// The mask of what is sought, without the lanes beyond the loop's end.
  std::string hits_;
};

/// Lets a task that has settled the results stop those after it. Gives the test for that.
std::string tell_later_tasks(StageCode& stage, const std::string& settled) {
  const std::string flag =
      fmt::format("(int32_t *)(void *)(scratch + {})", stage.unit.size(stage.task.shared_bytes));
  stage.task.shared_bytes = stage.task.shared_bytes + padded_bytes(sizeof(std::int32_t));
  stage.task.before += fmt::format("*{} = {};\n", flag, INT32_MAX);
  stage.levels[0].end += fmt::format("if ({}) {};\n", settled,
                                     stage.values.call("settle", int32, false, {flag, "task"}));
  return stage.values.call("is_needless", int32, false, {flag, "task"});
}

}  // namespace

std::optional<Search> search_of(const Plan& plan, const Statement& statement, const Nest& nest) {
  const int last = static_cast<int>(nest.loops.size()) - 1;
  if (last < 0 || !is_reduced(statement, nest.loops[last]) ||
      (nest.vectorized >= 0 && nest.vectorized != last))
    return std::nullopt;
  const Expr& term = plan.exprs[statement.value];
  if (term.dtype == bool_) {
    const bool is_any = &stored_combiner(statement, bool_) == &ir::kMaximum;
    return Search{is_any ? Kind::any : Kind::all, statement.value};
  }
  if (nest.vectorized < 0) return std::nullopt;
  if (statement.combine == &ir::kAdd && term.op == &ir::kCast && is_integer(term.dtype) &&
      plan.exprs[term.operands[0]].dtype == bool_)
    return Search{Kind::count, term.operands[0]};
  if (statement.combine == &ir::kMinimum && term.op == &ir::kWhere && term.dtype == int64)
    return as_first_match(plan, term, nest);
  return std::nullopt;
}

std::string write_search(StageCode& stage, const Search& search, int level) {
  SearchWriter writer(stage, search, level);
  if (search.kind == Kind::count) return writer.count();
  if (search.kind == Kind::first) return writer.first(search.fallback);
  return (search.kind == Kind::all ? "!" : "") + writer.any();
}

void stop_early(StageCode& stage) {
  const Nest& nest = stage.nest;
  std::vector<std::string> conditions;
  int level = 0;
  for (const StageCode::Settled& each : stage.settled) {
    conditions.push_back(each.condition);
    level = std::max(level, each.level);
  }
  if (estimate(iterations(ir::part(nest.loops, level))) < kShortestStopped) return;
  std::string is_done = join(conditions, " && ");
  if (level == 0 && stage.schedule.split_loop >= 0)
    is_done = fmt::format("({}) || {}", is_done, tell_later_tasks(stage, is_done));
  for (const int position : ir::axis_range(level, static_cast<int>(nest.loops.size())))
    stage.levels[position + 1].after_turn += fmt::format("if ({}) break;\n", is_done);
}

}  // namespace croton::codegen
