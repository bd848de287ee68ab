// Prints a traced routine's tape. A block has a mask of the lanes that are still in it, and the
// other lanes' variables stay as they are, so no element's result depends on its neighbours.

#include "c/traced.hpp"

#include "traced/routine.hpp"

namespace croton::codegen {
namespace {

using traced::Tape;
using Kind = Tape::Value::Kind;

class TapeWriter {
 public:
  TapeWriter(Unit& unit, const ir::Node& node, Lanes lanes)
      : unit_(unit),
        tape_(traced::tape_of(node)),
        arity_(node.inputs.size()),
        lanes_(lanes),
        real_(unit.support.type(float64, lanes)),
        mask_(unit.support.mask_type(float64, lanes)) {}

  std::string write(const std::string& function) {
    std::vector<std::string> parameters;
    for (std::size_t i = 0; i < arity_; ++i) {
      parameters.push_back(fmt::format("const double *in{}", i));
      code_ += fmt::format("const {0} v{1} = {2}(in{1} + i, count - i);\n(void)v{1};\n", real_, i,
                           support("load"));
    }
    write_body(tape_.blocks[0], "");
    for (std::size_t i = 0; i < tape_.results.size(); ++i) {
      parameters.push_back(fmt::format("double *out{}", i));
      code_ += fmt::format("{}(out{} + i, {}, count - i);\n", support("store"), i,
                           name(tape_.results[i]));
    }
    return indented(
        fmt::format("CT_OUTLINED void {}({}, int64_t count) {{\nconst {} zero = {{0}};\n"
                    "for (int64_t i = 0; i < count; i += {}) {{\n{}}}\n}}\n",
                    function, join(parameters), real_, Support::lane_count(lanes_), code_));
  }

 private:
  std::string support(std::string_view function) {
    return unit_.support.function(function, float64, lanes_);
  }
  /// The compiler folds this far sooner than a call of `splat`.
  static std::string splat(const std::string& scalar) { return "(" + scalar + " - zero)"; }
  static std::string literal(double number) { return c_literal({.real = number}, float64); }

  /// A constant is spelled out at each use, so that few values are alive at a time.
  std::string name(int id) {
    const Tape::Value& value = tape_.values[id];
    if (value.kind != Kind::constant) return fmt::format("v{}", id);
    const std::string number = splat(literal(value.numbers[0]));
    return value.is_mask ? fmt::format("({})({} != 0)", mask_, number) : number;
  }

  void write_body(const Tape::Block& block, const std::string& active) {
    const bool is_innermost_loop =
        block.most_steps > 1 && std::ranges::none_of(block.body, [&](int id) {
          return tape_.values[id].kind == Kind::block;
        });
    for (const int id : block.body) {
      const Tape::Value& value = tape_.values[id];
      if (value.kind == Kind::block) write_block(value.block, active);
      if (value.kind == Kind::step) define(id, splat(fmt::format("(double)step{}", value.block)));
      if (value.kind == Kind::entry) write_entry(id);
      if (value.kind == Kind::apply) write_apply(id, is_innermost_loop);
    }
  }

  void define(int id, const std::string& text) {
    code_ +=
        fmt::format("const {} v{} = {};\n", tape_.values[id].is_mask ? mask_ : real_, id, text);
  }

  void write_entry(int id) {
    const Tape::Value& value = tape_.values[id];
    code_ += fmt::format("static const double table{}[] = {{\n{}\n}};\n", id,
                         c_elements(Array::from(value.numbers)));
    define(id, splat(fmt::format("table{}[step{} - 1]", id, value.block)));
  }

