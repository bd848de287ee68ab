#include "quantization/activations.hpp"

#include "croton/operators.hpp"
#include "croton/type_info.hpp"
#include "interpreter/interpreter.hpp"
#include "ir/rewrite.hpp"
#include "primitives/core.hpp"
#include "program/program.hpp"

namespace croton::quantization {
namespace {

constexpr int kLongestFormula = 32;

/// Null unless the tensor is that operation.
const ir::Node* as_map(const Tensor& x, std::string_view name) {
  const ir::Node& node = ir::node_of(x);
  return node.op == ir::Op::map && node.attributes.scalar->name == name ? &node : nullptr;
}

/// The other operand and the number, if the tensor is that operation with a number.
std::optional<std::pair<Tensor, double>> with_number(const Tensor& x, std::string_view name) {
  const ir::Node* node = as_map(x, name);
  if (node == nullptr) return std::nullopt;
  for (const int place : {1, 0}) {
    const std::optional<double> number = filling_of(node->inputs[place]);
    if (number && (place == 1 || node->attributes.scalar->commutes))
      return std::pair(node->inputs[1 - place], *number);
  }
  return std::nullopt;
}

bool is_near(double a, double b) { return std::abs(a - b) <= 1e-6 * std::abs(b); }

/// Whether `gate * factor` is clip(x + 3, 0, 6) / 6.
bool is_hard_sigmoid(const Tensor& gate, double factor, const Tensor& x) {
  const Scaled outer = Scaled::of(gate);
  const Clipped clipped = Clipped::of(outer.x);
  const Scaled middle = Scaled::of(clipped.x);
  const auto sum = with_number(middle.x, "add");
  if (!sum || clipped.low != 0) return false;
  const Scaled inner = sum->first.is(x) ? Scaled{x} : Scaled::of(sum->first);
  const double slope = inner.factor * middle.factor;
  return inner.x.is(x) && slope > 0 && is_near(sum->second, 3 * inner.factor) &&
         is_near(clipped.high, 6 * slope) && is_near(factor * outer.factor * slope, 1.0 / 6);
}

/// A product by a positive float, with 15 bits of its fraction.
struct ShortFactor {
  explicit ShortFactor(float factor) {
    fraction =
        std::min<std::int64_t>(std::llround(std::frexp(factor, &exponent) * 0x1p15), INT16_MAX);
  }
  std::int64_t times_fraction(std::int64_t x) const { return (x * fraction + (1 << 14)) >> 15; }
  /// Halves go away from 0.
  std::int64_t shifted_down(std::int64_t x) const {
    const int shift = std::clamp(-exponent, 0, 31);
    return (x + (((std::int64_t{1} << shift) - (x < 0 ? 1 : 0)) >> 1)) >> shift;
  }

