// Operators that move elements, or make tensors from sizes.

#include "functions/arguments.hpp"
#include "host/reading.hpp"
#include "tflite/import/call.hpp"

namespace croton::tflite {
namespace {

Shape shape_in(const Call& call, std::size_t input) {
  Shape shape = call.sizes(input);
  if (shape.size() <= runtime::kMostStoredAxes) return shape;
  throw Error(
      fmt::format("its result has more than the limit of {} axes", runtime::kMostStoredAxes));
}

/// An input with `count` sizes for each axis of the first.
Shape per_axis(const Call& call, std::size_t input, int count = 1) {
  Shape sizes = call.sizes(input);
  const int wanted = call.stored(0).ndim() * count;
  if (std::ssize(sizes) == wanted) return sizes;
  throw Error(fmt::format("input {} must have {} elements, not {}", input, wanted, sizes.size()));
}

/// Spectra keep their last axis, which holds the parts of each number.
Tensors reshaped(const Call& call) {
  const bool has_vector = call.has(1) && call.stored(1).ndim() == 1;
  Shape shape = has_vector ? shape_in(call, 1) : Shape(call.list().begin(), call.list().end());
  // Old converters wrote this for a scalar.
  if (!has_vector && shape == Shape{0}) shape.clear();
  if (call.slot(0).is_complex) return {reshape(call.stored(0), ir::joined(shape, {2}))};
  return {reshape(call[0], shape)};
}

Tensors squeezed(const Call& call) {
  const bool is_complex = call.slot(0).is_complex;
  const Tensor x = is_complex ? call.stored(0) : call[0];
  std::vector<int> axes(call.list().begin(), call.list().end());
  for (int& axis : axes) axis = ir::normal_axis(axis, x.ndim() - (is_complex ? 1 : 0));
  return {axes.empty() ? squeeze(x) : squeeze(x, axes)};
}

Tensors expanded(const Call& call) { return {expand_dims(call[0], call.axis(1))}; }
Tensors transposed(const Call& call) {
  return {permute_dims(call[0], call.axes(1, call[0].ndim()))};
}
Tensors reversed(const Call& call) { return {flip(call[0], {call.axes(1, call[0].ndim())})}; }
Tensors broadcast(const Call& call) { return {broadcast_to(call[0], shape_in(call, 1))}; }
Tensors tiled(const Call& call) { return {tile(call[0], per_axis(call, 1))}; }
Tensors filled(const Call& call) { return {full(shape_in(call, 0), call[1])}; }
Tensors packed(const Call& call) { return {stack(call.all(), {call.integer("axis")})}; }

Tensors concatenated(const Call& call) {
  return {call.activated(concat(call.all(), {call.integer("axis")}))};
}

Tensors unpacked(const Call& call) {
  const Tensor x = call[0];
  const int axis = ir::normal_axis(call.integer("axis"), x.ndim());
  return unstack(
      functions::with_size(x, axis, call.output_count(), "it needs one result per index"), {axis});
}

Tensors split_evenly(const Call& call) {
  return split(call[1], static_cast<int>(call.output_count()), {call.axis(0)});
}

Tensors split_by_sizes(const Call& call) {
  const Tensor x = call[0];
  const int axis = ir::normal_axis(call.axis(2), x.ndim());
  const Shape lengths = call.sizes(1);
  Size rest = x.shape(axis);
  for (const Size& length : lengths) rest = length == -1 ? rest : rest - length;
  Shape cuts;
  for (const Size& length : lengths)
    cuts.push_back((cuts.empty() ? Size(0) : cuts.back()) + (length == -1 ? rest : length));
  if (cuts.empty() || ir::provably_differ(cuts.back(), x.shape(axis)))
    throw Error("its sizes do not add up to that of the axis");
  cuts.pop_back();
  return split(x, cuts, {axis});
}

Tensors sliced(const Call& call) {
  const Tensor x = call[0];
  Shape shape = per_axis(call, 2);
  if (call.importer().knowledge().find(call.stored(1)) == nullptr && !ir::contains(shape, Size(-1)))
    return {dynamic_slice(
        x, unstack(ir::conform(call[1], {x.ndim()}, "it needs a start for each axis")), shape)};
  const Shape starts = per_axis(call, 1);
  std::vector<Subscript> index;
  for (const int axis : ir::axis_range(x.ndim())) {
    const Size stop = shape[axis] == -1 ? x.shape(axis) : starts[axis] + shape[axis];
    index.emplace_back(Slice{starts[axis], stop});
  }
  return {x[index]};
}

Tensors strided_slice(const Call& call) {
  const Shape starts = call.sizes(1);
  const Shape stops = call.sizes(2);
  const Integers steps = call.integers(3);
  if (starts.size() != steps.size() || stops.size() != steps.size() || steps.size() > 31)
    throw Error("its starts, ends and strides must be equally many, and at most 31");
  std::vector<Subscript> index;
  for (std::size_t i = 0; i < steps.size(); ++i) {
    const auto is_marked = [&](const char* mask) { return ((call.integer(mask) >> i) & 1) != 0; };
    Slice slice{.step = steps[i]};
    if (!is_marked("begin_mask")) slice.start = starts[i];
    if (!is_marked("end_mask")) slice.stop = call.flag("offset") ? starts[i] + stops[i] : stops[i];
    index.push_back(is_marked("ellipsis_mask")   ? Subscript(ellipsis)
                    : is_marked("new_axis_mask") ? Subscript(newaxis)
                    : is_marked("shrink_mask")   ? Subscript(slice.start.value_or(0))
                                                 : Subscript(slice));
  }
  return {call[0][index]};
}

Tensors update_slice(const Call& call) {
  const Tensor starts = ir::conform(call[2], {call[0].ndim()}, "it needs a start for each axis");
  return {dynamic_update_slice(call[0], call[1], unstack(maximum(starts, 0)))};
}

PadWidths widths_in(const Shape& pairs) {
  PadWidths widths;
  for (std::size_t i = 0; i + 1 < pairs.size(); i += 2) widths.emplace_back(pairs[i], pairs[i + 1]);
  return widths;
}

Tensors padded(const Call& call) {
  PadOptions options;
  if (call.has(2)) options.constant_values = reshape(call[2], {});
  return {pad(call[0], widths_in(per_axis(call, 1, 2)), options)};
}

Tensors mirrored(const Call& call) {
  return {pad(call[0], widths_in(per_axis(call, 1, 2)),
              {.mode = call.flag("symmetric") ? "symmetric" : "reflect"})};
}

Tensors gathered(const Call& call) {
  const Tensor x = call[0];
  const Tensor& indices = call.stored(1);
  const int axis = ir::normal_axis(call.integer("axis"), x.ndim());
  const int shared =
      call.integer("batch_dims") + (call.integer("batch_dims") < 0 ? indices.ndim() : 0);
  if (shared == 0) return {take(x, indices, {axis})};
  if (shared < 0 || shared > std::min(axis, indices.ndim()))
    throw Error("batch_dims is out of range");
  const Tensor rows = gather_nd(ir::move_axis(x, axis, shared), expand_dims(indices, -1), {shared});
  const int between = axis - shared;
  return {moveaxis(rows, ir::axis_range(indices.ndim(), indices.ndim() + between),
                   ir::axis_range(shared, axis))};
}

Tensors gathered_nd(const Call& call) { return {gather_nd(call[0], call.stored(1))}; }
Tensors embedded(const Call& call) { return {take(call[1], call.stored(0), {0})}; }

Tensors scattered_nd(const Call& call) {
  const Tensor values = call[1];
  const Shape shape = shape_in(call, 2);
  const Tensor& indices = call.stored(0);
  if (indices.ndim() == 0 || !ir::provably_nonnegative(std::ssize(shape) - indices.shape(-1)))
    throw Error("its indices do not fit its shape");
  const Tensors coordinates = unstack(indices, {-1});
  return {zeros(shape, values.dtype())
              .at(std::vector<Subscript>(coordinates.begin(), coordinates.end()))
              .add(values)};
}

Tensors one_hot_rows(const Call& call) {
  const Tensor is_hot =
      one_hot(call[0], call.size(1), {.dtype = bool_, .axis = call.integer("axis")});
  return {where(is_hot, call[2], call[3])};
}

Tensors shape_of(const Call& call) {
  const Tensor& x = call.stored(0);
  const Shape shape =
      ir::part(x.shape(), 0, x.shape().size() - (call.slot(0).is_complex && x.ndim() > 0 ? 1 : 0));
  return {onnx::sizes_as_tensor(shape).astype(call.result().dtype)};
}

Tensors broadcast_shape(const Call& call) {
  return {onnx::sizes_as_tensor(broadcast_shapes({shape_in(call, 0), shape_in(call, 1)}))
              .astype(call.result().dtype)};
}

Tensors range(const Call& call) {
  return {arange(call.size(0), call.size(1), call.size(2), call.result().dtype)};
}

Tensors space_to_depth(const Call& call) {
  const Tensor x = call.of_rank(0, 4);
  const Size block = std::max(call.integer("block_size"), 1);
  const Size height = x.shape(1) / block;
  const Size width = x.shape(2) / block;
  const Tensor blocks = reshape(x, {x.shape(0), height, block, width, block, x.shape(3)});
  return {reshape(swapaxes(blocks, 2, 3), {x.shape(0), height, width, block * block * x.shape(3)})};
}

Tensors depth_to_space(const Call& call) {
  const Tensor x = call.of_rank(0, 4);
  const Size block = std::max(call.integer("block_size"), 1);
  const Size depth = x.shape(3) / (block * block);
  const Tensor blocks = reshape(x, {x.shape(0), x.shape(1), x.shape(2), block, block, depth});
  return {
      reshape(swapaxes(blocks, 2, 3), {x.shape(0), x.shape(1) * block, x.shape(2) * block, depth})};
}

/// What SPACE_TO_BATCH_ND and BATCH_TO_SPACE_ND share. A tensor with one spatial axis gets a
/// second.
struct Blocks {
  explicit Blocks(const Call& call)
      : x(call[0]), sides(call.integers(1)), margins(widths_in(call.sizes(2))) {
    if ((x.ndim() != 3 && x.ndim() != 4) || std::ssize(sides) != x.ndim() - 2 ||
        margins.size() != sides.size() || std::ranges::min(sides) < 1)
      throw Error("it needs a positive block and margins for each of one or two spatial axes");
    is_line = x.ndim() == 3;
    if (is_line) x = expand_dims(x, 2);
    sides.resize(2, 1);
    margins.resize(2, {0, 0});
  }

