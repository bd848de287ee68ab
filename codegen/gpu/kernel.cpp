// A fused kernel as CUDA.

#include <numeric>

#include "c/kernel.hpp"
#include "gpu/launch.hpp"
#include "gpu/schedule.hpp"
#include "plan/indexing.hpp"

namespace croton::codegen {

using namespace passes;

namespace {

using Home = Buffer::Home;
using Kind = Statement::Kind;

/// Of the 48 KiB that a block may declare. The teams' reductions need 8 KiB.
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
  /// A thread loads these for several items before it computes the first. The compiler could not
  /// do that where a result overwrites an operand.
  std::string batched_packs;
  std::string batched_loads;
  std::string pack_loads;
  /// Whether a pack holds the one column that the stage picks, if it picks one.
  std::string holds_pick;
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
        teams_(form_teams(plan_, kernel, repeats == Repeats::in_order, may_split,
                          launches.most_blocks)) {}

  void write() {
    place_rows();
    std::string rows = fmt::format("const {} row = base + slot;\n", index_type());
    rows += "const int active = has_work && row < " + unit_.size(teams_.rows) + ";\n";
    rows += indices("row", 0, teams_.outer_loops);
    for (const Held& held : teams_.held) rows += declare(held);
    for (stage_ = 0; stage_ < kernel_.stages.size(); ++stage_) rows += write_stage();
    const Size count = teams_.slots * teams_.chunks;
    const int per_block = teams_.per_block();
    launch_.blocks = ceil_divide(count, per_block);
    launch_.threads = teams_.threads();
    if (teams_.unrolls && launch_.threads == kBlockThreads) launch_.resident_blocks = 2;
    // Every thread takes as many turns, whether it has a row or not, since they meet at barriers.
    launch_.body = fmt::format(
        "const int member = threadIdx.x / {stride} % {members}, local = threadIdx.x / {spacing} % "
        "{per_block};\n"
        "const {index} team = ({index})block * {per_block} + local;\n"
        "{rest} chunk = team;\nconst {index} slot = {take}(&chunk, {slots});\n"
        "const int has_work = {has_work};\n(void)member;\n{start}"
        "for ({index} base = 0; base < {rows}; base += {slots}) {{\n{body}}}\n{end}",
        fmt::arg("stride", teams_.stride()), fmt::arg("members", teams_.members),
        fmt::arg("spacing", teams_.is_across ? 1 : teams_.members),
        fmt::arg("per_block", per_block), fmt::arg("take", take()), fmt::arg("index", index_type()),
        fmt::arg("rest", rest_type()), fmt::arg("slots", unit_.size(teams_.slots)),
        fmt::arg("has_work", count % per_block == 0 ? "1" : "team < " + unit_.size(count)),
        fmt::arg("start", start_), fmt::arg("rows", unit_.size(teams_.rows)),
        fmt::arg("body", rows), fmt::arg("end", end_));
    launches_.list.push_back(std::move(launch_));
    const std::size_t first = launches_.list.size();
    for (const Kernel& total : totals_) add_teams(launches_, total, false, Repeats::none);
    const auto is_usual = [](const Launch& total) { return total.threads == kBlockThreads; };
    if (std::ranges::all_of(std::span(launches_.list).subspan(first), is_usual))
      launches_.join_from(first);
  }

 private:
  std::string take() {
    return unit_.support.function(teams_.is_narrow ? "take32" : "take", int64, Lanes::one);
  }
  const char* index_type() const { return teams_.is_narrow ? "int" : "int64_t"; }
  /// Unsigned division is the faster.
  const char* rest_type() const { return teams_.is_narrow ? "unsigned" : "int64_t"; }
  const Nest& nest() const { return teams_.nests[stage_]; }
  int pack() const { return teams_.packs[stage_]; }
  const Loop& packed() const { return nest().loops[teams_.packed_loop(stage_)]; }

  /// What `load_pack` gives, or the plain type for packs of one.
  std::string pack_type(BufferId buffer, int width) {
    return width == 1 ? unit_.element_type(buffer) : pack_function("", buffer, width);
  }
  std::string pack_function(const char* verb, BufferId buffer, int width) {
    return unit_.support.function(fmt::format("{}pack{}", verb, width), plan_.buffers[buffer].dtype,
                                  Lanes::one);
  }
  std::string lane_of(const std::string& name) const {
    return pack() == 1 ? name : name + ".at[lane]";
  }

