// Core nodes as TFLite's operators.

#include "export/writer.hpp"
#include "ordering/sorting.hpp"
#include "primitives/core.hpp"
#include "routines/cumulative.hpp"
#include "tflite/export/writer.hpp"
#include "tflite/format/elements.hpp"

namespace croton::tflite {
namespace {

using ir::Op;

constexpr std::size_t kMostSlicedAxes = 5;

Written in_order(int slot, const ir::Node& node) {
  return {slot, ir::axis_range(std::ssize(node.types[0].shape))};
}

int place_of(const Layout& layout, int axis) { return ir::positions_in(layout, {axis})[0]; }

/// `x` as it is written, with its axes numbered anew.
Written renumbered(Written x, const std::function<int(int)>& number_of) {
  for (int& axis : x.layout) axis = axis == kFiller ? kFiller : number_of(axis);
  return x;
}

Written write_reshape(Writer& writer, const Tensor& x, const Shape& shape) {
  const auto long_axes = [](const Shape& sizes) {
    std::vector<int> axes = ir::axis_range(std::ssize(sizes));
    std::erase_if(axes, [&](int axis) { return sizes[axis] == 1; });
    return axes;
  };
  const std::vector<int> from = long_axes(x.shape());
  const std::vector<int> to = long_axes(shape);
  if (ir::picked(x.shape(), from) != ir::picked(shape, to)) {
    const int source = writer.movable(x, ir::axis_range(x.ndim()));
    return {writer.reshaped(source, shape), ir::axis_range(std::ssize(shape))};
  }
  return renumbered(
      writer(x), [&](int axis) { return x.shape(axis) == 1 ? kFiller : to[place_of(from, axis)]; });
}

Written write_broadcast(Writer& writer, const ir::Node& node) {
  const Tensor x =
      unbroadcast(ir::broadcast(node.inputs[0], node.types[0].shape, ir::axes_of(node)));
  const Shape& shape = node.types[0].shape;
  if (x.shape() == shape) return writer(x);
  const int source = writer.movable(x, ir::axis_range(x.ndim()));
  return in_order(
      writer.add("BROADCAST_TO", {source, writer.sizes(shape)}, writer.like(source, shape)), node);
}

/// For more axes than the operator takes: one at a time, with the others merged.
Tensor sliced_by_axis(Tensor x, const ir::Region& region) {
  for (const int axis : ir::axis_range(x.ndim())) {
    Shape shape = x.shape();
    if (region.shape[axis] == shape[axis] && region.steps[axis] == 1) continue;
    const Shape merged{ir::product(ir::part(shape, 0, axis)), shape[axis],
                       ir::product(ir::part(shape, axis + 1))};
    shape[axis] = region.shape[axis];
    const ir::Region along =
        ir::Region::along(merged, 1, region.starts[axis], shape[axis], region.steps[axis]);
    x = ir::reshape(ir::slice(ir::reshape(x, merged), along), shape);
  }
  return x;
}

Written write_slice(Writer& writer, const ir::Node& node) {
  const Tensor& x = node.inputs[0];
  const ir::Region region = ir::region_of(node);
  const Layout layout = writer.layout_of(x);
  if (layout.size() > kMostSlicedAxes) return writer(sliced_by_axis(x, region));
  Shape starts;
  Shape stops;
  double whole = 0;
  for (const int axis : layout) {
    const bool is_whole =
        axis == kFiller || (region.shape[axis] == x.shape(axis) && region.steps[axis] == 1);
    if (is_whole) whole += std::ldexp(1, static_cast<int>(stops.size()));
    // A backward slice counts from the end, since -1 would not mean before the first.
    starts.push_back(is_whole ? Size(0)
                              : region.starts[axis] -
                                    (region.steps[axis] < 0 ? x.shape(axis) : Size(0)));
    stops.push_back(is_whole ? Size(0) : starts.back() + region.shape[axis] * region.steps[axis]);
  }
  const Integers steps = arranged(region.steps, layout, std::int64_t{1});
  const int source = writer.movable(x, layout);
  const std::vector inputs{source, writer.sizes(starts), writer.sizes(stops),
                           writer.sizes({steps.begin(), steps.end()})};
  return {writer.add("STRIDED_SLICE", inputs,
                     writer.like(source, arranged(region.shape, layout, Size(1))),
                     {"StridedSlice", {{"end_mask", whole}}}),
          layout};
}

Written write_padding(Writer& writer, const ir::Node& node) {
  const Tensor& x = node.inputs[1];
  const ir::Region region = ir::region_of(node);
  const Layout layout = writer.layout_of(x);
  if (x.shape() == node.types[0].shape) return writer(x);
  if (layout.size() > kMostSlicedAxes)
    ir::fail<Error>("TFLite pads at most {} axes", kMostSlicedAxes);
  const Shape shape = slot_for(node.types[0], layout).shape;
  PadWidths widths;
  for (const int axis : ir::axis_range(x.ndim()))
    widths.emplace_back(region.starts[axis],
                        node.types[0].shape[axis] - x.shape(axis) - region.starts[axis]);
  const int margins = writer.margins(arranged(widths, layout, {0, 0}));
  int source = writer.movable(x, layout);
  if (ir::is_filled_with(node.inputs[0], 0))
    return {writer.add("PAD", {source, margins}, writer.like(source, shape)), layout};
  const Tensor fill = unbroadcast(node.inputs[0]);
  int value = writer.movable(fill, {});
  if (writer.slot(value).scaling != writer.slot(source).scaling) {
    source = writer.plain(x, layout);
    value = writer.plain(fill, {});
  }
  return {writer.add("PADV2", {source, margins, value}, writer.like(source, shape)), layout};
}

Written write_concatenation(Writer& writer, const ir::Node& node) {
  const int axis = node.get<ir::OneAxis>().axis;
  Tensors parts = node.inputs;
  if (node.types[0].shape[axis] != 0)
    std::erase_if(parts, [&](const Tensor& x) { return x.shape(axis) == 0; });
  if (parts.size() == 1) return writer(parts[0]);
  const auto lead =
      std::ranges::find_if_not(parts, [&](const Tensor& x) { return writer.is_constant(x); });
  const Layout layout = writer.layout_of(lead != parts.end() ? *lead : parts[0]);
  std::vector<int> inputs;
  for (const Tensor& x : parts) inputs.push_back(writer.movable(x, layout));
  const auto differs = [&](int slot) {
    return writer.slot(slot).scaling != writer.slot(inputs[0]).scaling;
  };
  if (std::ranges::any_of(inputs, differs))
    std::ranges::transform(parts, inputs.begin(),
                           [&](const Tensor& x) { return writer.plain(x, layout); });
  return {writer.add("CONCATENATION", inputs,
                     writer.like(inputs[0], slot_for(node.types[0], layout).shape),
                     {"Concatenation", {{"axis", place_of(layout, axis)}}}),
          layout};
}

bool counts_along(const Tensor& x, int axis) {
  const ir::Node& node = ir::node_of(x);
  if (node.op == Op::iota) return axis == 0;
  return node.op == Op::broadcast && ir::op_of(node.inputs[0]) == Op::iota &&
         ir::axes_of(node)[0] == axis;
}

/// If all indices but the last only count along their axes, as those of `take` do.
std::optional<Written> write_gather(Writer& writer, const ir::Node& node) {
  const Tensor& x = node.inputs[0];
  const int axis = static_cast<int>(node.inputs.size()) - 2;
  if (axis < 0 || node.inputs.back().ndim() < axis) return std::nullopt;
  const Tensor last = axis == 0 ? node.inputs.back() : unbroadcast(node.inputs.back());
  for (const int each : ir::axis_range(axis)) {
    const Tensor& index = node.inputs[1 + each];
    if (!counts_along(index, each) || index.shape(each) != x.shape(each) || last.shape(each) != 1)
      return std::nullopt;
  }
  const Tensor index = broadcast_to(ir::reshape(last, ir::part(last.shape(), axis)),
                                    ir::part(node.inputs.back().shape(), axis));
  const Layout layout = index.ndim() == 1 ? writer.layout_of(x) : ir::axis_range(x.ndim());
  const Layout result =
      index.ndim() == 1 ? layout : ir::axis_range(std::ssize(node.types[0].shape));
  const int source = writer.movable(x, layout);
  return Written{
      writer.add("GATHER",
                 {source, writer.plain(writer.is_constant(index) ? ir::cast(index, int32) : index)},
                 writer.like(source, slot_for(node.types[0], result).shape),
                 {"Gather", {{"axis", place_of(layout, axis)}}}),
      result};
}

/// With one index. Where values overwrite, the last one for each place is found first.
Written write_scatter(Writer& writer, const ir::Node& node) {
  const Tensor& base = node.inputs[0];
  const ir::ScalarOp* op = node.attributes.scalar;
  const Tensor index = ir::cast(ravel(node.inputs[2]), int32);
  const Tensor values =
      ir::reshape(node.inputs[1], ir::joined(index.shape(), ir::part(base.shape(), 1)));
  const auto by_place = [&](const char* name, const Tensor& rows) {
    if (!is_floating(rows.dtype()) && rows.dtype() != int32)
      ir::fail<Error>("TFLite cannot scatter {}", name_of(rows.dtype()));
    const ir::Type type{rows.dtype(), ir::joined({base.shape(0)}, ir::part(rows.shape(), 1))};
    const std::vector inputs{writer.plain(rows), writer.plain(index),
                             writer.sizes({base.shape(0)})};
    return writer.adopt({writer.add(name, inputs, slot_for(type)), ir::axis_range(rows.ndim())},
                        type);
  };
  if (op != nullptr) {
    const char* name = op == &ir::kAdd       ? "UNSORTED_SEGMENT_SUM"
                       : op == &ir::kMaximum ? "UNSORTED_SEGMENT_MAX"
                                             : "UNSORTED_SEGMENT_MIN";
    return writer(ir::map(*op, {base, by_place(name, values)}));
  }
  const Tensor last = by_place("UNSORTED_SEGMENT_MAX", ir::cast(ir::iota(index.shape()), int32));
  return writer(where(ir::broadcast(last >= 0, base.shape(), {0}),
                      ir::gather(values, {ir::cast(maximum(last, 0), int64)}), base));
}

/// `argmax` is the least position at which an element equals the extreme.
std::optional<Written> write_position(Writer& writer, const ir::Node& node) {
  const auto is_map = [](const ir::Node* each, std::string_view name) {
    return each->op == Op::map && each->attributes.scalar->name == name;
  };
  const std::vector<int>& axes = ir::axes_of(node);
  const ir::Node* choice = &ir::node_of(node.inputs[0]);
  if (node.attributes.scalar != &ir::kMinimum || axes.size() != 1 || !is_map(choice, "where") ||
      !counts_along(choice->inputs[1], axes[0]) || unbroadcast(choice->inputs[2]).size() != 1 ||
      (writer.is_constant(unbroadcast(choice->inputs[2])) &&
       node.inputs[0].shape(axes[0]) !=
           runtime::load(value_of(unbroadcast(choice->inputs[2])), 0).integer + 1))
    return std::nullopt;
  const ir::Node* test = &ir::node_of(choice->inputs[0]);
  if (is_map(test, "bitwise_or")) test = &ir::node_of(test->inputs[0]);
  if (!is_map(test, "equal")) return std::nullopt;
  const Tensor& x = test->inputs[0];
  const ir::Node* extreme = &ir::node_of(test->inputs[1]);
  while (extreme->op == Op::broadcast || extreme->op == Op::reshape)
    extreme = &ir::node_of(extreme->inputs[0]);
  if (extreme->op != Op::reduce || !extreme->inputs[0].is(x) || ir::axes_of(*extreme) != axes ||
      unbroadcast(test->inputs[1]).shape(axes[0]) != 1 ||
      (extreme->attributes.scalar != &ir::kMaximum &&
       extreme->attributes.scalar != &ir::kMinimum) ||
      (!is_floating(x.dtype()) && x.dtype() != int32 && itemsize(x.dtype()) != 1))
    return std::nullopt;
  const bool is_max = extreme->attributes.scalar == &ir::kMaximum;
  return in_order(writer.add(is_max ? "ARG_MAX" : "ARG_MIN",
                             {writer.movable(x, ir::axis_range(x.ndim())), writer.list(axes)},
                             slot_for(node.types[0]),
                             {is_max ? "ArgMax" : "ArgMin", {{"output_type", code_of(int64)}}}),
                  node);
}

Written write_reduction(Writer& writer, const ir::Node& node) {
  if (const std::optional<Written> position = write_position(writer, node)) return *position;
  const ir::ScalarOp* op = node.attributes.scalar;
  const Tensor& x = node.inputs[0];
  const std::vector<int>& axes = ir::axes_of(node);
  const Layout layout = writer.layout_of(x);
  const std::vector<int> kept = ir::other_axes(axes, x.ndim());
  Written result{kAbsent, layout};
  std::erase_if(result.layout, [&](int axis) { return ir::contains(axes, axis); });
  result = renumbered(result, [&](int axis) { return place_of(kept, axis); });
  const bool grows = op == &ir::kAdd || op == &ir::kMaximum;
  const bool compares = op == &ir::kMaximum || op == &ir::kMinimum;
  const char* name = x.dtype() == bool_ ? (grows ? "REDUCE_ANY" : "REDUCE_ALL")
                     : compares         ? (grows ? "REDUCE_MAX" : "REDUCE_MIN")
                                        : (grows ? "SUM" : "REDUCE_PROD");
  const int source = compares ? writer.movable(x, layout) : writer.plain(x, layout);
  result.slot =
      writer.add(name, {source, writer.list(ir::positions_in(layout, axes))},
                 writer.like(source, slot_for(node.types[0], result.layout).shape), {"Reducer"});
  return result;
}

Written write_softmax(Writer& writer, const ir::Node& node) {
  const bool is_log = node.primitive == &ir::kLogSoftmax;
  quantization::Scaled logits = quantization::Scaled::of(node.inputs[0]);
  if (is_log || !(logits.factor > 0)) logits = {node.inputs[0]};
  Layout layout = writer.layout_of(logits.x);
  std::erase(layout, ir::axes_of(node)[0]);
  layout.push_back(ir::axes_of(node)[0]);
  return {writer.add(is_log ? "LOG_SOFTMAX" : "SOFTMAX", {writer.plain(logits.x, layout)},
                     slot_for(node.types[0], layout),
                     is_log ? Options() : Options{"Softmax", {{"beta", logits.factor}}}),
          layout};
}

Written write_sorted_positions(Writer& writer, const ir::Node& node) {
  const bool is_descending = node.primitive == &routines::kTopK
                                 ? node.get<routines::Selecting>().descending
                                 : node.get<routines::Sorting>().descending;
  Tensor x = node.inputs[0];
  if (!is_descending) x = is_floating(x.dtype()) ? -x : -1 - x;
  const Shape& shape = node.types[0].shape;
  const std::vector<int> results =
      writer.add_many("TOPK_V2", {writer.plain(x), writer.plain(writer.size(shape.back()))},
                      {slot_for({x.dtype(), shape}), slot_for({int32, shape})});
  return writer(ir::cast(writer.adopt(in_order(results[1], node), {int32, shape}), int64));
}

std::optional<Written> write_composite(Writer& writer, const ir::Node& node) {
  const ir::Primitive* kind = node.primitive;
  if (kind == &quantization::kQuantize || kind == &quantization::kDequantize)
    return write_on_grid(writer, node);
  if ((kind == &ir::kSoftmax || kind == &ir::kLogSoftmax) && ir::axes_of(node).size() == 1)
    return write_softmax(writer, node);
  if (kind == &routines::kArgsort || kind == &routines::kTopK)
    return write_sorted_positions(writer, node);
  const Tensor& x = node.inputs[0];
  if (kind == &routines::kCumsum ||
      (kind == &routines::kAccumulate &&
       node.get<routines::Accumulating>().total == routines::Total::sum)) {
    const bool is_upward = kind == &routines::kCumsum && node.get<routines::Summing>().upward;
    return in_order(writer.add("CUMSUM", {writer.plain(x), writer.plain(writer.size(x.ndim() - 2))},
                               slot_for(node.types[0]), {"Cumsum", {{"reverse", is_upward}}}),
                    node);
  }
  return is_floating(x.dtype()) ? write_spatial(writer, node) : std::nullopt;
}

/// TFLite takes short integers for quantised ones, so they are computed on in int32.
Tensor widened(const ir::Node& node) {
  const ir::ScalarOp* op = node.attributes.scalar;
  const bool computes = (op != nullptr && op != &ir::kCast) || node.op == Op::insert ||
                        node.op == Op::scatter || node.op == Op::concatenate ||
                        node.op == Op::routine;
  if (!computes || node.types.size() != 1) return {};
  const DType dtype = node.inputs[op == &ir::kWhere ? 1 : 0].dtype();
  if (dtype == uint32 || dtype == uint64)
    ir::fail<Error>("TFLite cannot compute with {}", name_of(dtype));
  const bool takes_bools =
      node.op == Op::reduce || node.op == Op::concatenate ||
      (node.op == Op::map &&
       (op->name.starts_with("bitwise") || op->name.ends_with("equal") || op == &ir::kWhere) &&
       op->name != "less_equal");
  if (is_floating(dtype) || itemsize(dtype) > 2 || (dtype == bool_ && takes_bools)) return {};
  Tensors inputs = node.inputs;
  for (Tensor& x : inputs) x = x.dtype() == dtype ? ir::cast(x, int32) : x;
  ir::Type type = node.types[0];
  if (type.dtype == dtype && (op == nullptr || !op->gives_bool)) type.dtype = int32;
  return ir::cast(ir::output_of(ir::new_node(*node.primitive, inputs, node.attributes, {type})),
                  node.types[0].dtype);
}

/// Nothing if the node has no operator as it is.
std::optional<Written> write_directly(Writer& writer, const ir::Node& node) {
  const Tensors& in = node.inputs;
  const Shape& shape = node.types[0].shape;
  const ir::ScalarOp* op = node.attributes.scalar;
  if (const Tensor wide = widened(node); wide.defined()) return writer(wide);
  switch (node.op) {
    case Op::after: return writer(in[0]);
    case Op::size: return writer(ir::cast(writer.size(node.get<ir::OneSize>().size), int64));
    case Op::iota: {
      const std::vector ends{writer.plain(writer.size(0)), writer.plain(writer.size(shape[0])),
                             writer.plain(writer.size(1))};
      return writer(ir::cast(
          writer.adopt({writer.add("RANGE", ends, {int32, shape}), {0}}, {int32, shape}), int64));
    }
    case Op::map: return write_map(writer, node);
    case Op::reduce: return write_reduction(writer, node);
    case Op::contract:
      if (!is_floating(in[0].dtype())) return writer(ir::contract_by_reduction(node));
      return op != &ir::kMaskedChain ? std::optional(write_contraction(writer, node))
                                     : std::nullopt;
    case Op::reshape: return write_reshape(writer, in[0], shape);
    case Op::permute:
      return renumbered(writer(in[0]), [&](int axis) { return place_of(ir::axes_of(node), axis); });
    case Op::broadcast: return write_broadcast(writer, node);
    case Op::slice: return write_slice(writer, node);
    case Op::insert: {
      const bool pads = op == nullptr && !shape.empty() && unbroadcast(in[0]).size() == 1 &&
                        std::ranges::count(ir::region_of(node).steps, 1) == std::ssize(shape);
      return pads ? std::optional(write_padding(writer, node)) : std::nullopt;
    }
    case Op::concatenate: return write_concatenation(writer, node);
    case Op::checked_index: {
      // An index that is out of range stays so, for the operator that uses it to refuse.
      const Tensor index = ir::cast(in[0], int64);
      return writer(where(index < 0, index + node.get<ir::OneSize>().size, index));
    }
    case Op::gather: return write_gather(writer, node);
    case Op::scatter:
      return in.size() == 3 ? std::optional(write_scatter(writer, node)) : std::nullopt;
    case Op::composite:
    case Op::routine: return op != &ir::kMaskedChain ? write_composite(writer, node) : std::nullopt;
    default: return std::nullopt;
  }
}

}  // namespace

std::vector<Written> write_node(Writer& writer, const ir::Node& node) {
  if (ir::is_control_flow(node.op)) return write_control_flow(writer, node);
  if (ir::depends_on_data(node.types[0].shape))
    ir::fail<Error>("sizes that depend on data cannot be written");
  if (const std::optional<Written> written = write_directly(writer, node)) return {*written};
  Tensors simpler = fourier_for_tflite(writer, node);
  if (simpler.empty()) simpler = onnx::in_simpler_terms(node);
  if (simpler.empty() && node.primitive->decompose != nullptr)
    simpler = node.primitive->decompose(node.inputs, node.attributes);
  if (simpler.empty()) ir::fail<Error>("TFLite has no operator for '{}'", node.primitive->name);
  std::vector<Written> results;
  for (const Tensor& x : simpler) results.push_back(writer(x));
  return results;
}

}  // namespace croton::tflite
