#include "import/knowledge.hpp"

#include <bit>
#include <cmath>

#include "interpreter/effort.hpp"
#include "interpreter/interpreter.hpp"
#include "ir/build.hpp"
#include "ir/shared_state.hpp"
#include "program/program.hpp"
#include "quantization/grid.hpp"
#include "values/extents.hpp"

namespace croton::onnx {
namespace {

using Fractions = std::vector<Fraction>;

constexpr std::int64_t kMostEvaluated = 1 << 14;
/// Small operands and results may have much between them, as in a convolution with wide padding.
constexpr double kMostEffort = 1 << 20;
constexpr double kEffortPerNode = 256;
constexpr std::int64_t kFew = 64;
constexpr std::int64_t kLargestBottom = 1024;
/// Products of sums grow exponentially.
constexpr std::size_t kMostTerms = 32;

bool has_at_most(const Shape& shape, std::int64_t limit) {
  if (!ir::is_static(shape)) return false;
  double count = 1;
  for (const Size& size : shape) count *= static_cast<double>(size.value());
  return count <= static_cast<double>(limit);
}

bool is_evaluable(const ir::Node& node) {
  return node.types.size() == 1 && !ir::is_control_flow(node.op) &&
         has_at_most(node.types[0].shape, kMostEvaluated);
}

bool shows_dequantized(Tensor x) {
  while (ir::is_view(ir::op_of(x))) x = ir::node_of(x).inputs[0];
  return ir::node_of(x).primitive == &quantization::kDequantize;
}

/// 1 if the size is above 0, else 0.
Size is_positive(const Size& size) { return minimum(maximum(size, Size(0)), Size(1)); }
Size magnitude(const Size& size) { return maximum(size, Size(0)) * 2 - size; }
Size truncated(const Size& a, const Size& b) {
  return (maximum(a, Size(0)) / magnitude(b) - maximum(-a, Size(0)) / magnitude(b)) *
         (ir::provably_nonnegative(b) ? Size(1) : is_positive(b) * 2 - 1);
}

std::optional<Size> apply_to_sizes(std::string_view op, const Size& a, const Size& b, bool bools) {
  if (op == "maximum" || (bools && op == "bitwise_or")) return maximum(a, b);
  if (op == "minimum" || (bools && op == "bitwise_and")) return minimum(a, b);
  if (op == "equal") return 1 - is_positive(a - b) - is_positive(b - a);
  if (op == "not_equal" || (bools && op == "bitwise_xor"))
    return is_positive(a - b) + is_positive(b - a);
  if (op == "less") return is_positive(b - a);
  if (op == "less_equal") return 1 - is_positive(a - b);
  if (bools) return op == "bitwise_invert" ? std::optional(1 - a) : std::nullopt;
  if (op == "negative") return -a;
  if (op == "abs") return magnitude(a);
  if (b == 0) return std::nullopt;
  if (op == "floor_divide") return a / b;
  if (op == "remainder") return a % b;
  if (op == "fmod") return a - truncated(a, b) * b;
  return std::nullopt;
}

/// Only what floats too compute exactly, for sizes of any likely magnitude.
std::optional<Fraction> apply(std::string_view op, const Fractions& in, DType from, DType to) {
  const Fraction& a = in.front();
  const Fraction& b = in.back();
  if (op == "cast" && to == bool_) return Fraction{is_positive(a.top) + is_positive(-a.top)};
  if (op == "cast" && is_floating(to)) return a;
  if (op == "cast" || op == "trunc") return Fraction{truncated(a.top, a.bottom)};
  if (op == "floor") return Fraction{a.top / a.bottom};
  if (op == "ceil") return Fraction{(a.top + (a.bottom - 1)) / a.bottom};
  if (op == "where" && a.top.is_static()) return a.top != 0 ? in[1] : in[2];
  const auto is_exact = [](const Fraction& x) {
    return x.bottom <= kLargestBottom && std::has_single_bit(static_cast<std::uint64_t>(x.bottom));
  };
  if (!std::ranges::all_of(in, is_exact)) return std::nullopt;
  if (from != bool_) {
    const std::int64_t bottom = a.bottom * b.bottom;
    if (op == "add") return Fraction{a.top * b.bottom + b.top * a.bottom, bottom};
    if (op == "subtract") return Fraction{a.top * b.bottom - b.top * a.bottom, bottom};
    if (op == "multiply") return Fraction{a.top * b.top, bottom};
    if (op == "divide" && b.top.is_static() && b.top.value() > 0)
      return Fraction{a.top * b.bottom, (b.top * a.bottom).value()};
  }
  if (std::ranges::any_of(in, [](const Fraction& x) { return x.bottom != 1; })) return std::nullopt;
  if (op == "where") return Fraction{b.top + a.top * (in[1].top - b.top)};
  const std::optional<Size> size = apply_to_sizes(op, a.top, b.top, from == bool_);
  return size ? std::optional(Fraction{*size}) : std::nullopt;
}

/// Thrown where a node's elements cannot be expressed.
[[noreturn]] void give_up() { throw Error("not an expression of sizes"); }

template <class T>
T required(std::optional<T> value) {
  if (!value) give_up();
  return *std::move(value);
}

Fractions fractions_of(const Known& known) {
  if (!known.is_numeric()) return known.fractions;
  Fractions fractions;
  for (std::int64_t i = 0; i < known.array.size(); ++i) {
    const runtime::Number number = runtime::load(known.array, i);
    fractions.push_back(is_floating(known.array.dtype()) ? required(as_fraction(number.real))
                                                         : Fraction{number.integer});
  }
  return fractions;
}

Fractions moved(const ir::Node& node, const std::vector<const Known*>& inputs) {
  Fractions table;
  ir::Arrays indices;
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    if (i < moved_inputs(node)) {
      table = ir::joined(std::move(table), fractions_of(*inputs[i]));
    } else {
      if (!inputs[i]->is_numeric()) give_up();
      indices.push_back(inputs[i]->array);
    }
  }
  Fractions result;
  for (const std::int64_t position : positions_moved(node, indices))
    result.push_back(table[position]);
  return result;
}

Fractions evaluate_fractions(const ir::Node& node, const std::vector<const Known*>& inputs) {
  const DType to = node.types[0].dtype;
  const bool holds_sizes = to == bool_ || to == int32 || to == int64 || to >= float32;
  if (!holds_sizes || !is_few(node.types[0].shape)) give_up();
  if (moved_inputs(node) > 0) return moved(node, inputs);
  const ir::ScalarOp* op = node.attributes.scalar;
  const auto combine = [&](const Fractions& operands) {
    Fraction result = required(apply(op->name, operands, node.inputs.back().dtype(), to));
    if (ir::Polynomial::terms_of(result.top).size() > kMostTerms) give_up();
    return result;
  };
  std::vector<Fractions> columns;
  columns.reserve(inputs.size());
  for (const Known* input : inputs) columns.push_back(fractions_of(*input));
  if (node.op == ir::Op::reduce && ir::product(node.types[0].shape) == 1) {
    Fraction total = columns[0][0];
    for (const Fraction& next : ir::part(columns[0], 1)) total = combine({total, next});
    return {total};
  }
  if (node.op != ir::Op::map) give_up();
  Fractions result;
  for (std::size_t i = 0; i < columns[0].size(); ++i) {
    Fractions operands;
    for (const Fractions& column : columns) operands.push_back(column[i]);
    result.push_back(combine(operands));
  }
  return result;
}

Known known_from(Fractions fractions, const ir::Type& type) {
  if (!std::ranges::all_of(fractions, &Size::is_static, &Fraction::top))
    return {.fractions = std::move(fractions)};
  const Array array = Array::empty(type.dtype, ir::value_of(type.shape, {}));
  for (std::int64_t i = 0; i < array.size(); ++i) {
    const std::int64_t top = fractions[i].top.value();
    runtime::store(array, i,
                   {static_cast<double>(top) / static_cast<double>(fractions[i].bottom), top});
  }
  return {.array = array};
}

Array evaluate_numbers(const ir::NodePtr& node, const std::vector<const Known*>& inputs,
                       NodeBudget& budget) {
  Tensors constants;
  for (const Known* input : inputs) constants.push_back(ir::constant_node(input->array));
  const ir::Graph graph{.outputs = ir::outputs_of(ir::with_inputs(node, constants))};
  const ir::Graph core = ir::to_core(graph);
  const double effort = ir::effort_of(core);
  if (effort > kMostEffort) give_up();
  budget.spend(effort / kEffortPerNode);
  ir::SizeMap sizes;
  return ir::Interpreter(core).run({}, sizes)[0];
}

}  // namespace

