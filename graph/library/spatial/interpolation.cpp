#include <cmath>

#include "croton/elementwise.hpp"
#include "croton/ordering.hpp"
#include "croton/resampling.hpp"
#include "spatial/sampling.hpp"
#include "spatial/sliding.hpp"

namespace croton {
namespace {

/// An axis of `count` results, of which `to` cover as much as `from` inputs. Positions are ratios
/// of integers, so that no rounding moves one across an element's edge.
struct Resize {
  Size count;
  Size from;
  Size to;
};

/// Takes the scale for the simplest fraction that is equal to it within rounding.
Resize scaled(const Size& size, double scale) {
  constexpr double kLimit = 1 << 24;
  if (!(scale > 1 / kLimit && scale < kLimit)) {
    ir::fail<ShapeError>("a scale must be positive and of moderate size, not {}", scale);
  }
  // Convergents of the continued fraction, each with the one before it.
  std::pair<double, double> to{std::floor(scale), 1};
  std::pair<double, double> from{1, 0};
  double rest = scale;
  while (std::abs(to.first / from.first - scale) > 1e-15 * scale) {
    rest = 1 / (rest - std::floor(rest));
    const double whole = std::floor(rest);
    if (!(whole * std::max(to.first, from.first) < 64 * kLimit)) break;
    to = {whole * to.first + to.second, to.first};
    from = {whole * from.first + from.second, from.first};
  }
  const Size numerator = static_cast<std::int64_t>(to.first);
  const Size denominator = static_cast<std::int64_t>(from.first);
  return {size * numerator / denominator, denominator, numerator};
}

Resize resize_of(const Tensor& x, int axis, const InterpolateOptions& options) {
  const std::size_t entries = options.size.size() + options.scale_factor.size();
  if (options.size.empty() == options.scale_factor.empty())
    ir::fail<Error>("needs either size or scale_factor");
  if (entries != 1 && entries != x.shape().size() - 2) {
    ir::fail<ShapeError>("needs one size or scale, or one for each spatial axis of {}, not {}",
                         ir::describe(x), entries);
  }
  const int entry = entries == 1 ? 0 : axis - 2;
  if (options.size.empty()) return scaled(x.shape(axis), options.scale_factor[entry]);
  return {options.size[entry], x.shape(axis), options.size[entry]};
}

/// take, for a vector of positions that are clamped to the axis.
Tensor elements_at(const Tensor& x, int axis, const Tensor& places) {
  const Shape shape = ir::joined(ir::part(x.shape(), 0, axis), places.shape());
  Tensors coordinates;
  for (const int each : ir::axis_range(axis)) coordinates.push_back(ir::iota(shape, each));
  coordinates.push_back(ir::broadcast(clip(places, 0, x.shape(axis) - 1), shape, {axis}));
  return ir::gather(x, coordinates);
}

Tensor resize_nearest(const Tensor& x, int axis, const Resize& resize, bool by_centres) {
  const Tensor halves = ir::iota({resize.count}) * 2 + static_cast<int>(by_centres);
  return elements_at(x, axis, floor_divide(halves * resize.from, resize.to * 2));
}

Tensor resize_linearly(const Tensor& x, int axis, const Resize& resize, bool align_corners) {
  const Tensor index = ir::iota({resize.count});
  const Tensor numerator = align_corners ? index * (x.shape(axis) - 1)
                                         : maximum((index * 2 + 1) * resize.from - resize.to, 0);
  const Size denominator = align_corners ? maximum(resize.count - 1, 1) : resize.to * 2;
  const Tensor below = floor_divide(numerator, denominator);
  const Tensor fraction = spatial::with_trailing_axes(
      ir::cast(numerator % denominator, x.dtype()) / denominator, x.ndim() - 1 - axis);
  // A position on an element reads it twice, to keep a neighbour's NaN out.
  return elements_at(x, axis, below) * (1 - fraction) +
         elements_at(x, axis, below + (numerator % denominator != 0)) * fraction;
}

}  // namespace

Tensor interpolate(const Operand& x, const InterpolateOptions& options) {
  const ir::PublicCall call("interpolate", x.site());
  spatial::spatial_rank(x);
  const std::string& mode = options.mode;
  const bool linear = mode == "linear" || mode == "bilinear" || mode == "trilinear";
  if (!linear && mode != "nearest" && mode != "nearest-exact") {
    ir::fail<Error>(R"(the mode must be "nearest", "nearest-exact" or "linear", not "{}")", mode);
  }
  if (options.align_corners && !linear) ir::fail<Error>(R"(align_corners needs the mode "linear")");
  const DType dtype = linear ? ir::quotient_type(x.dtype()) : x.dtype();
  Tensor result = linear ? ir::convert(x, ir::working_type(dtype)) : Tensor(x);
  // The last axis is the slowest to gather along, so it goes first, before any other has grown.
  for (int axis = x.ndim() - 1; axis >= 2; --axis) {
    const Resize resize = resize_of(x, axis, options);
    const std::string message = fmt::format("cannot resize axis {} of {} to {}", axis,
                                            ir::describe(x), resize.count.text());
    result = functions::guarded(
        result, {functions::require_at_most(0, resize.count, message),
                 functions::require_at_most(minimum(resize.count, 1), x.shape(axis), message)});
    if (resize.from == resize.to) continue;
    result = linear ? resize_linearly(result, axis, resize, options.align_corners)
                    : resize_nearest(result, axis, resize, mode == "nearest-exact");
  }
  return ir::cast(result, dtype);
}

Tensor interp(const Operand& x, const Operand& xp, const Operand& fp,
              const InterpOptions& options) {
  const ir::PublicCall call("interp", x.site());
  const std::string message =
      fmt::format("needs two vectors of the same one or more points, not {} and {}",
                  ir::describe(xp), ir::describe(fp));
  if (xp.ndim() != 1) ir::fail<ShapeError>("{}", message);
  const DType result = ir::quotient_type(ir::common_type({x, xp, fp}));
  const DType dtype = ir::working_type(result);
  const Size last = xp.shape(0) - 1;
  const Tensor enough = functions::require_at_most(1, xp.shape(0), message);
  const Tensor at = ir::convert(x, dtype);
  const Tensor knots = functions::guarded(ir::convert(xp, dtype), {enough});
  const Tensor values =
      functions::guarded(ir::conform(ir::convert(fp, dtype), xp.shape(), message), {enough});

  const Tensor above =
      minimum(maximum(searchsorted(knots, at, {.side = "right"}), 1), Operand(last));
  const Tensor below = maximum(above - 1, 0);
  const Tensor start = ir::gather(knots, {below});
  const Tensor end = ir::gather(knots, {above});
  const Tensor low = ir::gather(values, {below});
  const Tensor high = ir::gather(values, {above});
  const Tensor fraction = (at - start) / (end - start);
  const Tensor line = low * (1 - fraction) + high * fraction;
  // On a knot, neither a repeated knot nor an infinite neighbour matters.
  const Tensor inside =
      where(isnan(line), where(at == end, high, where(at == start, low, line)), line);
  const Tensor left = options.left ? ir::convert(*options.left, dtype) : values[0];
  const Tensor right = options.right ? ir::convert(*options.right, dtype) : values[last];
  return ir::cast(where(at < knots[0], left, where(at > knots[last], right, inside)), result);
}

}  // namespace croton
