// A fused kernel as CUDA.

#include "cpu/kernel.hpp"
#include "gpu/launch.hpp"
#include "gpu/schedule.hpp"

namespace croton::codegen {

using namespace passes;

namespace {

using Home = Buffer::Home;
using Kind = Statement::Kind;

/// Of the 48 KiB that a block may declare. The teams' reductions need 2 KiB.
constexpr std::int64_t kSharedBytes = 32 << 10;
constexpr std::int64_t kLongestPlainSum = 512;

/// How a scatter copes with indices that repeat.
enum class Repeats : std::uint8_t {
  none,
  in_order,
  atomic,
  // So that the last `set` wins: each place notes the last index to hit it, which alone writes.
  reset,
  claim,
  apply,
};

/// The code of one stage, by how often it runs.
struct StageCode {
  std::string before;
  std::string per_row;
  std::string per_item;
  std::string pack_loads;
  std::string per_element;
  std::string stores;
  std::string pack_stores;
  std::string after;
};

void add_teams(Launches& launches, const Kernel& kernel, bool may_split, Repeats repeats,
               BufferId winners = -1);

class TeamWriter {
 public:
  TeamWriter(Launches& launches, const Kernel& kernel, bool may_split, Repeats repeats,
             BufferId winners)
      : launches_(launches),
        unit_(launches.unit),
        plan_(unit_.plan),
        kernel_(kernel),
        repeats_(repeats),
        winners_(winners),
        teams_(form_teams(plan_, kernel, repeats == Repeats::in_order, may_split)) {}

  void write() {
    place_rows();
    std::string rows = "const int64_t row = base + slot;\n";
    rows += "const int active = has_work && row < " + unit_.size(teams_.rows) + ";\n";
    rows += indices("row", ir::part(teams_.nests[0].loops, 0, teams_.outer_loops), 0, 1);
    for (stage_ = 0; stage_ < kernel_.stages.size(); ++stage_) rows += write_stage();
    const Size count = teams_.slots * teams_.chunks;
    const int per_block = teams_.per_block();
    launch_.blocks = ceil_divide(count, per_block);
    // Every thread takes as many turns, whether it has a row or not, since they meet at barriers.
    launch_.body = fmt::format(
        "const int member = threadIdx.x / {stride} % {members}, local = threadIdx.x / {spacing} % "
        "{per_block};\n"
        "int64_t chunk = (int64_t)blockIdx.x * {per_block} + local;\n"
        "const int64_t team = chunk, slot = {take}(&chunk, {slots});\n"
        "const int has_work = team < {count};\n(void)member;\n{start}"
        "for (int64_t base = 0; base < {rows}; base += {slots}) {{\n{body}}}\n{end}",
        fmt::arg("stride", teams_.stride()), fmt::arg("members", teams_.members),
        fmt::arg("spacing", teams_.is_across ? 1 : teams_.members),
        fmt::arg("per_block", per_block), fmt::arg("take", take()),
        fmt::arg("slots", unit_.size(teams_.slots)), fmt::arg("count", unit_.size(count)),
        fmt::arg("start", start_), fmt::arg("rows", unit_.size(teams_.rows)),
        fmt::arg("body", rows), fmt::arg("end", end_));
    launches_.list.push_back(std::move(launch_));
    for (const Kernel& total : totals_) add_teams(launches_, total, false, Repeats::none);
  }

 private:
  std::string take() { return unit_.support.function("take", int64, Lanes::one); }
  const Nest& nest() const { return teams_.nests[stage_]; }
  int pack() const { return teams_.packs[stage_]; }

  /// What stays within a row lies in shared memory, as far as that goes.
  void place_rows() {
    std::int64_t room = kSharedBytes;
    for (const Stage& stage : kernel_.stages) {
      for (const Statement& statement : stage.statements) {
        written_.insert(statement.buffer);
        const Buffer buffer = plan_.buffers[statement.buffer];
        if (buffer.home != Home::kernel) continue;
        const std::string type = unit_.element_type(statement.buffer);
        const std::string name = rows_[statement.buffer] = fmt::format("r{}", names_++);
        const Size all = buffer.elements * teams_.per_block();
        const Size bytes = padded_bytes(all * itemsize(buffer.dtype));
        std::string place = name + "_all + local";
        if (all.is_static() && bytes.value() <= room) {
          room -= bytes.value();
          start_ +=
              fmt::format("__shared__ __align__(16) {} {}_all[{}];\n", type, name, all.value());
        } else {
          const BufferId rows =
              launches_.scratch(buffer.dtype, buffer.elements * teams_.most_teams);
          place = launch_.pointer(rows, true) + " + team";
        }
        start_ +=
            fmt::format("{} *{} = {} * {};\n", type, name, place, unit_.size(buffer.elements));
      }
    }
  }