  void write_apply(int id, bool inlines) {
    const Tape::Value& value = tape_.values[id];
    const ir::ScalarOp& op = *value.op;
    std::vector<std::string> operands;
    operands.reserve(value.operands.size());
    for (const int operand : value.operands) operands.push_back(name(operand));
    const bool on_masks = tape_.values[value.operands.back()].is_mask;
    if (!inlines && is_worth_outlining(op)) return write_call(id, operands);
    const char* spelling = on_masks ? op.boolean : op.real.c;
    if (&op == &ir::kWhere) spelling = on_masks ? "($0 & $1) | (~$0 & $2)" : "@select($0, $1, $2)";
    define(id, spelled(unit_.support, spelling, operands, float64, lanes_));
  }

  void write_call(int id, const std::vector<std::string>& operands) {
    const std::string function = outlined_call(unit_, *tape_.values[id].op, float64, lanes_);
    if (lanes_ == Lanes::one) return define(id, fmt::format("{}({})", function, join(operands)));
    code_ += fmt::format(
        "{0} v{1};\nconst {0} operands{1}[] = {{{2}}};\n{3}(&v{1}, operands{1}{4});\n", real_, id,
        join(operands), function, operands.size() > 1 ? fmt::format(", operands{} + 1", id) : "");
  }

  /// `outer` is the mask of the block around it, or empty for all lanes.
  void write_block(int index, const std::string& outer) {
    const Tape::Block& block = tape_.blocks[index];
    const std::string active = fmt::format("active{}", index);
    for (const auto& [value, start, next] : block.variables)
      code_ += fmt::format("{} v{} = {};\n", real_, value, name(start));
    std::vector<std::string> masks;
    if (!outer.empty()) masks.push_back(outer);
    if (block.enters != Tape::kNone) masks.push_back(name(block.enters));
    if (masks.empty()) masks.push_back(fmt::format("({})(zero == 0)", mask_));
    code_ += fmt::format("{} {} = {};\n", mask_, active, join(masks, " & "));
    const std::string any = unit_.support.function("any", int64, lanes_) + "(" + active + ")";
    code_ += block.most_steps == 1
                 ? fmt::format("if ({}) {{\n", any)
                 : fmt::format("for (int step{0} = 1; step{0} <= {1} && {2}; ++step{0}) {{\n",
                               index, block.most_steps, any);
    write_body(block, active);
    const bool holds_lanes = block.enters != Tape::kNone || block.goes_on != Tape::kNone;
    for (const auto& [value, start, next] : block.variables) {
      code_ += fmt::format(
          "const {} next{} = {};\n", real_, value,
          holds_lanes ? fmt::format("{}({}, {}, v{})", support("select"), active, name(next), value)
                      : name(next));
    }
    for (const Tape::Variable& variable : block.variables)
      code_ += fmt::format("v{0} = next{0};\n", variable.value);
    if (block.goes_on != Tape::kNone)
      code_ += fmt::format("{} &= {};\n", active, name(block.goes_on));
    code_ += "}\n";
  }

  Unit& unit_;
  Tape tape_;
  std::size_t arity_;
  Lanes lanes_;
  std::string real_;
  std::string mask_;
  std::string code_;
};

}  // namespace

std::string call_traced(Unit& unit, const passes::Step& step, Pointers& pointers, Lanes lanes,
                        const std::string& first, const std::string& count) {
  const ir::Node& node = *step.node;
  std::string function = fmt::format("ct_traced_{}", node.primitive->name);
  for (const traced::Orders orders : node.get<traced::Derivatives>().orders)
    function += fmt::format("_{:x}", orders);
  if (lanes == Lanes::one) function += "_one";
  if (!unit.outlined.contains(function))
    unit.outlined[function] = TapeWriter(unit, node, lanes).write(function);
  std::vector<std::string> arguments;
  arguments.reserve(step.reads.size() + step.writes.size());
  for (const passes::BufferId buffer : step.reads)
    arguments.push_back(pointers.pointer(buffer, false) + " + " + first);
  for (const passes::BufferId buffer : step.writes)
    arguments.push_back(pointers.pointer(buffer, true) + " + " + first);
  return fmt::format("{}({}, {});\n", function, join(arguments), count);
}

}  // namespace croton::codegen
