#include "c/values.hpp"

#include <utility>

#include "plan/indexing.hpp"

namespace croton::codegen {

using namespace passes;

namespace {

DType signed_of(std::size_t bytes) {
  return bytes == 8 ? int64 : (bytes == 4 ? int32 : (bytes == 2 ? int16 : int8));
}
DType mask_width(DType dtype) { return signed_of(itemsize(dtype)); }

bool divides_by_constant(const Plan& plan, const Expr& expr) {
  const Expr& divisor = plan.exprs[expr.operands.back()];
  return (expr.op->name == "floor_divide" || expr.op->name == "remainder") &&
         is_integer(expr.dtype) && divisor.kind == Expr::Kind::constant &&
         divisor.value.integer > 0;
}

/// The type whose support functions move values of `dtype`.
DType carrier(DType dtype) {
  return dtype == bool_ ? uint8 : (runtime::is_half(dtype) ? uint16 : dtype);
}

}  // namespace

bool Unit::has_short_buffers() const {
  constexpr std::int64_t kLongest = 1 << 28;
  const auto are_short = [&](const auto& self, const Block& block) -> bool {
    return std::ranges::all_of(block, [&](const Step& step) {
      const auto is_short = [](const Stage& stage) {
        // Loops may be merged into one.
        double points = 1;
        for (const Size& size : stage.domain)
          points *= std::max<double>(estimate(size, kLongest + 1), 1);
        return points <= kLongest;
      };
      return std::ranges::all_of(step.kernel.stages, is_short) &&
             std::ranges::all_of(step.bodies, [&](const Block& body) { return self(self, body); });
    });
  };
  return are_short(are_short, plan.steps) &&
         std::ranges::all_of(plan.buffers, [](const Buffer& buffer) {
           return estimate(buffer.elements, kLongest + 1) <= kLongest;
         });
}

std::string Pointers::pointer(BufferId buffer, bool is_written) {
  if (const auto local = locals_.find(buffer); local != locals_.end()) return local->second;
  const auto [entry, is_new] = positions_.emplace(buffer, parameters.size());
  if (is_new) parameters.push_back({buffer});
  parameters[entry->second].is_written |= is_written;
  return fmt::format("p{}", entry->second);
}

Value ValueWriter::value(ExprId id) {
  if (const Value* known = values_.find(id)) return *known;
  const ExprId* source = forwarded_.find(id);
  Value written = source != nullptr ? value(*source) : write(context_.unit.plan.exprs[id]);
  return values_[id] = std::move(written);
}

void ValueWriter::forward(const Statement& statement) {
  forwarded_[load_of(context_.unit.plan, statement.buffer, statement.offset)] = statement.value;
}

Value ValueWriter::define(const Value& value, const std::string& text) {
  const std::string declared =
      value.is_mask ? context_.unit.support.mask_type(value.dtype, lanes(value.is_vector))
                    : type(value.dtype, value.is_vector);
  const auto [entry, is_new] = defined_.try_emplace(declared + text, value);
  if (is_new) {
    entry->second.name = new_name();
    *context_.code[entry->second.level] +=
        fmt::format("const {} {} = {};\n", declared, entry->second.name, text);
  }
  return entry->second;
}

Value ValueWriter::write(const Expr& expr) {
  switch (expr.kind) {
    case Expr::Kind::constant:
      return define(
          {.dtype = expr.dtype == bool_ ? int8 : expr.dtype, .is_mask = expr.dtype == bool_},
          c_literal(expr.value, expr.dtype));
    case Expr::Kind::index: return write_index(expr.offset);
    case Expr::Kind::load: return write_load(expr);
    case Expr::Kind::apply: break;
  }
  return write_apply(expr);
}

Address ValueWriter::address(const Offset& given, BufferId buffer) {
  Unit& unit = context_.unit;
  const Nest& nest = context_.nest;
  std::optional<Offset> plain;
  if (nest.lanes != Lanes::one && !given.lookups.empty())
    plain = with_plain_strides(unit.plan, given);
  const Offset& offset = plain ? *plain : given;
  Address at;
  std::vector<std::string> terms;
  const auto scaled = [&](const std::string& name, const Size& stride) {
    return stride == 1 ? name : name + " * " + unit.size(stride);
  };
  const bool is_private = buffer >= 0 && unit.plan.buffers[buffer].home == Buffer::Home::kernel;
  for (const int position : ir::axis_range(is_private ? context_.shared_loops : 0,
                                           static_cast<int>(nest.loops.size()))) {
    const Size stride = offset.stride(nest.loops[position].axis);
    if (stride == 0) continue;
    // An index may be larger than any buffer.
    const char* widening = buffer < 0 && unit.counter_type != "int64_t" ? "(int64_t)" : "";
    terms.push_back(scaled(fmt::format("{}i{}", widening, position), stride));
    at.level = position + 1;
    if (position == nest.vectorized) at.stride = stride;
  }
  if (offset.base != 0) terms.push_back(unit.size(offset.base));
  std::vector<std::string> spread;
  for (const auto& [id, stride] : offset.lookups) {
    const Value lookup = value(id);
    at.level = std::max(at.level, lookup.level);
    (lookup.is_vector ? spread : terms).push_back(scaled(lookup.name, stride));
  }
  at.position = terms.empty() ? "0" : join(terms, " + ");
  if (spread.empty()) return at;
  if (at.stride != 0)
    spread.push_back(scaled(call("iota", int64, true, {}), std::exchange(at.stride, 0)));
  at.lanes = define({.dtype = int64, .level = at.level, .is_vector = true}, join(spread, " + "));
  return at;
}

std::string ValueWriter::load(BufferId buffer, const Address& at, bool is_vector) {
  const DType dtype = context_.unit.plan.buffers[buffer].dtype;
  const std::string pointer = context_.pointer(buffer);
  if (!at.is_vector()) {
    const std::string element = fmt::format("{}[{}]", pointer, at.position);
    return is_vector ? call("splat", dtype, true, {element}) : element;
  }
  const std::string start = fmt::format("{} + ({})", pointer, at.position);
  if (at.lanes) return call("gather", dtype, true, {start, at.lanes->name, context_.left});
  if (at.stride == 1) return call("load", dtype, true, {start, left_in(buffer)});
  return call("load_strided", dtype, true, {start, context_.unit.size(at.stride), context_.left});
}

std::string ValueWriter::store(BufferId buffer, const Address& at, const std::string& value) {
  const DType dtype = context_.unit.plan.buffers[buffer].dtype;
  if (!at.is_vector())
    return fmt::format("{}[{}] = {};\n", context_.pointer(buffer), at.position, value);
  const std::string start = fmt::format("{} + ({})", context_.pointer(buffer), at.position);
  if (at.stride == 1) return call("store", dtype, true, {start, value, left_in(buffer)}) + ";\n";
  return call("store_strided", dtype, true,
              {start, context_.unit.size(at.stride), value, context_.left}) +
         ";\n";
}

std::string ValueWriter::store_pair(BufferId buffer, const Address& at, const Value& even,
                                    const Value& odd) {
  return call("store_pair", context_.unit.plan.buffers[buffer].dtype, true,
              {fmt::format("{} + ({})", context_.pointer(buffer), at.position),
               as_vector(even).name, as_vector(odd).name, context_.left}) +
         ";\n";
}

std::optional<Value> ValueWriter::write_listed_gather(const Expr& expr) {
  const Nest& nest = context_.nest;
  if (nest.lanes == Lanes::one || expr.offset.lookups.size() != 1) return std::nullopt;
  const auto& exprs = context_.unit.plan.exprs;
  const auto& [given, stride] = expr.offset.lookups[0];
  const bool is_narrow =
      exprs[given].op == &ir::kCast && exprs[exprs[given].operands[0]].dtype == int32;
  const ExprId id = is_narrow ? exprs[given].operands[0] : given;
  const Expr& list = exprs[id];
  const int axis = nest.loops[nest.vectorized].axis;
  if (list.kind != Expr::Kind::load || forwarded_.contains(id) || !list.offset.lookups.empty() ||
      list.offset.stride(axis) != 1 || expr.offset.stride(axis) != 0)
    return std::nullopt;
  const Address table = address({expr.offset.base, expr.offset.strides}, expr.buffer);
  const Address indices = address(list.offset, list.buffer);
  const int level = std::max({table.level, indices.level, context_.lowest_level(expr.buffer),
                              context_.lowest_level(list.buffer)});
  return define({.dtype = carrier(expr.dtype), .level = level, .is_vector = true},
                call(is_narrow ? "gather_listed32" : "gather_listed", expr.dtype, true,
                     {fmt::format("{} + ({})", context_.pointer(expr.buffer), table.position),
                      fmt::format("{} + ({})", context_.pointer(list.buffer), indices.position),
                      context_.unit.size(stride), context_.left}));
}

Value ValueWriter::write_load(const Expr& expr) {
  if (const std::optional<Value> gathered = write_listed_gather(expr))
    return expr.dtype == bool_ ? truth_of(*gathered) : *gathered;
  const Address at = address(expr.offset, expr.buffer);
  const std::string ready = context_.preloaded ? context_.preloaded(expr) : "";
  const Value loaded = define({.dtype = carrier(expr.dtype),
                               .level = std::max(at.level, context_.lowest_level(expr.buffer)),
                               .is_vector = at.is_vector()},
                              ready.empty() ? load(expr.buffer, at, false) : ready);
  return expr.dtype == bool_ ? truth_of(loaded) : loaded;
}

Value ValueWriter::write_index(const Offset& offset) {
  const Address at = address(offset, -1);
  Value first = define({.dtype = int64, .level = at.level}, at.position);
  if (at.stride == 0) return first;
  const Value steps = define({.dtype = int64, .is_vector = true},
                             call("iota", int64, true, {}) + " * " + context_.unit.size(at.stride));
  return define({.dtype = int64, .level = at.level, .is_vector = true},
                as_vector(first).name + " + " + steps.name);
}

Value ValueWriter::write_apply(const Expr& expr) {
  const ir::ScalarOp& op = *expr.op;
  std::vector<Value> operands;
  Value result{.dtype = expr.dtype};
  for (const ExprId id : expr.operands) {
    operands.push_back(value(id));
    result.level = std::max(result.level, operands.back().level);
    result.is_vector = result.is_vector || operands.back().is_vector;
  }
  const DType given = context_.unit.plan.exprs[expr.operands.back()].dtype;
  if (&op == &ir::kCast) return write_cast(operands[0], given, expr.dtype);
  for (Value& operand : operands) operand = result.is_vector ? as_vector(operand) : operand;
  // Masks keep the width of what was compared, until they meet another.
  const DType dtype = given == bool_ ? operands.back().dtype : given;
  std::vector<std::string> names;
  names.reserve(operands.size());
  for (const Value& operand : operands)
    names.push_back((operand.is_mask ? resized(operand, dtype) : operand).name);
  if (expr.dtype == bool_) {
    result.is_mask = true;
    result.dtype = mask_width(dtype);
  }
  // Compilers warn of an integer that is compared with itself.
  if (names.size() == 2 && names[0] == names[1] && !is_floating(given))
    names[1] = define(operands[1], names[1]).name;
  if (context_.outlines && is_floating(given) && is_worth_outlining(op))
    return write_outlined(op, names, result);
  if (result.is_vector && divides_by_constant(context_.unit.plan, expr))
    return define(result, call(std::string(op.name) + "_by_constant", dtype, true, names));
  if (&op == &ir::kWhere)
    return define(result, call("select", given == bool_ && !result.is_vector ? int32 : dtype,
                               result.is_vector, names));
  return define(result, given == bool_ ? expand(op.boolean, names, dtype, result.is_vector)
                                       : spell(op, names, dtype, result.is_vector));
}

Value ValueWriter::write_outlined(const ir::ScalarOp& op, const std::vector<std::string>& operands,
                                  Value result) {
  const bool is_vector = result.is_vector;
  const std::string declared = type(result.dtype, is_vector);
  const std::string name = outlined_call(context_.unit, op, result.dtype, lanes(is_vector));
  if (!is_vector) return define(result, fmt::format("{}({})", name, join(operands)));
  result.name = new_name();
  *context_.code[result.level] += fmt::format("{0} {1};\n{2}(&{1}, &{3});\n", declared, result.name,
                                              name, join(operands, ", &"));
  return result;
}

Value ValueWriter::write_cast(const Value& operand, DType from, DType to) {
  if (to == bool_) return truth_of(operand);
  const Value result{.dtype = to, .level = operand.level, .is_vector = operand.is_vector};
  if (from == float64 && runtime::is_half(to)) {
    const Value odd =
        define(operand, call("round_to_odd", from, operand.is_vector, {operand.name}));
    return write_cast(write_cast(odd, from, float32), float32, to);
  }
  if (from != bool_)
    return define(
        result,
        fmt::format("{}({})", context_.unit.support.convert(from, to, lanes(operand.is_vector)),
                    operand.name));
  if (!operand.is_vector)
    return define(result, fmt::format("({}){}", type(to, false), operand.name));
  return define(result,
                expand("@select($0, @splat(1), @splat(0))", {resized(operand, to).name}, to, true));
}

Value ValueWriter::truth_of(const Value& number) {
  return define({.dtype = mask_width(number.dtype),
                 .level = number.level,
                 .is_vector = number.is_vector,
                 .is_mask = true},
                expand("($M)($0 != 0)", {number.name}, number.dtype, number.is_vector));
}

Value ValueWriter::resized(const Value& mask, DType dtype) {
  Value result = mask;
  result.dtype = mask_width(dtype);
  if (!mask.is_vector || result.dtype == mask.dtype) return result;
  return define(
      result,
      fmt::format("{}({})", context_.unit.support.convert(mask.dtype, result.dtype, lanes(true)),
                  mask.name));
}

Value ValueWriter::as_vector(const Value& value) {
  if (value.is_vector) return value;
  const DType dtype = value.is_mask ? signed_of(lane_bytes(context_.nest.lanes)) : value.dtype;
  const int level = context_.is_long ? static_cast<int>(context_.nest.loops.size()) : value.level;
  const Value spread = define({.dtype = dtype, .level = level, .is_vector = true},
                              call("splat", dtype, true, {value.name}));
  return value.is_mask ? truth_of(spread) : spread;
}

Value ValueWriter::as_stored(const Value& value) {
  return value.is_mask ? write_cast(value, bool_, uint8) : value;
}

std::string ValueWriter::spell(const ir::ScalarOp& op, const std::vector<std::string>& operands,
                               DType dtype, bool is_vector) {
  return expand(is_floating(dtype) ? op.real.c : op.integer.c, operands, dtype, is_vector);
}

std::string ValueWriter::call(std::string_view function, DType dtype, bool is_vector,
                              const std::vector<std::string>& arguments) {
  return fmt::format("{}({})",
                     context_.unit.support.function(function, carrier(dtype), lanes(is_vector)),
                     join(arguments));
}

std::string ValueWriter::expand(std::string_view spelling, const std::vector<std::string>& operands,
                                DType dtype, bool is_vector) {
  return spelled(context_.unit.support, spelling, operands, dtype, lanes(is_vector));
}

std::string spelled(Support& support, std::string_view spelling,
                    const std::vector<std::string>& operands, DType dtype, Lanes lanes) {
  std::string text;
  for (std::size_t i = 0; i < spelling.size(); ++i) {
    if (spelling[i] == '@') {
      const std::size_t end = spelling.find('(', i);
      text += support.function(spelling.substr(i + 1, end - i - 1), carrier(dtype), lanes);
      i = end - 1;
    } else if (spelling[i] == '$') {
      ++i;
      text += spelling[i] == 'M' ? support.mask_type(dtype, lanes) : operands[spelling[i] - '0'];
    } else {
      text += spelling[i];
    }
  }
  return text;
}

bool is_worth_outlining(const ir::ScalarOp& op) {
  return op.costly && op.real.c[0] == '@' && op.name != "sqrt";
}

std::string outlined_call(Unit& unit, const ir::ScalarOp& op, DType dtype, Lanes lanes) {
  const bool is_vector = lanes != Lanes::one;
  const std::string declared = unit.support.type(dtype, lanes);
  std::string name = fmt::format("ct_call_{}_{}", op.name, declared);
  std::string& definition = unit.outlined[name];
  if (!definition.empty()) return name;
  std::vector<std::string> parameters;
  std::vector<std::string> uses;
  for (int i = 0; i < op.arity; ++i) {
    uses.push_back(fmt::format(fmt::runtime(is_vector ? "x{}[0]" : "x{}"), i));
    parameters.push_back(fmt::format("const {} {}x{}", declared, is_vector ? "*" : "", i));
  }
  const std::string value = spelled(unit.support, op.real.c, uses, dtype, lanes);
  definition = is_vector ? fmt::format("CT_OUTLINED void {}({} *y, {}) {{ *y = {}; }}\n", name,
                                       declared, join(parameters), value)
                         : fmt::format("CT_OUTLINED {} {}({}) {{ return {}; }}\n", declared, name,
                                       join(parameters), value);
  return name;
}

}  // namespace croton::codegen
