// Operators that choose elements by position.

#include "operators/common.hpp"

namespace croton::onnx {
namespace {

/// No axis is this long, and a run-time size then needs no clamping.
constexpr std::int64_t kEndless = std::int64_t{1} << 56;

/// A slice whose bounds or step are data. Its length is measured.
Tensor slice_by_data(Call& call, const Tensor& x, int axis, const Tensor& start, const Tensor& stop,
                     const Tensor& given_step) {
  const Size& length = x.shape(axis);
  if (!call.known_size(given_step))
    call.require(ir::check(given_step != 0, "the step of a slice must not be 0"));
  const Tensor step = clip(given_step, -kEndless, kEndless);
  const Tensor backward = ir::cast(step < 0, int64);
  const auto bound = [&](const Tensor& given, const Operand& lowest) {
    const Tensor position = where(given < 0, maximum(given, -kEndless) + length, given);
    return minimum(maximum(position, lowest), length - backward);
  };
  const Tensor first = bound(start, 0);
  const Size count = call.data_sizes().within(
      maximum(-floor_divide(first - bound(stop, -backward), step), 0), length);
  if (call.known_size(start) == Size(0) && call.known_size(step) == Size(1))
    return slice_axis(x, axis, 0, count);
  return take(x, first + ir::iota({count}) * step, {axis});
}

Tensor slice_by_sizes(const Tensor& x, int axis, const Size& start, const Size& stop,
                      std::int64_t step) {
  const auto unless_endless = [&](const Size& bound, bool high) -> std::optional<Size> {
    if (bound.is_static() && (high ? bound.value() > kEndless : bound.value() < -kEndless))
      return {};
    return bound.is_static() ? std::clamp(bound.value(), -kEndless, kEndless) : bound;
  };
  Slice slice{unless_endless(start, step < 0), unless_endless(stop, step > 0), step};
  // Unlike Python's, a backward slice that starts before the axis takes its first element.
  if (step < 0 && slice.start && *slice.start != -1 && !ir::provably_nonnegative(*slice.start))
    slice.start = maximum(*slice.start, -x.shape(axis));
  return functions::index_axis(x, axis, slice);
}

Values sliced(Call& call) {
  Tensor x = call[0];
  if (!call.has_attribute("starts") && !call.has(1)) call.damaged("lacks input 1");
  const std::optional<Shape> listed = call.list("axes", 3);
  const Tensors starts =
      call.scalars("starts", 1, listed ? std::optional(listed->size()) : std::nullopt);
  const std::size_t count = starts.size();
  if (count > x.shape().size())
    ir::fail<ShapeError>("{} has fewer than {} axes", ir::describe(x), count);
  const std::vector<int> axes =
      listed ? fixed_axes(call, *listed, x.ndim()) : ir::axis_range(static_cast<int>(count));
  const Tensors stops = call.scalars("ends", 2, count);
  const Tensors steps = call.has(4) ? call.scalars(4, count) : Tensors(count, ir::size_value(1));
  require_length(axes, count, "the axes");
  require_length(steps, count, "the steps");
  require_length(stops, count, "the ends");
  for (std::size_t i = 0; i < count; ++i) {
    const std::optional<Size> start = call.known_size(starts[i]);
    const std::optional<Size> stop = call.known_size(stops[i]);
    const std::optional<Size> step = call.known_size(steps[i]);
    if (step == Size(0)) ir::fail<IndexError>("the step of a slice must not be 0");
    x = start && stop && step && step->is_static()
            ? slice_by_sizes(x, axes[i], *start, *stop, step->value())
            : slice_by_data(call, x, axes[i], starts[i], stops[i], steps[i]);
  }
  return {x};
}

Values gathered(Call& call) {
  const int axis = call.axis(0, call[0].ndim());
  functions::require_integers(call[1], "the indices");
  // One known position is a view.
  if (call[1].ndim() == 0 && call.known(call[1]) != nullptr)
    return {functions::index_axis(call[0], axis, call.size(1))};
  return {take(call[0], call[1], {axis})};
}

/// Where the elements operators read or write. Off the axis, the indices may cover only a part.
Tensors element_coordinates(Call& call) {
  const Tensor x = call[0];
  const Tensor indices = call.with_rank(1, x.ndim());
  functions::require_integers(indices, "the indices");
  const int axis = call.axis(0, x.ndim());
  Tensors coordinates;
  Tensors effects;
  for (const int each : ir::axis_range(x.ndim())) {
    coordinates.push_back(ir::iota(indices.shape(), each));
    if (each == axis) continue;
    effects.push_back(functions::require_at_most(indices.shape(each), x.shape(each),
                                                 "the indices must not be larger than the data"));
  }
  coordinates[axis] = functions::guarded(ir::checked_index(indices, x.shape(axis)), effects);
  return coordinates;
}

Values scattered(Call& call, const Tensors& coordinates) {
  const Tensor x = call[0];
  const Tensor values =
      ir::conform(ir::cast(call[2], x.dtype()),
                  ir::joined(coordinates[0].shape(), ir::part(x.shape(), coordinates.size())),
                  "the updates must match the indices");
  const std::string reduction = call.choice("reduction", {"none", "add", "mul", "max", "min"});
  if (reduction == "mul")
    return {x.at(std::vector<Subscript>(coordinates.begin(), coordinates.end())).multiply(values)};
  const ir::ScalarOp* combine = nullptr;
  if (reduction == "add") combine = x.dtype() == bool_ ? &ir::kMaximum : &ir::kAdd;
  if (reduction == "max") combine = &ir::kMaximum;
  if (reduction == "min") combine = &ir::kMinimum;
  return {ir::scatter(x, values, coordinates, combine)};
}

Values scatter_elements(Call& call) { return scattered(call, element_coordinates(call)); }

Values scatter_rows(Call& call) {
  const Tensor indices = call.with_rank_at_least(1, 1);
  functions::require_integers(indices, "the indices");
  const std::int64_t depth = call.fixed(indices.shape(-1));
  if (depth < 1 || depth > call[0].ndim())
    ir::fail<ShapeError>("cannot index {} with {}", ir::describe(call[0]), ir::describe(indices));
  Tensors coordinates;
  for (const Tensor& column : unstack(indices, {.axis = -1}))
    coordinates.push_back(ir::checked_index(column, call[0].shape()[coordinates.size()]));
  return scattered(call, coordinates);
}

Values write_cache(Call& call) {
  const Tensor cache = call.with_rank_at_least(0, 2);
  const int axis = call.axis(-2, cache.ndim());
  Shape shape = cache.shape();
  shape[axis] = call.with_rank(1, cache.ndim()).shape(axis);
  const Tensor update = ir::conform(call.alike(0, 2)[1], shape, "the update must match the cache");
  const Shape leading = ir::part(shape, 0, axis + 1);
  Tensors coordinates;
  for (const int each : ir::axis_range(axis + 1)) coordinates.push_back(ir::iota(leading, each));
  Tensor position = coordinates[axis];
  if (call.has(2)) position = position + ir::stretch(along(call[2], 0, axis + 1), leading);
  if (call.choice("mode", {"linear", "circular"}) == "circular")
    position = position % cache.shape(axis);
  functions::require_integers(position, "the write indices");
  coordinates[axis] = ir::checked_index(position, cache.shape(axis));
  return {ir::scatter(cache, update, coordinates)};
}

/// Exporters repeat this for each use of a mask, and the results must share their size.
Tensor places_of_nonzero(Call& call, const Tensor& mask) {
  return call.data_sizes().once("nonzero", {mask}, [&] { return stack(nonzero(mask)); });
}

Values compressed(Call& call) {
  AxisOrFlat options;
  if (call.has_attribute("axis")) options.axis = call.axis(0, call[0].ndim());
  return {take(call[0], ravel(places_of_nonzero(call, call.with_rank(1, 1))), options)};
}

Values one_of_many(Call& call) {
  const Size depth = call.size(1);
  const Tensor labels = ir::cast(call[0], int64);
  const Tensor chosen = one_hot(where(labels < 0, labels + depth, labels), depth,
                                {.dtype = bool_, .axis = call.axis(-1, labels.ndim() + 1)});
  const Tensor values = reshape(call[2], {2});
  return {where(chosen, values[Size(1)], values[Size(0)])};
}

Values reverse_prefixes(Call& call) {
  const Tensor x = call.with_rank_at_least(0, 2);
  const std::vector<int> axes =
      checked_axes({call.integer("time_axis", 0), call.integer("batch_axis", 1)}, x.ndim());
  const Tensor time = along(ir::iota({x.shape(axes[0])}), axes[0], x.ndim());
  const Tensor lengths = along(call[1], axes[1], x.ndim());
  return {take_along_axis(x, where(time < lengths, lengths - 1 - time, time), {axes[0]})};
}

/// Numbers for the rows of a matrix that are ordered, and equal, as the rows are.
Tensor row_ranks(const Tensor& rows) {
  const auto ranks = [](const Tensor& values) { return searchsorted(sort(values), values); };
  const ScanStep refine = [&](const Tensors& rank, const Tensors& column) {
    return std::pair(Tensors{ranks(rank[0] * rows.shape(0) + ranks(column[0]))}, Tensors());
  };
  return scan(refine, {zeros({rows.shape(0)}, int64)}, {transpose(rows)}).first[0];
}

Values distinct(Call& call) {
  const bool is_flat = !call.has_attribute("axis");
  const Tensor x = is_flat ? ravel(call[0]) : call[0];
  const int axis = call.axis(0, x.ndim());
  const Tensor rows = ir::move_axis(x, axis, 0);
  const Shape matrix{rows.shape(0), ir::product(ir::part(rows.shape(), 1))};
  UniqueAllResult found = unique_all(is_flat ? x : row_ranks(ir::reshape(rows, matrix)));
  if (!call.flag("sorted", true)) {
    const Tensor order = argsort(found.indices);
    found = {.indices = take(found.indices, order),
             .inverse_indices = take(argsort(order), found.inverse_indices),
             .counts = take(found.counts, order)};
  }
  return {take(x, found.indices, {axis}), found.indices, found.inverse_indices, found.counts};
}

constexpr Operator kOperators[] = {
    {"Compress", 9, compressed},
    {"Gather", 1, gathered},
    {"GatherElements", 11,
     [](Call& call) -> Values { return {ir::gather(call[0], element_coordinates(call))}; }},
    {"GatherND", 11,
     [](Call& call) -> Values {
       call.fixed(call[1].shape(-1));
       return {gather_nd(call[0], call[1],
                         {checked_axis(call.integer("batch_dims", 0), call[0].ndim())})};
     }},
    {"NonZero", 9, [](Call& call) -> Values { return {places_of_nonzero(call, call[0])}; }},
    {"OneHot", 9, one_of_many},
    {"ReverseSequence", 10, reverse_prefixes},
    {"Scatter", 9, scatter_elements},
    {"ScatterElements", 11, scatter_elements},
    {"ScatterND", 11, scatter_rows},
    {"Slice", 1, sliced, "Known: `axes`."},
    {"TensorScatter", 24, write_cache},
    {"Unique", 11, distinct},
    {"ai.onnx.ml.ArrayFeatureExtractor", 1,
     [](Call& call) -> Values { return {take(atleast_2d(call[0]), ravel(call[1]), {-1})}; }},
};

}  // namespace

Operators indexing_operators() { return kOperators; }

}  // namespace croton::onnx
