// `quantize` and `dequantize`, as the scales of slots.

#include "quantization/in_integers.hpp"
#include "tflite/export/fusing.hpp"
#include "tflite/export/writer.hpp"

namespace croton::tflite {
namespace {

using quantization::Clipped;
using quantization::Dequantized;
using quantization::Grid;

Grid grid_in(const Slot& slot, quantization::Rounding rounding) {
  return Grid::of(slot.scaling.scales, slot.scaling.zeros, slot.dtype, -1, rounding);
}

bool holds_bytes(const Slot& slot) {
  return slot.scaling.scales.size() == 1 && itemsize(slot.dtype) == 1;
}

/// The type and the scale of a slot on the grid.
Slot slot_on(const Grid& grid, DType bytes) {
  Slot slot{grid.zero.dtype(), {}, scaling_of(grid)};
  if (itemsize(slot.dtype) == 1 && slot.dtype != bytes) {
    slot.scaling.zeros[0] += bytes == int8 ? -128 : 128;
    slot.dtype = bytes;
  }
  return slot;
}

Written dequantized(Writer& writer, const Tensor& integers, const Grid& grid) {
  Written x = writer(integers);
  const Slot wanted = slot_on(grid, writer.slot(x.slot).dtype);
  if (writer.slot(x.slot).scaling != wanted.scaling) {
    // RESHAPE copies the integers, whatever the scales of its slots.
    const Shape shape = writer.slot(x.slot).shape;
    x.slot =
        writer.add("RESHAPE", {x.slot, writer.sizes(shape)}, {wanted.dtype, shape, wanted.scaling});
  }
  return {writer.with_sign(x.slot, writer.draft().bytes), x.layout};
}

/// Whether one int8 operator computes the formula.
bool has_operator(const Tensor& reals, const Tensor& operand, const Slot& result) {
  const std::optional<quantization::Scaled> leaky = quantization::as_leaky_relu(reals);
  if (reals.is(operand) || (leaky && leaky->x.is(operand)) ||
      quantization::hard_swish_operand(reals).is(operand))
    return true;
  const ir::Node& node = ir::node_of(reals);
  const std::string_view name = node.attributes.scalar->name;
  if (name == "multiply") return node.inputs[0].is(node.inputs[1]) && node.inputs[0].is(operand);
  return (name == "sigmoid" || name == "tanh") && node.inputs[0].is(operand) &&
         result.scaling == fixed_scaling(name == "tanh" ? "TANH" : "LOGISTIC", result.dtype);
}

/// Any other function of one byte is looked up.
std::optional<Written> looked_up(Writer& writer, const Tensor& reals, Slot result,
                                 quantization::Rounding rounding) {
  const Tensor operand = quantization::sole_operand(reals);
  if (!operand.defined() || writer.is_constant(operand) ||
      has_operator(Clipped::of(reals).x, operand, result))
    return std::nullopt;
  const Written x = writer(operand);
  const Slot source = writer.slot(x.slot);
  if (!is_floating(operand.dtype()) || !holds_bytes(source)) return std::nullopt;
  const Array table =
      table_of(reals, operand, grid_in(source, rounding), grid_in(result, rounding));
  const Tensor bytes = writer.adopt({x.slot, ir::axis_range(std::ssize(source.shape))},
                                    {source.dtype, source.shape});
  const int places = writer.plain(ir::cast(bytes, int32) - iinfo(source.dtype).min);
  result.shape = source.shape;
  return Written{
      writer.add("GATHER", {writer.constant(table, result.scaling), places}, result, {"Gather"}),
      x.layout};
}

Written quantized(Writer& writer, const Tensor& reals, const Grid& grid) {
  Slot result = slot_on(grid, writer.draft().bytes);
  if (const auto written = looked_up(writer, reals, result, grid.rounding)) return *written;
  // Bounds that no activation has are applied to the integers.
  Clipped clipped = Clipped::of(reals);
  if (operator_for(clipped) != nullptr || !holds_bytes(result)) clipped = {reals};
  Written x = writer(clipped.x);
  const Slot source = writer.slot(x.slot);
  result.shape = source.shape;
  if (source.dtype != result.dtype || source.scaling != result.scaling) {
    const bool is_direct = holds_bytes(source) && holds_bytes(result);
    x.slot =
        writer.add("QUANTIZE", {is_direct ? x.slot : writer.plain(clipped.x, x.layout)}, result);
  }
  const auto on_result = [&](double bound) {
    return value_of(grid_in(result, grid.rounding).quantize(ir::filled({float32, {}}, bound)));
  };
  for (const auto& [op, bound, end] : {std::tuple("MAXIMUM", clipped.low, -HUGE_VAL),
                                       std::tuple("MINIMUM", clipped.high, HUGE_VAL)}) {
    if (runtime::load(on_result(bound), 0).integer == runtime::load(on_result(end), 0).integer)
      continue;
    x.slot = writer.add(op, {x.slot, writer.constant(on_result(bound), result.scaling)}, result);
  }
  return x;
}

/// Applies `convert` below any reshapes and permutations.
Tensor below_views(const Tensor& x, const std::function<Tensor(const Tensor&)>& convert) {
  std::vector<const ir::Node*> views;
  Tensor core = x;
  for (; ir::op_of(core) == ir::Op::reshape || ir::op_of(core) == ir::Op::permute;
       core = views.back()->inputs[0])
    views.push_back(&ir::node_of(core));
  core = convert(core);
  for (auto view = views.rbegin(); view != views.rend(); ++view)
    core = quantization::applied_to(**view, core);
  return core;
}

}  // namespace

ir::Graph with_grids_before_views(const ir::Graph& graph) {
  return ir::apply_deeply(graph, [](const ir::Graph& body) {
    return ir::rewrite(body, [](const ir::NodePtr& node, const ir::NodePtr&) -> Tensors {
      const bool quantizes = node->primitive == &quantization::kQuantize;
      if (!quantizes && node->primitive != &quantization::kDequantize) return {};
      const Grid grid = Grid::of(*node);
      if (grid.axis >= 0) return {};
      return {below_views(node->inputs[0], [&](const Tensor& x) {
        return quantizes ? grid.quantize(x) : grid.dequantize(x);
      })};
    });
  });
}

Scaling scaling_of(const Grid& grid) {
  Scaling scaling{quantization::numbers_in(grid.scale), quantization::numbers_in(grid.zero)};
  if (scaling.scales.empty() || scaling.zeros.empty()) return {};
  for (double& scale : scaling.scales) scale = static_cast<float>(scale);
  const std::size_t count = std::max(scaling.scales.size(), scaling.zeros.size());
  scaling.scales.resize(count, double{scaling.scales[0]});
  scaling.zeros.resize(count, double{scaling.zeros[0]});
  if (count > 1) scaling.axis = grid.axis;
  return scaling;
}

std::optional<Dequantized> on_grid(const Tensor& reals) {
  const ir::NodePtr& node = ir::pointer_of(reals);
  if (!ir::is_view(node->op)) {
    const std::optional<Dequantized> x = Dequantized::of(reals);
    return x && !scaling_of(x->grid).scales.empty() ? x : std::nullopt;
  }
  const std::optional<Dequantized> inner = on_grid(node->inputs[0]);
  if (!inner) return std::nullopt;
  const Tensor moved = quantization::before_dequantizing(
      *ir::with_inputs(node, {inner->grid.dequantize(inner->integers)}));
  return moved.defined() ? Dequantized::of(moved) : std::nullopt;
}

std::optional<Written> write_on_grid(Writer& writer, const ir::Node& node) {
  const Grid grid = Grid::of(node);
  const Scaling scaling = scaling_of(grid);
  const DType dtype = grid.zero.dtype();
  if (scaling.scales.size() != 1 ||
      (itemsize(dtype) != 1 && (dtype != int16 || scaling.zeros[0] != 0)))
    return std::nullopt;
  return node.primitive == &quantization::kQuantize ? quantized(writer, node.inputs[0], grid)
                                                    : dequantized(writer, node.inputs[0], grid);
}

}  // namespace croton::tflite
