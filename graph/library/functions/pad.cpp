#include "croton/elementwise.hpp"
#include "croton/manipulation.hpp"
#include "functions/arguments.hpp"

namespace croton {

using namespace functions;

namespace {

/// A way to pad an axis with its own elements.
struct Mode {
  std::string_view name;
  /// Where each position, which may lie outside the axis, takes its element from.
  Tensor (*source)(const Tensor& position, const Size& length);
  /// The step through the axis along a border that is narrower than the axis.
  std::int64_t step;
};

Tensor reflected(const Tensor& position, const Size& length) {
  const Size period = maximum(2 * length - 2, Size(1));
  const Tensor phase = position % period;
  return minimum(phase, period - phase);
}

Tensor mirrored(const Tensor& position, const Size& length) {
  const Tensor phase = position % (2 * length);
  return minimum(phase, 2 * length - 1 - phase);
}

Tensor clamped(const Tensor& position, const Size& length) { return clip(position, 0, length - 1); }
Tensor wrapped(const Tensor& position, const Size& length) { return position % length; }

constexpr Mode kModes[] = {
    {"edge", clamped, 0},
    {"reflect", reflected, -1},
    {"symmetric", mirrored, -1},
    {"wrap", wrapped, 1},
};

/// Narrow borders are views, which are faster than gathering every element.
Tensor pad_with_views(const Tensor& x, int axis, const Size& before, const Size& after,
                      const Mode& mode) {
  const auto border = [&](const Size& start, const Size& width) {
    if (mode.step != 0) return slice_axis(x, axis, start, width, mode.step);
    Shape shape = x.shape();
    shape[axis] = width;
    return ir::stretch(slice_axis(x, axis, start, 1), shape);
  };
  const Size& length = x.shape(axis);
  const int skipped = mode.name == "reflect" ? 1 : 0;
  const Size first = mode.step > 0 ? length - before : mode.step < 0 ? before - 1 + skipped : 0;
  const Size last = mode.step > 0 ? 0 : length - 1 - skipped;
  return ir::concatenate({border(first, before), x, border(last, after)}, axis);
}

Tensor pad_axis(const Tensor& x, int axis, const Size& before, const Size& after,
                const Mode& mode) {
  if (before == 0 && after == 0) return x;
  const Size& length = x.shape(axis);
  if (ir::provably_nonnegative(length - 1 - before) &&
      ir::provably_nonnegative(length - 1 - after)) {
    return pad_with_views(x, axis, before, after, mode);
  }
  const Tensor has_elements =
      require_at_most(minimum(before + after, Size(1)), length,
                      fmt::format("mode '{}' cannot extend an empty axis {} of {}", mode.name, axis,
                                  ir::describe(x)));
  const Tensor positions = ir::iota({before + length + after}) - before;
  return index_axis(x, axis, mode.source(guarded(positions, {has_elements}), length));
}

Tensor pad_with_constant(const Tensor& x, const PadWidths& widths, const Tensor& value) {
  if (value.ndim() > 0) {
    ir::fail<ShapeError>("constant_values must be a scalar, not {}", ir::describe(value));
  }
  ir::Region inside = ir::Region::whole(x.shape());
  Shape shape = x.shape();
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    inside.starts[axis] = widths[axis].first;
    shape[axis] = widths[axis].first + shape[axis] + widths[axis].second;
  }
  return ir::insert(ir::stretch(ir::convert(value, x.dtype()), shape), x, inside);
}

}  // namespace

Tensor pad(const Operand& x, const PadWidths& widths, const PadOptions& options) {
  const ir::PublicCall call("pad", x.site());
  const PadWidths all = widths.size() == 1 ? PadWidths(x.ndim(), widths[0]) : widths;
  if (std::ssize(all) != x.ndim()) {
    ir::fail<ShapeError>("got {} pairs of widths for {}", widths.size(), ir::describe(x));
  }
  Tensors effects;
  for (const auto& [before, after] : all) {
    for (const Size& width : {before, after}) {
      effects.push_back(require_at_most(0, width, "a width must not be negative"));
    }
  }
  Tensor result = guarded(x, effects);
  if (options.mode == "constant") {
    return pad_with_constant(result, all, options.constant_values.value_or(0));
  }

  const auto* mode = std::ranges::find(kModes, options.mode, &Mode::name);
  if (mode == std::end(kModes)) {
    ir::fail<Error>(
        "the mode must be 'constant', 'edge', 'reflect', 'symmetric' or 'wrap', not '{}'",
        options.mode);
  }
  if (options.constant_values) ir::fail<Error>("mode '{}' takes no constant_values", options.mode);
  for (int axis = 0; axis < x.ndim(); ++axis) {
    result = pad_axis(result, axis, all[axis].first, all[axis].second, *mode);
  }
  return result;
}

}  // namespace croton