  std::string pointer(BufferId buffer) {
    return rows_.contains(buffer) ? rows_[buffer]
                                  : launch_.pointer(buffer, written_.contains(buffer));
  }

  /// Declares the counters of `loops` from their joint index. The last counts packs of `width`.
  std::string indices(const std::string& joint, const std::vector<Loop>& loops, int first,
                      int width) {
    if (loops.empty()) return "";
    std::string text = fmt::format("int64_t {0}_rest = {0};\n", joint);
    for (int k = static_cast<int>(loops.size()) - 1, scale = width; k >= 0; --k, scale = 1) {
      const std::string value = k == 0
                                    ? joint + "_rest"
                                    : fmt::format("{}(&{}_rest, {})", take(), joint,
                                                  unit_.size(ceil_divide(loops[k].extent, scale)));
      text += scale > 1 ? fmt::format("const int64_t first = {} * {};\n", value, scale)
                        : fmt::format("const int64_t i{0} = {1};\n(void)i{0};\n", first + k, value);
    }
    return text;
  }

  std::string write_stage() {
    const Stage& stage = kernel_.stages[stage_];
    const int count = static_cast<int>(nest().loops.size());
    code_ = {};
    packs_.clear();
    std::vector<std::string*> levels(count + 1, &code_.per_item);
    std::fill_n(levels.begin(), teams_.outer_loops + 1, &code_.per_row);
    if (count > teams_.outer_loops) levels.back() = &code_.per_element;
    ValueWriter values({.unit = unit_,
                        .nest = nest(),
                        .code = levels,
                        .pointer = [&](BufferId buffer) { return pointer(buffer); },
                        .lowest_level = [](BufferId) { return 0; },
                        .shared_loops = teams_.outer_loops,
                        .names = names_,
                        .outlines = Profile(plan_, stage).is_crowded,
                        .preloaded =
                            [&](const Expr& load) {
                              return element(pointer(load.buffer), load.buffer, load.offset, true,
                                             false);
                            }});
    values_ = &values;
    for (const Statement& statement : stage.statements) write_statement(statement);
    std::string text = "{\n" + code_.before + write_loops() + code_.after + "}\n";
    if (kernel_.stages.size() > 1)
      text += teams_.members > kWarpThreads ? "__syncthreads();\n" : "__syncwarp();\n";
    return text;
  }

  std::string write_loops() {
    const std::vector<Loop> inner = ir::part(nest().loops, teams_.outer_loops);
    if (inner.empty())
      return "if (active && member == 0) {\n" + code_.per_row + code_.stores + "}\n";
    std::string work = code_.per_element + code_.stores;
    if (pack() > 1) {
      const Size& extent = inner.back().extent;
      work = fmt::format(
          "const int64_t i{0} = first, left = {1};\n(void)i{0};\n{2}#pragma unroll\n"
          "for (int lane = 0; lane < {3}; ++lane) {{\nif (lane >= left) continue;\n"
          "const int64_t i{0} = first + lane;\n(void)i{0};\n{4}}}\n{5}",
          nest().loops.size() - 1,
          extent % pack() == 0 ? std::to_string(pack()) : unit_.size(extent) + " - first",
          code_.pack_loads, pack(), work, code_.pack_stores);
    }
    return fmt::format(
        "if (active) {{\n{}for (int64_t item = chunk * {} + member; item < {}; item += {}) "
        "{{\n{}{}{}}}\n}}\n",
        code_.per_row, teams_.members, unit_.size(teams_.items(stage_)),
        unit_.size(teams_.chunks * teams_.members),
        indices("item", inner, teams_.outer_loops, pack()), code_.per_item, work);
  }

