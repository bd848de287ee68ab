// Nodes that ONNX lacks, or that runtimes lack for a type, in terms of those that they have.

#include <cmath>
#include <numbers>

#include "control/control.hpp"
#include "croton/croton.hpp"
#include "export/writer.hpp"
#include "ordering/sorting.hpp"
#include "routines/cumulative.hpp"
#include "routines/routine.hpp"
#include "spatial/sliding.hpp"

namespace croton::onnx {
namespace {

using ir::Op;

bool is_among(const ir::ScalarOp* op, std::initializer_list<std::string_view> names) {
  return op != nullptr && ir::contains(names, op->name);
}

/// The type in which the node does its arithmetic. Runtimes cover only the four main types well.
DType arithmetic_type(const ir::Node& node, DType dtype) {
  const ir::ScalarOp* op = node.attributes.scalar;
  if (runtime::is_half(dtype)) return float32;
  if (is_floating(dtype) || dtype == int32) return dtype;
  // ONNX Runtime's extremes of int64 take bit 31 for a sign.
  if (dtype == uint32 && node.op == Op::reduce && is_among(op, {"maximum", "minimum"}))
    return float64;
  if (node.op == Op::map && dtype == bool_ &&
      is_among(op, {"equal", "not_equal", "bitwise_and", "bitwise_or", "bitwise_xor",
                    "bitwise_invert"})) {
    return dtype;
  }
  const bool needs_sign =
      is_among(op, {"less", "less_equal", "maximum", "minimum", "abs", "sign", "relu",
                    "floor_divide", "remainder", "fmod", "shift_right"});
  return node.op == Op::map && dtype == uint64 && needs_sign ? dtype : int64;
}

Tensors widened(const ir::Node& node) {
  const ir::ScalarOp* op = node.attributes.scalar;
  const bool computes = (op != nullptr && op != &ir::kCast) || node.op == Op::insert ||
                        node.op == Op::routine ||
                        (node.op == Op::broadcast && node.types[0].dtype == bfloat16);
  if ((!computes && node.op != Op::composite) || node.types.size() != 1) return {};
  const DType from = node.inputs[op == &ir::kWhere ? 1 : 0].dtype();
  const DType to = arithmetic_type(node, from);
  if (from == to || (node.op == Op::composite && !is_floating(from))) return {};
  // With its top bit flipped, a uint64 is ordered as an int64.
  const bool is_extreme = node.primitive == &routines::kAccumulate
                              ? node.get<routines::Accumulating>().total > routines::Total::product
                              : is_among(op, {"maximum", "minimum"});
  const bool gives_positions = node.op == Op::routine && node.types[0].dtype != from;
  const auto ordered = [&](const Tensor& x) {
    return from == uint64 && (is_extreme || gives_positions) ? x ^ INT64_MIN : x;
  };
  Tensors inputs = node.inputs;
  for (std::size_t i = op == &ir::kWhere ? 1 : 0; i < inputs.size(); ++i) {
    if (inputs[i].dtype() == from) inputs[i] = ordered(ir::cast(inputs[i], to));
  }
  ir::Type type = node.types[0];
  const bool changes = type.dtype == from && (op == nullptr || !op->gives_bool);
  if (changes) type.dtype = to;
  const Tensor result =
      ir::output_of(ir::new_node(*node.primitive, inputs, node.attributes, {type}));
  return {changes ? ir::cast(ordered(result), from) : result};
}

/// The other operand, where one changes nothing. ONNX Runtime can break a model in removing such
/// nodes.
Tensors without_neutral_operand(const ir::Node& node) {
  const ir::ScalarOp* op = node.attributes.scalar;
  const bool scales = is_among(op, {"multiply", "chain", "masked_chain", "divide"});
  if (!scales && !is_among(op, {"add", "subtract"})) return {};
  if (ir::is_filled_with(node.inputs[1], scales ? 1 : 0)) return {node.inputs[0]};
  const bool commutes = !is_among(op, {"subtract", "divide"});
  return commutes && ir::is_filled_with(node.inputs[0], scales ? 1 : 0) ? Tensors{node.inputs[1]}
                                                                        : Tensors();
}

/// In a gradient's product, a masked zero beats infinity and NaN. Only data that holds those takes
/// the slow way.
Tensors masked_product(const ir::Node& node) {
  const auto is_finite = [](const Tensor& x) { return sum(abs(x)) < HUGE_VAL; };
  ir::Attributes plain = node.attributes;
  plain.scalar = &ir::kMultiply;
  const auto fast = [&] {
    return ir::outputs_of(ir::new_node(*node.primitive, node.inputs, plain, node.types));
  };
  const auto is_ones = [](const Tensor& x) { return ir::is_filled_with(x, 1); };
  if (node.op == Op::contract && std::ranges::any_of(node.inputs, is_ones)) return fast();
  const Tensor test = is_finite(node.inputs[0]) & is_finite(node.inputs[1]);
  return ir::cond_nodes(test, [&] {
    return std::vector{fast(), node.op == Op::contract
                                   ? Tensors{ir::contract_by_reduction(node)}
                                   : node.primitive->decompose(node.inputs, node.attributes)};
  });
}

Tensor window_by_gather(const ir::Node& node) {
  const auto [axis, count, length, stride, dilation] = ir::window_of(node);
  const Tensor positions =
      ir::iota({count, length}, 0) * stride + ir::iota({count, length}, 1) * dilation;
  const Tensor rows = ir::gather(ir::move_axis(node.inputs[0], axis, 0), {positions});
  return ir::move_axis(ir::move_axis(rows, 1, rows.ndim() - 1), 0, axis);
}

/// Leaves only what Pad does: a block within a filling.
Tensors simpler_insert(const ir::Node& node) {
  const Tensor& base = node.inputs[0];
  const Tensor& values = node.inputs[1];
  const ir::Region region = ir::region_of(node);
  const bool adds = node.attributes.scalar != nullptr;
  if (base.ndim() == 0) return {adds ? base + values : values};
  if (std::ranges::count(region.steps, 1) == base.ndim()) {
    if (adds) {
      const Tensor placed = ir::insert(ir::zeros_of(ir::type_of(base)), values, region);
      return {ir::is_filled_with(base, 0) ? placed : base + placed};
    }
    if (ir::uniform_value(base)) return {};
  }
  Tensors coordinates;
  for (const int axis : ir::axis_range(base.ndim()))
    coordinates.push_back(ir::iota(region.shape, axis) * region.steps[axis] + region.starts[axis]);
  return {ir::scatter(base, values, coordinates, node.attributes.scalar)};
}

/// Leaves only one index, into the leading axes taken as one.
Tensors with_one_index(const ir::Node& node) {
  const Tensors indices = ir::part(node.inputs, node.op == Op::gather ? 1 : 2);
  if (indices.size() == 1) return {};
  const Tensor& x = node.inputs[0];
  Tensor index = indices.empty() ? zeros({}, int64) : indices[0];
  for (int axis = 1; axis < std::ssize(indices); ++axis)
    index = index * x.shape(axis) + indices[axis];
  const Tensor rows =
      ir::reshape(x, ir::joined({ir::product(ir::part(x.shape(), 0, indices.size()))},
                                ir::part(x.shape(), indices.size())));
  if (node.op == Op::gather) return {ir::gather(rows, {index})};
  return {
      ir::reshape(ir::scatter(rows, node.inputs[1], {index}, node.attributes.scalar), x.shape())};
}

/// A running total or a recurrence, as a loop over the rows of its matrices.
Tensor running_by_scan(const ir::Node& node) {
  const int axis = node.inputs[0].ndim() - 2;
  Tensors sequences;
  for (const Tensor& input : node.inputs) sequences.push_back(ir::move_axis(input, axis, 0));
  const Size length = sequences[0].shape(0);
  sequences.push_back(ir::iota({length}));
  const bool is_total = node.primitive == &routines::kAccumulate;
  const bool upward = !is_total && node.get<routines::Recurrence>().upward;
  const auto step = [&](const Tensors& in) {
    const Tensor is_first = in.back() == 0;
    if (is_total) {
      const ir::ScalarOp& op = routines::operation_of(node.get<routines::Accumulating>().total);
      return Tensors(2, where(is_first, in[1], ir::map(op, {in[0], in[1]})));
    }
    const ir::ScalarOp& times =
        node.get<routines::Recurrence>().masked ? ir::kMaskedChain : ir::kMultiply;
    if (!upward) return Tensors(2, in[2] + where(is_first, 0, ir::map(times, {in[1], in[0]})));
    const Tensor y = in[0] + in[2];
    return Tensors{ir::map(times, {in[1], y}), y};
  };
  const Tensor start = ir::zeros_of({sequences[0].dtype(), ir::part(sequences[0].shape(), 1)});
  return ir::move_axis(ir::scan_nodes(step, {start}, sequences, length, upward)[1], 0, axis);
}

Tensor search_by_counting(const ir::Node& node) {
  const Tensor sorted = expand_dims(node.inputs[0], -2);
  const Tensor values = expand_dims(node.inputs[1], -1);
  const Tensor before = node.get<routines::Searching>().from_right
                            ? (sorted <= values) | isnan(values)
                            : (sorted < values) | (isnan(values) & ~isnan(sorted));
  return count_nonzero(before, {.axis = -1});
}

/// ONNX Runtime has no Erf for float64.
Tensor erf_by_series(const Tensor& x) {
  constexpr int kTerms = 13;
  Tensor series = Operand(1.0 / (2 * kTerms + 1));
  for (int n = kTerms; n > 0; --n) series = 1.0 / (2 * n - 1) - x * x * series / n;
  return where(abs(x) < 0.5, 2 * std::numbers::inv_sqrtpi * x * series,
               sign(x) * (1 - erfc(abs(x))));
}

}  // namespace

Tensor float_formula(const ir::ScalarOp& op, const Tensors& in) {
  const Tensor& x = in.front();
  const Tensor& y = in.back();
  const std::string_view name = op.name;
  if (op.expand != nullptr) return op.expand(in);
  if (name == "masked_chain") return where((x == 0) | (y == 0), 0, x * y);
  if (name == "trunc") return where(x < 0, ceil(x), floor(x));
  if (name == "copysign")
    return abs(x) * ir::cast(where((y < 0) | (1 / y < 0), -1.0, 1.0), x.dtype());
  if (name == "exp_of_square") {
    const double grid = x.dtype() == float64 ? 0x1p20 : 0x1p7;
    const Tensor head = rint(x * grid) / grid;  // Its square is exact.
    return exp(y * head * head) * exp(y * (x - head) * (x + head));
  }
  if (name == "exp2") return pow(2, x);
  if (name == "log2") return log(x) / std::numbers::ln2;
  if (name == "log10") return log(x) / std::numbers::ln10;
  if (name == "erf") return erf_by_series(x);
  // These two cancel the rounding of their first step.
  if (name == "log1p") {
    const Tensor u = 1 + x;
    return where(u == 1, x, where(abs(x) < 0.5, log(u) * (x / (u - 1)), log(u)));
  }
  if (name == "expm1") {
    const Tensor u = exp(x);
    return where(u == 1, x, where(abs(x) < 0.5, (u - 1) * (x / log(u)), u - 1));
  }
  if (name == "cbrt") return sign(x) * pow(abs(x), 1.0 / 3);
  // ONNX Runtime has no Cos for float64. The first form is the accurate one near the zeros.
  if (name == "cos")
    return where(abs(sin(x)) > 0.5, sin(2 * x) / (2 * sin(x)), 1 - 2 * square(sin(x / 2)));
  if (name == "gamma") {
    const Tensor size = exp(gammaln(x));
    const Tensor signed_size = where((x < 0) & (fmod(floor(x), 2) != 0), -size, size);
    return where(x == 0, 1 / x, where((x < 0) & (x == floor(x)), NAN, signed_size));
  }
  if (name != "remainder" && name != "floor_divide")
    ir::fail<Error>("ONNX has no operator for '{}'", name);
  const Tensor rest = fmod(x, y);
  const Tensor crosses = (rest != 0) & ((rest < 0) != (y < 0));
  if (name == "remainder") return where(crosses, rest + y, rest);
  return where(y == 0, x / y, rint((x - rest) / y) - ir::cast(crosses, x.dtype()));
}

Tensors in_simpler_terms(const ir::Node& node) {
  const ir::ScalarOp* op = node.attributes.scalar;
  if (node.op == Op::after) return {node.inputs[0]};
  if (Tensors same = node.op == Op::map ? without_neutral_operand(node) : Tensors(); !same.empty())
    return same;
  if (node.op == Op::reduce && node.inputs[0].dtype() == bool_ && op != &ir::kAdd) {
    const auto some = [&](const Tensor& x) { return ir::reduce(ir::kAdd, x, ir::axes_of(node)); };
    return {op == &ir::kMaximum ? some(node.inputs[0]) : ~some(~node.inputs[0])};
  }
  if (Tensors wide = widened(node); !wide.empty()) return wide;
  if (op == &ir::kMaskedChain && node.op != Op::map) return masked_product(node);
  if (node.op == Op::window) return {window_by_gather(node)};
  if (node.op == Op::insert) return simpler_insert(node);
  if (node.op == Op::gather || node.op == Op::scatter) return with_one_index(node);
  if (node.primitive == &routines::kSearchSorted) return {search_by_counting(node)};
  const bool is_sum = node.primitive == &routines::kAccumulate &&
                      node.get<routines::Accumulating>().total == routines::Total::sum;
  if (!is_sum &&
      (node.primitive == &routines::kAccumulate || node.primitive == &routines::kRecurrence))
    return {running_by_scan(node)};
  return {};
}

}  // namespace croton::onnx