  std::string held_name(const Held& held) const {
    return fmt::format("held{}", &held - teams_.held.data());
  }
  bool is_row_value(const Held& held) const {
    return !teams_.has_inner_loops(held.stage) ||
           held.offset.stride(teams_.nests[held.stage].loops.back().axis) == 0;
  }
  std::string declare(const Held& held) {
    if (is_row_value(held))
      return fmt::format("{} {} = 0;\n", unit_.element_type(held.buffer), held_name(held));
    return fmt::format("{} {}[{}];\n", pack_type(held.buffer, teams_.packs[held.stage]),
                       held_name(held), teams_.turns(held.stage));
  }
  const Held* find_held(BufferId buffer, const Offset& offset) const {
    const int entry = teams_.find_held(stage_, buffer, offset);
    return entry < 0 ? nullptr : &teams_.held[entry];
  }

  /// What stays within a row lies in shared memory, as far as that goes.
  void place_rows() {
    std::int64_t room = kSharedBytes;
    for (const Stage& stage : kernel_.stages) {
      for (const Statement& statement : stage.statements) {
        written_.insert(statement.buffer);
        const Buffer buffer = plan_.buffers[statement.buffer];
        if (buffer.home != Home::kernel || teams_.unstored.contains(statement.buffer)) continue;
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
          place = launch_.pointer(rows, true) + " + (int64_t)team";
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

  /// Declares the counters of loops [begin, end) from their joint index. The packed one's is
  /// `first`, since the lanes count on from it.
  std::string indices(const std::string& joint, int begin, int end) {
    if (begin == end) return "";
    std::string text = fmt::format("{0} {1}_rest = {1};\n", rest_type(), joint);
    const auto digit = [&](const Size& count) {
      return fmt::format("{}(&{}_rest, {})", take(), joint, unit_.size(count));
    };
    std::map<int, std::int64_t> tile;
    if (const int crossing = teams_.crossing_loop; crossing >= 0) {
      const Size& extent = nest().loops[crossing].extent;
      tile = {{end - 1, kTilePacks},
              {crossing, extent.is_static() ? std::gcd(extent.value(), kWarpThreads)
                                            : kWarpThreads / kTilePacks}};
      for (const int k : {end - 1, crossing})
        text += fmt::format("const {} in_tile{} = {};\n", index_type(), k, digit(tile[k]));
    }
    for (int k = end - 1; k >= begin; --k) {
      const int width = k == teams_.packed_loop(stage_) ? pack() : 1;
      const std::int64_t side = tile.contains(k) ? tile[k] : 1;
      std::string value =
          k == begin ? joint + "_rest" : digit(ceil_divide(nest().loops[k].extent, width) / side);
      if (side > 1) value = fmt::format("({} * {} + in_tile{})", value, side, k);
      text += width > 1
                  ? fmt::format("const {} first = {} * {};\n", index_type(), value, width)
                  : fmt::format("const {0} i{1} = {2};\n(void)i{1};\n", index_type(), k, value);
    }
    return text;
  }

  std::string write_stage() {
    const Stage& stage = kernel_.stages[stage_];
    code_ = {};
    packs_.clear();
    std::vector<std::string*> levels(nest().loops.size() + 1, &code_.per_item);
    std::fill_n(levels.begin(), teams_.outer_loops + 1, &code_.per_row);
    if (teams_.has_inner_loops(stage_)) {
      std::fill(pack() > 1 ? levels.begin() + teams_.packed_loop(stage_) + 1 : levels.end() - 1,
                levels.end(), &code_.per_element);
    }
    ValueWriter values(
        {.unit = unit_,
         .nest = nest(),
         .code = levels,
         .pointer = [&](BufferId buffer) { return pointer(buffer); },
         .lowest_level = [](BufferId) { return 0; },
         .shared_loops = teams_.outer_loops,
         .names = names_,
         .outlines = Profile(plan_, stage).is_crowded,
         .preloaded =
             [&](const Expr& load) { return element(load.buffer, load.offset, true, false); }});
    values_ = &values;
    if (pack() > 1 && !teams_.is_across) note_pick(stage);
    for (const Statement& statement : stage.statements) write_statement(statement);
    std::string text = "{\n" + code_.before + write_loops() + code_.after + "}\n";
    if (teams_.needs_barriers)
      text += teams_.members > kWarpThreads ? "__syncthreads();\n" : "__syncwarp();\n";
    return text;
  }

  /// A label picks one of thousands of columns, so the other packs get code without that case.
  void note_pick(const Stage& stage) {
    constexpr std::int64_t kFewestColumns = 1024;
    const ExprPool& exprs = plan_.exprs;
    for (const ExprId id : exprs.closure(stage.roots())) {
      if (exprs[id].op == nullptr || exprs[id].op->name != "equal" ||
          estimate(packed().extent) < kFewestColumns)
        continue;
      for (const int side : {0, 1}) {
        const Expr& column = exprs[exprs[id].operands[side]];
        const ExprId label = exprs[id].operands[1 - side];
        if (column.kind != Expr::Kind::index || column.offset.stride(packed().axis) != 1 ||
            varies_along(exprs, label, packed().axis))
          continue;
        const Value wanted = values_->value(label);
        if (wanted.level > teams_.packed_loop(stage_)) continue;
        const std::string distance = fmt::format("(uint64_t){} - ({})", wanted.name,
                                                 values_->address(column.offset, -1).position);
        code_.holds_pick = fmt::format("{} < {}", distance, pack());
        return values_->bind(id, {.name = fmt::format("(holds_pick && {} == 0)", distance),
                                  .dtype = int64,
                                  .level = static_cast<int>(nest().loops.size()),
                                  .is_mask = true});
      }
    }
  }

  /// `code` once for each element of a pack, of which `left` are within the loop.
  std::string for_each_lane(const std::string& code, const std::string& left) const {
    return fmt::format(
        "#pragma unroll\nfor (int lane = 0; lane < {0}; ++lane) {{\n"
        "if (lane >= {1}) continue;\nconst {2} i{3} = first + lane;\n(void)i{3};\n{4}}}\n",
        pack(), left, index_type(), teams_.packed_loop(stage_), code);
  }

  std::string write_loops() {
    // Every member computes what belongs to the whole row, so that none need wait for it.
    if (!teams_.has_inner_loops(stage_))
      return fmt::format("if (active) {{\n{}if (member == 0) {{\n{}}}\n}}\n", code_.per_row,
                         code_.stores);
    std::string work = code_.per_element + code_.stores;
    if (pack() > 1) work = for_each_lane(work, "left");
    if (!code_.holds_pick.empty()) {
      work = fmt::format(
          "if ({0}) {{\nconst int holds_pick = 1;\n{1}}} else {{\nconst int holds_pick = "
          "0;\n{1}}}\n",
          code_.holds_pick, work);
    }
    const Size step = teams_.chunks * teams_.members;
    const Size items = teams_.items(stage_);
    const bool is_unrolled = teams_.turns(stage_) > 0;
    const int turns = teams_.batch(stage_);
    const bool is_whole = is_unrolled ? step * turns == items : turns == 1;
    // `beyond` deals with an item past the last.
    const auto each_turn = [&](const std::string& beyond, const std::string& body) {
      if (body.empty()) return body;
      return fmt::format(
          "#pragma unroll\nfor (int turn = 0; turn < {}; ++turn) {{\n{} item = next + turn * "
          "{};\n{}{}{}{}{}}}\n",
          turns, index_type(), unit_.size(step),
          is_whole ? "" : fmt::format("if (item >= {}) {};\n", unit_.size(items), beyond),
          indices("item", teams_.outer_loops, static_cast<int>(nest().loops.size())),
          teams_.is_across ? "" : pack_extent(), code_.per_item, body);
    };
    const std::string start = fmt::format(
        "{} next = {}", index_type(),
        teams_.chunks == 1 ? "member"
                           : fmt::format("({})chunk * {} + member", index_type(), teams_.members));
    return fmt::format(
        "if (active) {{\n{}{}{}{}{}{}}}\n}}\n", teams_.is_across ? pack_extent() : "",
        code_.per_row,
        is_unrolled ? fmt::format("{{\nconst {};\n", start)
                    : fmt::format("#pragma unroll 1\nfor ({}; next < {}; next += {}) {{\n", start,
                                  unit_.size(items), unit_.size(step * turns)),
        code_.batched_packs,
        // A pack that might be left unset would keep its registers for the whole kernel.
        each_turn(is_unrolled ? "item = 0" : "item = next", code_.batched_loads),
        each_turn("continue", code_.pack_loads + work + code_.pack_stores));
  }

  /// Declares where a pack begins, and how many elements are `left` from there.
  std::string pack_extent() {
    if (pack() == 1) return "";
    const Size& extent = packed().extent;
    return fmt::format(
        "const {0} i{1} = first, left = {2};\n(void)i{1};\n", index_type(),
        teams_.packed_loop(stage_),
        extent % pack() == 0 ? std::to_string(pack()) : unit_.size(extent) + " - first");
  }

  /// An element, as something to read or assign: a lane of a pack where there is one.
  std::string element(BufferId buffer, const Offset& offset, bool reads, bool writes) {
    const Held* held = find_held(buffer, offset);
    if (held != nullptr && is_row_value(*held)) return held_name(*held);
    const std::string name = held != nullptr ? held_name(*held) + "[turn]" : "";
    if (held != nullptr && (held->stage < stage_ || teams_.unstored.contains(buffer)))
      return lane_of(name);
    return element_at({pointer(buffer), buffer, offset}, reads, writes, name);
  }

  /// An access to memory. Partial results have their target's layout, but begin elsewhere.
  struct Place {
    std::string start;
    BufferId buffer;
    const Offset& offset;
    bool is_partial = false;
  };

  /// With `kept`, the pack is that variable, and is stored only if `condition` holds.
  std::string element_at(const Place& place, bool reads, bool writes, const std::string& kept = "",
                         const std::string& condition = "") {
    const Address at = values_->address(place.offset, place.buffer);
    std::string single = fmt::format("{}[{}]", place.start, at.position);
    if (kept.empty() && (pack() == 1 || !is_contiguous(place.offset))) return single;
    const auto [entry, is_new] = packs_.try_emplace(single, kept);
    const bool is_of_row = teams_.is_across && at.level <= teams_.outer_loops;
    const bool is_batched =
        reads && !is_of_row && (!kept.empty() || teams_.streams(stage_, place.offset));
    if (is_new && kept.empty()) {
      const std::string variable = values_->new_name();
      entry->second = variable + (is_batched ? "[turn]" : "");
      if (is_batched) {
        code_.batched_packs += fmt::format("{} {}[{}];\n", pack_type(place.buffer, pack()),
                                           variable, teams_.batch(stage_));
      }
    }
    const std::string& name = entry->second;
    const auto move = [&](const char* verb, const std::string& value) {
      return fmt::format("{}({} + ({}), {}left, {:d})", pack_function(verb, place.buffer, pack()),
                         place.start, at.position, value, is_aligned(place));
    };
    if (is_new && (reads || kept.empty())) {
      (is_batched ? code_.batched_loads : (is_of_row ? code_.per_row : code_.pack_loads)) +=
          fmt::format("{}{} = {};\n",
                      kept.empty() && !is_batched ? pack_type(place.buffer, pack()) + " " : "",
                      name, !reads ? "{}" : (pack() == 1 ? single : move("load_", "")));
    }
    if (writes)
      code_.pack_stores +=
          condition + (pack() == 1 ? single + " = " + name : move("store_", name + ", ")) + ";\n";
    return lane_of(name);
  }

  /// Whether the lanes lie side by side, as they also do within a gathered row.
  bool is_contiguous(const Offset& offset) {
    return offset.stride(packed().axis) == 1 &&
           std::ranges::all_of(offset.lookups, [&](const auto& lookup) {
             return values_->value(lookup.first).level <= teams_.packed_loop(stage_);
           });
  }

  bool is_aligned(const Place& place) const {
    const auto is_multiple = [&](const Size& term) { return term % pack() == 0; };
    return (place.is_partial ? is_multiple(plan_.buffers[place.buffer].elements)
                             : launches_.is_aligned(place.buffer, pack())) &&
           std::ranges::all_of(alignment_terms(place.offset, nest(), packed()), is_multiple);
  }

  void write_statement(const Statement& statement) {
    if (repeats_ == Repeats::reset || repeats_ == Repeats::claim) return write_claim(statement);
    const Value value = values_->value(statement.value);
    if (statement.kind == Kind::assign) values_->forward(statement);
    const Buffer buffer = plan_.buffers[statement.buffer];
    if (buffer.home == Home::none) return;
    const Value term = values_->as_stored(value);
    if (statement.kind == Kind::reduce) return write_reduction(statement, term);
    if (!teams_.has_inner_loops(stage_) && statement.combine == nullptr &&
        repeats_ == Repeats::none)
      return keep_row_value(statement, term.name, code_.per_row, code_.stores, "");
    const bool combines = statement.combine != nullptr;
    const std::string place = element(statement.buffer, statement.offset, combines, true);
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

  /// Puts a value that every member has into its register, its memory or both.
  void keep_row_value(const Statement& statement, const std::string& value, std::string& by_all,
                      std::string& by_one, const std::string& condition) {
    if (const Held* held = find_held(statement.buffer, statement.offset))
      by_all += fmt::format("{} = {};\n", held_name(*held), value);
    if (teams_.unstored.contains(statement.buffer)) return;
    by_one += fmt::format("{}{}[{}] = {};\n", condition, pointer(statement.buffer),
                          values_->address(statement.offset, statement.buffer).position, value);
  }

  std::string winner(const Statement& statement) {
    return element_at({launch_.pointer(winners_, true), winners_, statement.offset}, true, true);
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
    return fmt::format("({} + (int64_t){} * {})", launch_.pointer(partials, true), which,
                       unit_.size(target.elements));
  }

  /// A sum over the rows alone. Each slot has partial results, in registers if it can.
  void write_column_reduction(const Statement& statement, const Value& term,
                              const std::string& identity) {
    const Size elements = plan_.buffers[statement.buffer].elements;
    const Place place{partial(statement, "slot", teams_.slots, teams_.slots * elements),
                      statement.buffer, statement.offset, true};
    std::string sum;
    if (teams_.turns(stage_) > 0 && is_contiguous(statement.offset)) {
      const std::string name = values_->new_name();
      start_ += fmt::format("{} {}[{}] = {{}};\n", pack_type(statement.buffer, pack()), name,
                            teams_.turns(stage_));
      sum = element_at(place, false, true, name + "[turn]",
                       fmt::format("if (row >= {}) ", unit_.size(teams_.rows - teams_.slots)));
    } else {
      sum = element_at(place, true, true);
    }
    const std::string before = fmt::format("(base == 0 ? {} : {})", identity, sum);
    code_.stores += fmt::format("{} = {};\n", sum, combined(statement, before, term));
  }

  /// Fusion sees to it that a statement reduces all or none of the outer loops, and of the inner.
  void write_reduction(const Statement& statement, const Value& term) {
    const Buffer target = plan_.buffers[statement.buffer];
    const ir::ScalarOp& op = stored_combiner(statement, target.dtype);
    const std::string identity = c_literal(ir::identity_of(op, target.dtype), term.dtype);
    if (!is_reduced(statement, nest().loops.back()))
      return write_column_reduction(statement, term, identity);
    const bool over_rows = teams_.outer_loops > 0 && is_reduced(statement, nest().loops[0]);
    // Rows that lie across have a sum in each lane.
    const int lanes = teams_.is_across && !over_rows ? pack() : 1;
    const auto variable = [&](const std::string& type, const std::string& value) {
      const std::string name = values_->new_name();
      (over_rows ? start_ : code_.before) += fmt::format(
          "{} {}[] = {{{}}};\n", type, name, join(std::vector<std::string>(lanes, value)));
      return name + (lanes > 1 ? "[lane]" : "[0]");
    };
    const std::string sum = variable(values_->type(term.dtype, false), identity);
    std::string next = combined(statement, sum, term);
    std::string end;
    const Size terms = teams_.items(stage_) * (pack() / lanes) / (teams_.chunks * teams_.members) *
                       (over_rows ? teams_.rows / teams_.slots : 1);
    if (term.dtype == float32 && &op == &ir::kAdd &&
        (!terms.is_static() || terms.value() > kLongestPlainSum)) {
      const std::string total = variable("float", "0");
      next = values_->call("add_to_total", float32, false, {"&" + total, next});
      end += fmt::format("{} += {};\n", sum, total);
    }
    code_.stores += fmt::format("{} = {};\n", sum, next);
    end += fmt::format(
        "{} = {};\n", sum,
        values_->call(fmt::format("team_{}", op.name), term.dtype, false,
                      {sum, std::to_string(teams_.members), std::to_string(teams_.stride())}));
    const std::string once =
        fmt::format("if ({} && member == 0) ", over_rows ? "has_work" : "active");
    if (over_rows || teams_.chunks != 1) {
      // There may be more rows than slots.
      const Size all = teams_.chunks * target.elements;
      const Size most =
          all.is_static() ? all : lanes * kBusyThreads / teams_.members + target.elements;
      end += fmt::format(
          "{}{}[{}] = {};\n", once,
          over_rows ? partial(statement, "team", teams_.slots * teams_.chunks, teams_.most_teams)
                    : partial(statement, "chunk", teams_.chunks, most),
          values_->address(statement.offset, statement.buffer).position, sum);
    } else {
      keep_row_value(statement, sum, end, end, once);
    }
    (over_rows ? end_ : code_.after) += lanes > 1 ? for_each_lane(end, std::to_string(lanes)) : end;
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
    TaskCode code =
        write_kernel(launches.unit, kernel, serial_schedule(launches.unit.plan, kernel));
    code.body.insert(0, launches.unit.size.declare(code.sizes));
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