  /// The element at `start`, as something to read or assign: a lane of a pack where there is one.
  std::string element(const std::string& start, BufferId buffer, const Offset& offset, bool reads,
                      bool writes) {
    const std::string position = values_->address(offset, buffer).position;
    if (pack() == 1 || offset.stride(nest().loops.back().axis) != 1 || !offset.lookups.empty())
      return fmt::format("{}[{}]", start, position);
    const std::string place = fmt::format("{} + ({})", start, position);
    const auto [entry, is_new] = packs_.try_emplace(place, values_->new_name());
    const std::string& name = entry->second;
    const DType dtype = plan_.buffers[buffer].dtype;
    const auto named = [&](const char* verb) {
      return unit_.support.function(fmt::format("{}pack{}", verb, pack()), dtype, Lanes::one);
    };
    if (is_new) {
      code_.pack_loads +=
          fmt::format("{} {} = {};\n", named(""), name,
                      reads ? fmt::format("{}({}, left)", named("load_"), place) : "{}");
    }
    if (writes)
      code_.pack_stores += fmt::format("{}({}, {}, left);\n", named("store_"), place, name);
    return name + ".at[lane]";
  }

  void write_statement(const Statement& statement) {
    if (repeats_ == Repeats::reset || repeats_ == Repeats::claim) return write_claim(statement);
    const Value value = values_->value(statement.value);
    if (statement.kind == Kind::assign) values_->forward(statement);
    const Buffer buffer = plan_.buffers[statement.buffer];
    if (buffer.home == Home::none) return;
    const Value term = values_->as_stored(value);
    if (statement.kind == Kind::reduce) return write_reduction(statement, term);
    const bool combines = statement.combine != nullptr;
    const std::string place =
        element(pointer(statement.buffer), statement.buffer, statement.offset, combines, true);
    if (repeats_ == Repeats::atomic) {
      code_.stores += values_->call(fmt::format("atomic_{}", statement.combine->name), term.dtype,
                                    false, {"&" + place, term.name}) +
                      ";\n";
      return;
    }
    if (repeats_ == Repeats::apply)
      code_.stores += fmt::format("if ({} == item) ", winner(statement));
    code_.stores +=
        fmt::format("{} = {};\n", place, combines ? combined(statement, place, term) : term.name);
  }

  std::string winner(const Statement& statement) {
    return element(launch_.pointer(winners_, true), winners_, statement.offset, true, true);
  }

  void write_claim(const Statement& statement) {
    const std::string place = winner(statement);
    code_.stores +=
        repeats_ == Repeats::reset
            ? place + " = 0;\n"
            : values_->call("atomic_maximum", int64, false, {"&" + place, "item"}) + ";\n";
  }

  std::string combined(const Statement& statement, const std::string& before, const Value& term) {
    return values_->spell(stored_combiner(statement, plan_.buffers[statement.buffer].dtype),
                          {before, term.name}, term.dtype, false);
  }

  /// Where one of `count` partial results begins. A later kernel reduces them.
  std::string partial(const Statement& statement, const char* which, const Size& count,
                      const Size& most_elements) {
    const Buffer target = plan_.buffers[statement.buffer];
    const BufferId partials = launches_.scratch(target.dtype, most_elements);
    totals_.push_back(total_of_partials(plan_, statement, partials, count, target.elements));
    return fmt::format("({} + {} * {})", launch_.pointer(partials, true), which,
                       unit_.size(target.elements));
  }