  Tensors result(const Tensor& y) const { return {is_line ? squeeze(y, 2) : y}; }

  Tensor x;
  Integers sides;
  PadWidths margins;
  bool is_line = false;
};

Tensors space_to_batch(const Call& call) {
  const Blocks in(call);
  const Tensor x = pad(in.x, {{0, 0}, in.margins[0], in.margins[1], {0, 0}});
  const Size height = x.shape(1) / in.sides[0];
  const Size width = x.shape(2) / in.sides[1];
  const Tensor blocks =
      reshape(x, {x.shape(0), height, in.sides[0], width, in.sides[1], x.shape(3)});
  return in.result(reshape(ir::permute(blocks, {2, 4, 0, 1, 3, 5}),
                           {x.shape(0) * in.sides[0] * in.sides[1], height, width, x.shape(3)}));
}

Tensors batch_to_space(const Call& call) {
  const Blocks in(call);
  const Size items = in.x.shape(0) / (in.sides[0] * in.sides[1]);
  const Size height = in.x.shape(1) * in.sides[0];
  const Size width = in.x.shape(2) * in.sides[1];
  const Tensor blocks =
      reshape(in.x, ir::joined({in.sides[0], in.sides[1], items}, ir::part(in.x.shape(), 1)));
  const Tensor whole =
      reshape(ir::permute(blocks, {2, 3, 0, 4, 1, 5}), {items, height, width, in.x.shape(3)});
  return in.result(whole[{Slice{}, Slice{in.margins[0].first, height - in.margins[0].second},
                          Slice{in.margins[1].first, width - in.margins[1].second}}]);
}

constexpr Row kRows[] = {
    {"BATCH_TO_SPACE_ND", batch_to_space},
    {"BROADCAST_ARGS", broadcast_shape},
    {"BROADCAST_TO", broadcast},
    {"CONCATENATION", concatenated},
    {"DEPTH_TO_SPACE", depth_to_space},
    {"DYNAMIC_UPDATE_SLICE", update_slice},
    {"EMBEDDING_LOOKUP", embedded},
    {"EXPAND_DIMS", expanded},
    {"FILL", filled},
    {"GATHER", gathered},
    {"GATHER_ND", gathered_nd},
    {"MIRROR_PAD", mirrored},
    {"ONE_HOT", one_hot_rows},
    {"PACK", packed},
    {"PAD", padded},
    {"PADV2", padded},
    {"RANGE", range},
    {"RESHAPE", reshaped},
    {"REVERSE_V2", reversed},
    {"SCATTER_ND", scattered_nd},
    {"SHAPE", shape_of},
    {"SLICE", sliced},
    {"SPACE_TO_BATCH_ND", space_to_batch},
    {"SPACE_TO_DEPTH", space_to_depth},
    {"SPLIT", split_evenly},
    {"SPLIT_V", split_by_sizes},
    {"SQUEEZE", squeezed},
    {"STRIDED_SLICE", strided_slice},
    {"TILE", tiled},
    {"TRANSPOSE", transposed},
    {"UNPACK", unpacked},
};

}  // namespace

std::span<const Row> shape_rows() { return kRows; }

}  // namespace croton::tflite
