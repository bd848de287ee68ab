// Scalar operations as ONNX's elementwise operators.

#include "croton/croton.hpp"
#include "export/writer.hpp"
#include "ir/build.hpp"

namespace croton::onnx {
namespace {

/// The operator for each kind of operand, or null. One for float32 alone is so in ONNX Runtime.
struct Spelling {
  std::string_view name;
  const char* for_float32;
  const char* for_float64 = nullptr;
  const char* for_integers = nullptr;
  const char* for_bools = nullptr;
};

constexpr Spelling everywhere(std::string_view name, const char* op) {
  return {name, op, op, op, op};
}
constexpr Spelling for_floats(std::string_view name, const char* op) { return {name, op, op}; }

constexpr Spelling kSpellings[] = {
    everywhere("where", "Where"),
    everywhere("add", "Add"),
    everywhere("subtract", "Sub"),
    everywhere("negative", "Neg"),
    everywhere("multiply", "Mul"),
    everywhere("chain", "Mul"),
    for_floats("maximum", "Max"),
    for_floats("minimum", "Min"),
    everywhere("abs", "Abs"),
    everywhere("pow", "Pow"),
    everywhere("equal", "Equal"),
    everywhere("less", "Less"),
    everywhere("less_equal", "LessOrEqual"),
    for_floats("sign", "Sign"),
    for_floats("relu", "Relu"),
    for_floats("divide", "Div"),
    for_floats("sqrt", "Sqrt"),
    for_floats("exp", "Exp"),
    for_floats("log", "Log"),
    for_floats("tanh", "Tanh"),
    for_floats("sigmoid", "Sigmoid"),
    for_floats("sin", "Sin"),
    for_floats("floor", "Floor"),
    for_floats("ceil", "Ceil"),
    for_floats("rint", "Round"),
    {"cos", "Cos"},
    {"tan", "Tan"},
    {"asin", "Asin"},
    {"acos", "Acos"},
    {"atan", "Atan"},
    {"sinh", "Sinh"},
    {"cosh", "Cosh"},
    {"asinh", "Asinh"},
    {"acosh", "Acosh"},
    {"atanh", "Atanh"},
    {"softplus", "Softplus"},
    {"erf", "Erf"},
    {"bitwise_and", nullptr, nullptr, "BitwiseAnd", "And"},
    {"bitwise_or", nullptr, nullptr, "BitwiseOr", "Or"},
    {"bitwise_xor", nullptr, nullptr, "BitwiseXor", "Xor"},
    {"bitwise_invert", nullptr, nullptr, "BitwiseNot", "Not"},
};

const char* operator_for(std::string_view name, DType dtype) {
  const auto* row = std::ranges::find(kSpellings, name, &Spelling::name);
  if (row == std::end(kSpellings)) return nullptr;
  if (is_floating(dtype)) return dtype == float32 ? row->for_float32 : row->for_float64;
  return dtype == bool_ ? row->for_bools : row->for_integers;
}

/// Broadcasts are left to the operator, as long as one operand has the whole shape.
Names operands(Writer& writer, const Tensors& in) {
  Names names;
  for (const Tensor& x : in) names.push_back(writer.unexpanded(x));
  const auto is_broadcast = [](const Tensor& x) { return ir::op_of(x) == ir::Op::broadcast; };
  if (std::ranges::all_of(in, is_broadcast)) names[0] = writer(in[0]);
  return names;
}

Tensor applied(Writer& writer, const char* op, const Tensors& in, Attributes attributes = {}) {
  return writer.adopt(writer.add(op, operands(writer, in), std::move(attributes)),
                      ir::type_of(in[0]));
}

/// ONNX leaves a divisor of 0 undefined, and one of -1 can trap.
Tensor integer_division(Writer& writer, std::string_view name, const Tensor& a, const Tensor& b) {
  const std::optional<runtime::Number> known = ir::uniform_value(b);
  if (known && known->integer > 0 && name != "fmod") {
    Tensor rest = applied(writer, "Mod", {a, b});
    if (name == "remainder") return rest;
    return applied(writer, "Div", {a, b}) - ir::cast((a < 0) & (rest != 0), a.dtype());
  }
  const Tensor flips = is_unsigned(b.dtype()) ? zeros_like(b, bool_) : b == -1;
  const Tensor quotient =
      where(flips, 0 - a, applied(writer, "Div", {a, where((b == 0) | flips, 1, b)}));
  const Tensor rest = a - quotient * b;
  const Tensor crosses = (rest != 0) & ((rest < 0) != (b < 0));
  if (name == "floor_divide") return where(b == 0, 0, quotient - ir::cast(crosses, a.dtype()));
  return where(b == 0, 0, name == "fmod" ? rest : where(crosses, rest + b, rest));
}

/// BitShift takes only unsigned integers, and counts below their width.
Tensor shifted(Writer& writer, bool left, const Tensor& a, const Tensor& b) {
  const Tensor sign = left ? zeros_like(a) : 0 - ir::cast(a < 0, a.dtype());
  const Tensor count = ir::cast(b, uint64);
  const Tensor moved = applied(writer, "BitShift", {ir::cast(a ^ sign, uint64), count & 63},
                               {{"direction", std::string(left ? "LEFT" : "RIGHT")}});
  return where(count < 64, ir::cast(moved, a.dtype()), 0) ^ sign;
}

Tensor integer_formula(Writer& writer, std::string_view name, const Tensors& in) {
  const Tensor& a = in.front();
  if (name == "floor" || name == "ceil" || name == "trunc") return a;
  // ONNX Runtime's Max and Min of int64 take bit 31 for a sign.
  if (name == "maximum") return where(a < in[1], in[1], a);
  if (name == "minimum") return where(a < in[1], a, in[1]);
  if (name == "relu") return maximum(a, 0);
  if (name == "sign") return ir::cast(a > 0, a.dtype()) - ir::cast(a < 0, a.dtype());
  if (name.starts_with("shift")) return shifted(writer, name == "shift_left", a, in.back());
  if (name == "floor_divide" || name == "remainder" || name == "fmod")
    return integer_division(writer, name, a, in.back());
  ir::fail<Error>("ONNX cannot reproduce Croton's random numbers");
}

bool is_normal_distribution_of(const Tensor& y, const Tensor& x) {
  const ir::Node& node = ir::node_of(y);
  return node.op == ir::Op::map && node.attributes.scalar->name == "ndtr" && node.inputs[0].is(x);
}

}  // namespace

std::string write_map(Writer& writer, const ir::Node& node) {
  const ir::ScalarOp& op = *node.attributes.scalar;
  const Tensors& in = node.inputs;
  const DType dtype = in.back().dtype();
  if (&op == &ir::kCast)
    return writer.add("Cast", writer(in), {{"to", std::int64_t{code_of(node.types[0].dtype)}}});
  if (std::string layer = write_quantized_layer(writer, node); !layer.empty()) return layer;
  if (op.name == "stop_gradient") return writer(in[0]);
  if (op.name == "not_equal") return writer.add("Not", {writer.add("Equal", operands(writer, in))});
  const bool is_product = &op == &ir::kMultiply || &op == &ir::kMaskedChain;
  if (is_product && dtype == float32 && is_normal_distribution_of(in[1], in[0]))
    return writer.add("Gelu", {writer(in[0])});
  if (const char* name = operator_for(op.name, dtype))
    return writer.add(name, operands(writer, in));
  if (!is_floating(dtype)) return writer(integer_formula(writer, op.name, in));
  if (op.name == "fmod")
    return writer.add("Mod", operands(writer, in), {{"fmod", std::int64_t{1}}});
  return writer(float_formula(op, in));
}

}  // namespace croton::onnx