  /// Fusion sees to it that a statement reduces all or none of the outer loops, and of the inner.
  void write_reduction(const Statement& statement, const Value& term) {
    const Buffer target = plan_.buffers[statement.buffer];
    const ir::ScalarOp& op = stored_combiner(statement, target.dtype);
    const std::string identity = c_literal(ir::identity_of(op, target.dtype), term.dtype);
    const bool over_rows = teams_.outer_loops > 0 && is_reduced(statement, nest().loops[0]);
    if (!is_reduced(statement, nest().loops.back())) {
      const std::string place =
          element(partial(statement, "slot", teams_.slots, teams_.slots * target.elements),
                  statement.buffer, statement.offset, true, true);
      const std::string before = fmt::format("(base == 0 ? {} : {})", identity, place);
      code_.stores += fmt::format("{} = {};\n", place, combined(statement, before, term));
      return;
    }
    const std::string sum = values_->new_name();
    std::string& start = over_rows ? start_ : code_.before;
    std::string& end = over_rows ? end_ : code_.after;
    start += fmt::format("{} {} = {};\n", values_->type(term.dtype, false), sum, identity);
    std::string next = combined(statement, sum, term);
    const Size terms = teams_.items(stage_) * pack() / (teams_.chunks * teams_.members) *
                       (over_rows ? teams_.rows / teams_.slots : 1);
    if (term.dtype == float32 && &op == &ir::kAdd &&
        (!terms.is_static() || terms.value() > kLongestPlainSum)) {
      start += fmt::format("float {}_total = 0;\n", sum);
      next = values_->call("add_to_total", float32, false, {"&" + sum + "_total", next});
      end += fmt::format("{0} += {0}_total;\n", sum);
    }
    code_.stores += fmt::format("{} = {};\n", sum, next);
    end += fmt::format(
        "{} = {};\n", sum,
        values_->call(fmt::format("team_{}", op.name), term.dtype, false,
                      {sum, std::to_string(teams_.members), std::to_string(teams_.stride())}));
    std::string place;
    if (over_rows) {
      place = partial(statement, "team", teams_.slots * teams_.chunks, teams_.most_teams);
    } else {
      // There may be more rows than slots.
      const Size all = teams_.chunks * target.elements;
      const Size most = all.is_static() ? all : kBusyThreads / teams_.members + target.elements;
      place = teams_.chunks == 1 ? pointer(statement.buffer)
                                 : partial(statement, "chunk", teams_.chunks, most);
    }
    end += fmt::format("if ({} && member == 0) {}[{}] = {};\n", over_rows ? "has_work" : "active",
                       place, values_->address(statement.offset, statement.buffer).position, sum);
  }

  Launches& launches_;
  Unit& unit_;
  Plan& plan_;
  const Kernel& kernel_;
  Repeats repeats_;
  BufferId winners_;
  Teams teams_;
  Launch launch_;
  /// The code before and after all rows.
  std::string start_;
  std::string end_;
  std::set<BufferId> written_;
  /// The pointers to what stays within a row.
  std::unordered_map<BufferId, std::string> rows_;
  std::vector<Kernel> totals_;
  int names_ = 0;

  // For the stage being written.
  std::size_t stage_ = 0;
  StageCode code_;
  ValueWriter* values_ = nullptr;
  /// By the address of their first element.
  std::unordered_map<std::string, std::string> packs_;
};

void add_teams(Launches& launches, const Kernel& kernel, bool may_split, Repeats repeats,
               BufferId winners) {
  TeamWriter(launches, kernel, may_split, repeats, winners).write();
}

}  // namespace

BufferId Launches::scratch(DType dtype, const Size& elements) {
  Plan& plan = unit.plan;
  plan.buffers.push_back(
      {.dtype = dtype, .elements = elements, .offset = plan.workspace_bytes + scratch_bytes});
  scratch_bytes = scratch_bytes + padded_bytes(elements * itemsize(dtype));
  return static_cast<BufferId>(plan.buffers.size()) - 1;
}

void add_kernel(Launches& launches, const Kernel& kernel) {
  const Stage& stage = kernel.stages[0];
  if (stage.domain.empty()) {
    TaskCode code = write_kernel(launches.unit, kernel, false);
    launches.list.push_back({code, std::move(code.body), 1, 1});
    return;
  }
  // A scatter is alone in its kernel.
  const Statement& first = stage.statements[0];
  if (first.kind != Kind::scatter || first.distinct_axes.size() == stage.domain.size())
    return add_teams(launches, kernel, true, Repeats::none);
  const Buffer target = launches.unit.plan.buffers[first.buffer];
  if (first.combine == nullptr) {
    const BufferId winners = launches.scratch(int64, target.elements);
    for (const Repeats pass : {Repeats::reset, Repeats::claim, Repeats::apply})
      add_teams(launches, kernel, true, pass, winners);
    return;
  }
  const bool order_shows =
      (first.combine == &ir::kAdd || first.combine == &ir::kMultiply) && is_floating(target.dtype);
  const bool is_atomic = itemsize(target.dtype) >= 4 && !(order_shows && launches.deterministic);
  add_teams(launches, kernel, true, is_atomic ? Repeats::atomic : Repeats::in_order);
}

}  // namespace croton::codegen