  std::int64_t fraction = 0;
  int exponent = 0;
};

/// TFLite computes it in 16 bits, which is often a step from the nearest.
std::int64_t hard_swish_steps(std::int64_t steps, const ShortFactor& to_gate,
                              const ShortFactor& to_result) {
  const auto raised = [](std::int64_t x, int bits) {
    return std::clamp<std::int64_t>(x << std::clamp(bits, 0, 31), INT16_MIN, INT16_MAX);
  };
  const std::int64_t fine = steps * 128;
  // From -1 to 1 as x goes from -3 to 3.
  std::int64_t gate = to_gate.times_fraction(raised(fine, to_gate.exponent - 1));
  gate = to_gate.exponent > 0 ? raised(gate, 1) : to_gate.shifted_down(gate);
  const std::int64_t share = (gate + (1 << 15)) >> 1;
  return to_result.shifted_down(share * to_result.times_fraction(fine) / (1 << 15));
}

std::optional<Array> hard_swish_table(const Grid& source, const Grid& result) {
  const float fine = static_cast<float>(numbers_in(source.scale)[0]) / 128;
  const float ratio = fine / static_cast<float>(numbers_in(result.scale)[0]);
  if (!(ratio < 1) || itemsize(result.zero.dtype()) != 1) return std::nullopt;
  const ShortFactor to_gate(fine / (3.0F / 32768));
  const std::int64_t lowest =
      iinfo(source.zero.dtype()).min - std::llround(numbers_in(source.zero)[0]);
  std::vector<double> table(256, numbers_in(result.zero)[0]);
  for (int i = 0; i < 256; ++i)
    table[i] += static_cast<double>(hard_swish_steps(lowest + i, to_gate, ShortFactor(ratio)));
  return Array::from(table).astype(result.zero.dtype());
}

bool ends_formula(const ir::Node& node) { return node.op != ir::Op::map; }

}  // namespace

std::optional<double> filling_of(const Tensor& x) {
  const std::optional<runtime::Number> number =
      is_floating(x.dtype()) ? ir::uniform_value(x) : std::nullopt;
  return number && !std::isnan(number->real) ? std::optional(number->real) : std::nullopt;
}

Clipped Clipped::of(const Tensor& reals) {
  Clipped found{reals};
  const auto within = [&](double bound) { return std::clamp(bound, found.low, found.high); };
  for (int depth = 0; depth < 4; ++depth) {
    if (const ir::Node* relu = as_map(found.x, "relu")) {
      found = {relu->inputs[0], within(0), found.high};
    } else if (const auto raised = with_number(found.x, "maximum")) {
      found = {raised->first, within(raised->second), found.high};
    } else if (const auto lowered = with_number(found.x, "minimum")) {
      found = {lowered->first, found.low, within(lowered->second)};
    }
  }
  return found;
}

Scaled Scaled::of(const Tensor& reals) {
  if (const auto product = with_number(reals, "multiply")) return {product->first, product->second};
  if (const auto quotient = with_number(reals, "divide"))
    return {quotient->first, 1 / quotient->second};
  return {reals};
}

std::optional<Scaled> as_leaky_relu(const Tensor& reals) {
  const ir::Node* product = as_map(reals, "multiply");
  const ir::Node* slope = product != nullptr ? as_map(product->inputs[1], "where") : nullptr;
  const ir::Node* test = slope != nullptr ? as_map(slope->inputs[0], "less") : nullptr;
  if (test == nullptr || filling_of(test->inputs[0]) != 0 ||
      !test->inputs[1].is(product->inputs[0]) || filling_of(slope->inputs[1]) != 1)
    return std::nullopt;
  const std::optional<double> factor = filling_of(slope->inputs[2]);
  return factor ? std::optional(Scaled{product->inputs[0], *factor}) : std::nullopt;
}

Tensor hard_swish_operand(const Tensor& reals) {
  const Scaled whole = Scaled::of(reals);
  const ir::Node* product = as_map(whole.x, "multiply");
  for (int i = 0; product != nullptr && i < 2; ++i) {
    if (is_hard_sigmoid(product->inputs[1 - i], whole.factor, product->inputs[i]))
      return product->inputs[i];
  }
  return {};
}

Tensor sole_operand(const Tensor& reals) {
  int length = 0;
  const auto is_end = [&](const ir::Node& node) {
    return ends_formula(node) || ++length > 2 * kLongestFormula;
  };
  Tensor operand;
  for (const ir::NodePtr& node : ir::topological_order({reals}, is_end)) {
    for (const Tensor& input : ends_formula(*node) ? Tensors() : node->inputs) {
      if (!ends_formula(ir::node_of(input)) || ir::uniform_value(input) || input.is(operand))
        continue;
      if (operand.defined()) return {};
      operand = input;
    }
  }
  return length <= kLongestFormula ? operand : Tensor();
}

Array table_of(const Tensor& reals, const Tensor& operand, const Grid& source, const Grid& result) {
  if (result.rounding == Rounding::tflite && hard_swish_operand(reals).is(operand)) {
    if (const std::optional<Array> table = hard_swish_table(source, result)) return *table;
  }
  const Shape shape{256};
  const DType byte = source.zero.dtype();
  ir::Images on_bytes;
  on_bytes.set(operand, source.dequantize(ir::cast(ir::iota(shape) + iinfo(byte).min, byte)));
  for (const ir::NodePtr& node : ir::topological_order({reals}, ends_formula)) {
    if (ends_formula(*node)) continue;
    Tensors inputs;
    for (const Tensor& input : node->inputs) {
      inputs.push_back(
          on_bytes.has(input)
              ? on_bytes(input)
              : ir::broadcast(ir::literal(*ir::uniform_value(input), input.dtype()), shape));
    }
    on_bytes.set(*node,
                 ir::new_node(ir::kMap, inputs, node->attributes, {{node->types[0].dtype, shape}}));
  }
  ir::SizeMap sizes;
  return ir::Interpreter(ir::to_core({.outputs = {result.quantize(on_bytes(reals))}}))
      .run({}, sizes)[0];
}

}  // namespace croton::quantization