bool is_few(const Shape& shape) { return has_at_most(shape, kFew); }

Shape sizes_in(const Known& known) {
  Shape sizes;
  for (const Fraction& fraction : fractions_of(known)) sizes.push_back(fraction.top);
  return sizes;
}

std::size_t moved_inputs(const ir::Node& node) {
  if (node.attributes.scalar != nullptr || node.op < ir::Op::reshape || node.op > ir::Op::scatter ||
      node.op == ir::Op::checked_index) {
    return 0;
  }
  if (node.op == ir::Op::concatenate) return node.inputs.size();
  return node.op == ir::Op::insert || node.op == ir::Op::scatter ? 2 : 1;
}

Integers positions_moved(const ir::Node& node, const ir::Arrays& indices) {
  ir::Arrays arrays;
  std::int64_t next = 0;
  for (const Tensor& source : ir::part(node.inputs, 0, moved_inputs(node))) {
    arrays.push_back(Array::empty(int64, ir::value_of(source.shape(), {})));
    for (std::int64_t& position : arrays.back().values<std::int64_t>()) position = next++;
  }
  arrays = ir::joined(std::move(arrays), indices);
  const ir::NodePtr mover =
      ir::new_node(*node.primitive, node.inputs, node.attributes, {{int64, node.types[0].shape}});
  ir::SizeMap sizes;
  const Array positions = node.primitive->evaluate({*mover, arrays, sizes})[0];
  return {positions.values<std::int64_t>().begin(), positions.values<std::int64_t>().end()};
}

