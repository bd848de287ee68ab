// The functions of croton/manipulation.hpp that reorder or repeat elements.

#include "croton/elementwise.hpp"
#include "croton/manipulation.hpp"
#include "croton/ordering.hpp"
#include "croton/reductions.hpp"
#include "functions/arguments.hpp"

namespace croton {

using namespace functions;

namespace {

Tensor roll_axis(const Tensor& x, int axis, const Size& shift) {
  const Size& length = x.shape(axis);
  const Size cut = -shift % maximum(length, Size(1));
  if (cut == 0) return x;
  return ir::concatenate({slice_axis(x, axis, cut, length - cut), slice_axis(x, axis, 0, cut)},
                         axis);
}

Tensor repeat_evenly(const Tensor& x, int axis, const Size& count) {
  Shape spread = x.shape();
  spread.insert(spread.begin() + axis + 1, count);
  Shape shape = x.shape();
  shape[axis] = shape[axis] * count;
  const Tensor valid = require_at_most(0, count, "the count must not be negative");
  return ir::reshape(ir::spread(guarded(x, {valid}), spread, {axis + 1}), shape);
}

Tensor repeat_unevenly(const Tensor& x, int axis, const Tensor& repeats, const Size& size) {
  const Tensor counts = ir::stretch(ir::cast(repeats, int64), {x.shape(axis)});
  const Tensor valid = ir::check(all(counts >= 0), "the counts must not be negative");
  const Tensor ends = cumsum(minimum(ir::after(counts, {valid}), size));  // Cannot overflow.
  const Tensor positions = guarded(ir::iota({size}), ir::require_valid({size}));
  const Tensor sources = searchsorted(ends, positions, {.side = "right"});
  return index_axis(x, axis, minimum(sources, x.shape(axis) - 1));
}

/// A scalar becomes one slice along the axis.
Tensor as_border(const Tensor& border, const Tensor& x, int axis) {
  if (border.ndim() > 0) return border;
  Shape shape = x.shape();
  shape[axis] = 1;
  return ir::stretch(ir::convert(border, ir::common_type({x, border})), shape);
}

}  // namespace

Tensor flip(const Operand& x, const SomeAxes& options) {
  const ir::PublicCall call("flip", x.site());
  ir::Region region = ir::Region::whole(x.shape());
  for (const int axis : listed_axes(options.axis, x.ndim())) {
    region.starts[axis] = x.shape(axis) - 1;
    region.steps[axis] = -1;
  }
  return ir::slice(x, region);
}

Tensor roll(const Operand& x, const std::vector<Size>& shift, const SomeAxes& options) {
  const ir::PublicCall call("roll", x.site());
  const auto& axes = options.axis.list();
  if (!axes) return ir::reshape(roll(ravel(x), shift, {.axis = 0}), x.shape());
  if (shift.size() != axes->size() && shift.size() != 1 && axes->size() != 1) {
    ir::fail<ShapeError>("got {} shifts for {} axes", shift.size(), axes->size());
  }
  Tensor result = x;
  for (std::size_t i = 0; i < (shift.size() == 1 ? axes->size() : shift.size()); ++i) {
    const int axis = ir::normal_axis((*axes)[i % axes->size()], x.ndim());
    result = roll_axis(result, axis, shift[i % shift.size()]);
  }
  return result;
}

Tensor tile(const Operand& x, const Shape& repetitions) {
  const ir::PublicCall call("tile", x.site());
  const std::size_t rank = std::max(x.shape().size(), repetitions.size());
  const Shape sizes = ir::joined(Shape(rank - x.ndim(), 1), x.shape());
  const Shape counts = ir::joined(Shape(rank - repetitions.size(), 1), repetitions);
  Shape interleaved;
  Shape shape;
  std::vector<int> copies;
  for (std::size_t axis = 0; axis < rank; ++axis) {
    copies.push_back(static_cast<int>(interleaved.size()));
    interleaved.insert(interleaved.end(), {counts[axis], sizes[axis]});
    shape.push_back(counts[axis] * sizes[axis]);
  }
  const Tensor one_copy = ir::reshape(guarded(x, ir::require_valid(repetitions)), sizes);
  return ir::reshape(ir::spread(one_copy, interleaved, copies), shape);
}

Tensor repeat(const Operand& x, const Operand& repeats, const RepeatOptions& options) {
  const ir::PublicCall call("repeat", x.site());
  require_integers(repeats, "the counts");
  const Tensor source = options.axis ? Tensor(x) : ravel(x);
  const int axis = ir::normal_axis(options.axis.value_or(0), source.ndim());
  if (options.size) return repeat_unevenly(source, axis, repeats, *options.size);
  if (const auto count = as_size(repeats)) return repeat_evenly(source, axis, *count);
  const auto total = constant_total(repeats);
  if (!total && repeats.size() == 1)
    return repeat_evenly(source, axis, Size(ir::reshape(repeats, {})));
  if (!total) {
    // A negative count must meet its own check.
    const Tensor counts =
        ir::stretch(maximum(ir::saturated_int64(repeats), Operand(0)), {source.shape(axis)});
    return repeat_unevenly(source, axis, repeats, Size(sum(counts)));
  }
  if (repeats.shape() == Shape{1}) return repeat_evenly(source, axis, *total);
  return repeat_unevenly(source, axis, repeats, *total);
}

Tensor diagonal(const Operand& x, DiagonalOptions options) {
  const ir::PublicCall call("diagonal", x.site());
  require_rank_at_least(x, 2);
  const Tensor matrices = moveaxis(x, {options.axis1, options.axis2}, {-2, -1});
  const Size row = maximum(-Size(options.offset), Size(0));
  const Size column = maximum(Size(options.offset), Size(0));
  Size length = minimum(matrices.shape(-2) - row, matrices.shape(-1) - column);
  if (options.offset != 0) length = maximum(length, Size(0));

  Shape shape = ir::part(matrices.shape(), 0, x.ndim() - 1);
  shape.back() = length;
  Tensors indices;
  for (int axis = 0; axis < x.ndim() - 2; ++axis) indices.push_back(ir::iota(shape, axis));
  const Tensor steps = ir::iota(shape, x.ndim() - 2);
  for (const Size& start : {row, column}) indices.push_back(start == 0 ? steps : steps + start);
  return ir::gather(matrices, indices);
}

Tensor diff(const Operand& x, const DiffOptions& options) {
  const ir::PublicCall call("diff", x.site());
  const int axis = ir::normal_axis(options.axis, x.ndim());
  if (options.n < 0) ir::fail<Error>("n must not be negative, but is {}", options.n);
  if (options.n == 0) return x;
  Tensors parts{x};
  if (options.prepend) parts.insert(parts.begin(), as_border(*options.prepend, x, axis));
  if (options.append) parts.push_back(as_border(*options.append, x, axis));
  Tensor result = concat(parts, {.axis = axis});
  for (int i = 0; i < options.n; ++i) {
    const Tensor later = index_axis(result, axis, Slice{.start = 1});
    const Tensor earlier = index_axis(result, axis, Slice{.stop = -1});
    result = result.dtype() == bool_ ? later != earlier : later - earlier;
  }
  return result;
}

Tensor sliding_window_view(const Operand& x, const Shape& window_shape, const SomeAxes& options) {
  const ir::PublicCall call("sliding_window_view", x.site());
  const std::vector<int> axes = listed_axes(options.axis, x.ndim());
  if (axes.size() != window_shape.size()) {
    ir::fail<ShapeError>("cannot slide a window of {} along {} axes of {}",
                         ir::describe(window_shape), axes.size(), ir::describe(x));
  }
  const std::string message =
      fmt::format("a window of {} does not fit in {}", ir::describe(window_shape), ir::describe(x));
  Tensor result = guarded(x, ir::require_valid(window_shape));
  for (std::size_t i = 0; i < axes.size(); ++i) {
    const Size& length = window_shape[i];
    const Size& room = x.shape(axes[i]);
    result = ir::window(guarded(result, {require_at_most(length, room, message)}),
                        {.axis = axes[i], .count = room - length + 1, .length = length});
  }
  return result;
}

}  // namespace croton
