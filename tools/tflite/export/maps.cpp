// Scalar operations as TFLite's elementwise operators.

#include "export/writer.hpp"
#include "tflite/export/writer.hpp"

namespace croton::tflite {
namespace {

using quantization::Clipped;
using quantization::filling_of;
using quantization::Scaled;

/// Which types an operator has kernels for.
enum Kinds : std::uint8_t {
  kFloat = 1,
  kInt32 = 2,
  kInt64 = 4,
  kBool = 8,
  kNumbers = 7,
  kAll = 15
};

struct Spelling {
  std::string_view name;
  const char* op;
  int kinds = kFloat;
  const char* options = "";
};

constexpr Spelling kSpellings[] = {
    {"add", "ADD", kNumbers, "Add"},
    {"subtract", "SUB", kNumbers, "Sub"},
    {"multiply", "MUL", kNumbers, "Mul"},
    {"chain", "MUL", kNumbers, "Mul"},
    {"divide", "DIV", kFloat, "Div"},
    {"floor_divide", "FLOOR_DIV", kFloat | kInt32},
    {"remainder", "FLOOR_MOD", kNumbers},
    {"negative", "NEG", kNumbers},
    {"maximum", "MAXIMUM", kNumbers},
    {"minimum", "MINIMUM", kNumbers},
    {"where", "SELECT_V2", kAll},
    {"equal", "EQUAL", kAll},
    {"not_equal", "NOT_EQUAL", kAll},
    {"less", "LESS", kNumbers},
    {"less_equal", "LESS_EQUAL", kNumbers},
    {"bitwise_and", "LOGICAL_AND", kBool},
    {"bitwise_or", "LOGICAL_OR", kBool},
    {"bitwise_invert", "LOGICAL_NOT", kBool},
    {"bitwise_xor", "NOT_EQUAL", kBool},
    {"bitwise_xor", "BITWISE_XOR", kInt32},
    {"shift_right", "RIGHT_SHIFT", kInt32},
    {"pow", "POW", kFloat | kInt32},
    {"abs", "ABS"},
    {"sign", "SIGN"},
    {"sqrt", "SQRT"},
    {"exp", "EXP"},
    {"log", "LOG"},
    {"sin", "SIN"},
    {"cos", "COS"},
    {"atan2", "ATAN2"},
    {"tanh", "TANH"},
    {"sigmoid", "LOGISTIC"},
    {"floor", "FLOOR"},
    {"ceil", "CEIL"},
    {"rint", "ROUND"},
};

int kind_of(DType dtype) {
  return is_floating(dtype) ? kFloat
         : dtype == int32   ? kInt32
         : dtype == int64   ? kInt64
         : dtype == bool_   ? kBool
                            : 0;
}

/// The operands, or none if the tensor is not that operation.
Tensors operands_of(const Tensor& x, std::string_view name) {
  const ir::Node& node = ir::node_of(x);
  return node.op == ir::Op::map && node.attributes.scalar->name == name ? node.inputs : Tensors();
}

bool is_of(const Tensor& y, std::string_view name, const Tensor& x) {
  const Tensors operands = operands_of(y, name);
  return !operands.empty() && operands.back().is(x);
}

/// A permuted layout wins, since it is there for the sake of a layer.
Layout common_layout(Writer& writer, const Tensors& operands) {
  std::optional<Layout> first;
  for (const Tensor& x : operands) {
    if (writer.is_constant(x) || !unbroadcast(x).is(x)) continue;
    Layout layout = writer(x).layout;
    if (!std::ranges::is_sorted(layout)) return layout;
    if (!first) first = std::move(layout);
  }
  return first.value_or(ir::axis_range(operands[0].ndim()));
}

std::size_t most_broadcast_axes(std::string_view op) {
  return op == "ADD" || op == "SUB" || op == "MUL" ? 6 : op == "ATAN2" ? 0 : 4;
}

/// Broadcasts are left to the operator, as long as one operand has the whole shape.
Written applied(Writer& writer, const char* op, const Tensors& operands, const ir::Type& type,
                Options options = {}) {
  const Layout layout = common_layout(writer, operands);
  bool has_whole = std::ranges::any_of(
      operands, [](const Tensor& x) { return unbroadcast(x).shape() == x.shape(); });
  std::vector<int> inputs;
  for (const Tensor& given : operands) {
    const bool is_whole = !std::exchange(has_whole, true) ||
                          layout.size() > most_broadcast_axes(op) ||
                          unbroadcast(given).shape() == given.shape();
    const Tensor x = is_whole ? given : unbroadcast(given);
    Layout own = layout;
    while (!is_whole && writer.is_constant(x) && !own.empty() &&
           (own[0] == kFiller || x.shape(own[0]) == 1))
      own.erase(own.begin());
    inputs.push_back(writer.plain(x, own));
  }
  return {writer.add(op, inputs, slot_for(type, layout), std::move(options)), layout};
}

/// For where(x > 0, x, otherwise).
std::optional<Written> write_rectifier(Writer& writer, const ir::Node& node) {
  const Tensor& x = node.inputs[1];
  if (!is_of(node.inputs[0], "less", x) || filling_of(ir::node_of(node.inputs[0]).inputs[0]) != 0)
    return std::nullopt;
  const Scaled otherwise = Scaled::of(node.inputs[2]);
  if (otherwise.factor == 1 && is_of(otherwise.x, "expm1", x))
    return applied(writer, "ELU", {x}, node.types[0]);
  const Tensors factors = operands_of(node.inputs[2], "multiply");
  if (factors.empty() || !factors[0].is(x) || !unbroadcast(x).is(x)) return std::nullopt;
  return applied(writer, "PRELU", factors, node.types[0]);
}

/// Formulas that TFLite has one operator for.
std::optional<Written> write_formula(Writer& writer, const ir::Node& node, const Tensor& y) {
  const std::string_view name = node.attributes.scalar->name;
  const Tensor& a = node.inputs.front();
  const Tensor& b = node.inputs.back();
  const ir::Type& type = node.types[0];
  if (const Clipped clipped = Clipped::of(y); operator_for(clipped) != nullptr) {
    const Written x = writer(clipped.x);
    // Unlike the other bounds, 0 is on every grid.
    if (clipped.high != HUGE_VAL || writer.slot(x.slot).dtype != writer.draft().bytes)
      return applied(writer, operator_for(clipped), {clipped.x}, type);
    return Written{writer.add("RELU", {x.slot}, writer.like(x.slot, writer.slot(x.slot).shape)),
                   x.layout};
  }
  if (const std::optional<Scaled> leaky = quantization::as_leaky_relu(y))
    return applied(writer, "LEAKY_RELU", {leaky->x}, type,
                   {"LeakyRelu", {{"alpha", leaky->factor}}});
  if (const Tensor x = quantization::hard_swish_operand(y); x.defined())
    return applied(writer, "HARD_SWISH", {x}, type);
  if (name == "where") return write_rectifier(writer, node);
  if (name == "divide" && filling_of(a) == 1 && !operands_of(b, "sqrt").empty())
    return applied(writer, "RSQRT", operands_of(b, "sqrt"), type);
  if (name != "multiply" && name != "masked_chain") return std::nullopt;
  if (is_of(b, "ndtr", a)) return applied(writer, "GELU", {a}, type, {"Gelu"});
  if (!operands_of(b, "sigmoid").empty()) return applied(writer, "MUL", node.inputs, type, {"Mul"});
  if (a.is(b) && !operands_of(a, "subtract").empty())
    return applied(writer, "SQUARED_DIFFERENCE", operands_of(a, "subtract"), type);
  return std::nullopt;
}

Tensor integer_formula(const ir::ScalarOp& op, const Tensors& in) {
  const Tensor& a = in.front();
  const std::string_view name = op.name;
  if (name == "floor" || name == "ceil" || name == "trunc") return a;
  if (name == "relu") return maximum(a, 0);
  if (name == "abs") return maximum(a, -a);
  if (name == "sign") return clip(a, -1, 1);
  if (name == "bitwise_invert") return -1 - a;
  // What comes only from sizes fits in int32.
  if (name == "floor_divide" && a.dtype() == int64 &&
      !ir::has_any({.outputs = in}, {ir::Op::input}))
    return ir::cast(floor_divide(ir::cast(a, int32), ir::cast(in[1], int32)), int64);
  return {};
}

Tensor float_formula(const ir::ScalarOp& op, const Tensors& in) {
  if (op.name == "relu") return maximum(in[0], 0);
  return op.name.starts_with("nextafter") ? Tensor() : onnx::float_formula(op, in);
}

}  // namespace

const char* operator_for(const Clipped& clipped) {
  if (clipped.low == 0)
    return clipped.high == HUGE_VAL ? "RELU" : clipped.high == 6 ? "RELU6" : nullptr;
  return clipped.low == -1 && clipped.high == 1 ? "RELU_N1_TO_1" : nullptr;
}

Written write_map(Writer& writer, const ir::Node& node) {
  const ir::ScalarOp& op = *node.attributes.scalar;
  const Tensors& in = node.inputs;
  const DType dtype = in.back().dtype();
  const ir::Type& type = node.types[0];
  if (op.name == "stop_gradient" ||
      (&op == &ir::kCast && is_floating(dtype) && is_floating(type.dtype)))
    return writer(in[0]);
  if (&op == &ir::kCast) {
    if (dtype == uint64 || type.dtype == uint64) ir::fail<Error>("TFLite cannot convert uint64");
    return applied(writer, "CAST", in, type);
  }
  if (is_floating(dtype)) {
    if (const auto written = write_formula(writer, node, ir::map(op, in))) return *written;
  }
  for (const Spelling& each : kSpellings) {
    if (each.name == op.name && (each.kinds & kind_of(dtype)) != 0)
      return applied(writer, each.op, in, type, {each.options});
  }
  const Tensor formula = op.name == "fmod"    ? sign(in[0]) * (abs(in[0]) % abs(in[1]))
                         : is_floating(dtype) ? float_formula(op, in)
                         : is_integer(dtype)  ? integer_formula(op, in)
                                              : Tensor();
  if (!formula.defined())
    ir::fail<Error>("TFLite has no operator for '{}' on {}", op.name, name_of(dtype));
  return writer(formula);
}

}  // namespace croton::tflite