std::optional<Fraction> as_fraction(double number) {
  for (std::int64_t bottom = 1; bottom <= kLargestBottom; bottom *= 2) {
    const double top = number * static_cast<double>(bottom);
    if (top == std::floor(top) && std::abs(top) < 0x1p24)
      return Fraction{static_cast<std::int64_t>(top), bottom};
  }
  return std::nullopt;
}

Tensor sizes_as_tensor(const Shape& sizes) {
  if (ir::is_static(sizes)) return ir::constant_node(Array::from(ir::value_of(sizes, {})));
  Tensors parts;
  for (const Size& size : sizes) parts.push_back(ir::reshape(ir::size_value(size), {1}));
  return parts.size() == 1 ? parts[0] : ir::concatenate(parts, 0);
}

std::optional<Known> Knowledge::derive(const ir::NodePtr& node) const {
  if (node->op == ir::Op::constant) return Known{.array = ir::array_of(*node)};
  if (!is_evaluable(*node)) return std::nullopt;
  const ir::Type& type = node->types[0];
  if (ir::product(type.shape) == 0) return known_from({}, type);
  if (node->op == ir::Op::size) return known_from({{node->get<ir::OneSize>().size}}, type);
  if (node->op == ir::Op::shared && is_floating(type.dtype) && is_few(type.shape))
    return Known{.array = ir::state_of(*node).value, .uses_shared = true};
  const bool is_leaf = node->inputs.empty() && node->op != ir::Op::iota;
  if (is_leaf || !ir::is_static(ir::sizes_of(*node))) return std::nullopt;

  std::vector<const Known*> inputs;
  for (const Tensor& input : node->inputs) {
    const std::optional<Known>& fact = facts_.at(input);
    if (!fact || !has_at_most(input.shape(), kMostEvaluated)) return std::nullopt;
    inputs.push_back(&*fact);
  }
  if (node->op == ir::Op::after) return *inputs[0];
  try {
    Known known = std::ranges::all_of(inputs, &Known::is_numeric)
                      ? Known{.array = evaluate_numbers(node, inputs, budget_)}
                      : known_from(evaluate_fractions(*node, inputs), type);
    known.uses_shared = std::ranges::any_of(inputs, &Known::uses_shared);
    return known;
  } catch (const FormatError&) {
    throw;
  } catch (const Error&) {
    // If the node itself fails, it does so again when a call reaches it.
    return std::nullopt;
  }
}

const Known* Knowledge::find(const Tensor& x) {
  const auto is_settled = [&](const ir::Node& node) { return facts_.contains({node, 0}); };
  const auto is_boundary = [&](const ir::Node& node) {
    return is_settled(node) || !is_evaluable(node);
  };
  for (const ir::NodePtr& node : ir::topological_order({x}, is_boundary)) {
    if (is_settled(*node)) continue;
    nodes_.push_back(node);
    for (const Tensor& output : ir::outputs_of(node)) facts_[output] = derive(node);
  }
  const std::optional<Known>& fact = facts_.at(x);
  return fact ? &*fact : nullptr;
}

Tensor Knowledge::simplified(const Tensor& x) {
  if (!is_few(x.shape()) || ir::uniform_value(x)) return x;
  // As floats, a small weight or bias would take its layer out of the integers.
  if (shows_dequantized(x)) return x;
  const Known* known = find(x);
  // An empty tensor is known without a look at its inputs, whose checks must stay.
  if (known == nullptr || known->uses_shared || x.size() == 0) return x;
  if (known->is_numeric()) return ir::constant_node(known->array);
  if (x.dtype() != int64) return x;
  const Shape sizes = sizes_in(*known);
  return x.ndim() == 0 ? ir::size_value(sizes[0]) : ir::reshape(sizes_as_tensor(sizes), x.shape());
}

}  // namespace croton::onnx
