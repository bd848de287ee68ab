// Reading images between their elements, and choosing among boxes in them.

#include "operators/common.hpp"

namespace croton::onnx {
namespace {

constexpr std::int64_t kMostTaps = 1 << 16;
constexpr double kLargestScale = 0x1p24;

Tensor as_real(const Size& size) { return ir::cast(ir::size_value(size), float64); }

/// The weight of an element at this distance: a tent, or Keys' cubic with the parameter `a`.
Tensor filter(const Tensor& distance, std::optional<double> a) {
  const Tensor d = abs(distance);
  if (!a) return maximum(1 - d, 0);
  return where(d <= 1, ((*a + 2) * d - (*a + 3)) * d * d + 1,
               where(d < 2, *a * (((d - 5) * d + 8) * d - 4), 0));
}

/// The `2 * reach` whole positions around each position, along a new last axis.
Tensor neighbours(const Tensor& positions, const Size& reach) {
  return expand_dims(ir::cast(floor(positions), int64), -1) + (ir::iota({2 * reach}) - (reach - 1));
}

/// ONNX's shape inference takes this product in float32.
Tensor scaled_length(const Size& length, const Tensor& scale) {
  const Tensor product = ir::cast(ir::size_value(length), float32) * ir::cast(scale, float32);
  return ir::cast(minimum(product, 0x1p62), int64);
}

/// One axis of a Resize. The scale is a ratio, so that a position that is a tie comes out exact.
struct Stretch {
  int axis = 0;
  Size count;
  Tensor numerator;
  Tensor denominator;
};

Stretch by_scale(Call& call, int axis, double scale) {
  if (!(scale > 0 && scale < kLargestScale)) ir::fail<Error>("the scale {} is out of range", scale);
  const Size length = call[0].shape(axis);
  Stretch stretch{axis, {}, ir::filled({float64, {}}, scale), as_real(1)};
  if (const std::optional<Fraction> exact = as_fraction(scale)) {
    stretch.count = length * exact->top / exact->bottom;
  } else {
    constexpr std::int64_t kParts = 1024;
    const Size most = length * std::llround(scale * 1.001 * kParts + 1) / kParts;
    stretch.count = call.size(scaled_length(length, stretch.numerator), most);
  }
  return stretch;
}

Stretch by_scale_from_data(Call& call, int axis, const Tensor& scale) {
  const Tensor is_valid = (scale > 0) & (scale < kLargestScale);
  call.require(ir::check(is_valid, "a scale is out of range"));
  const Size count = call.size(scaled_length(call[0].shape(axis), where(is_valid, scale, 0)));
  return {axis, count, ir::cast(scale, float64), as_real(1)};
}

std::vector<Stretch> by_scales(Call& call, const std::vector<int>& axes, int input) {
  Tensor given = call.has(input) ? call[input]
                                 : ir::constant_node(Array::from(call.attribute<Reals>("scales")));
  if (!given.size().is_static()) given = reshape(given, {axes.size()});
  const Tensors scales = call.data_sizes().scalars(given);
  require_length(scales, axes.size(), "the scales");
  std::vector<Stretch> result;
  for (std::size_t i = 0; i < axes.size(); ++i) {
    const Tensor scale = ir::cast(scales[i], float64);
    result.push_back(call.is_fixed(scale)
                         ? by_scale(call, axes[i], call.fixed(scale).values<double>()[0])
                         : by_scale_from_data(call, axes[i], scales[i]));
  }
  return result;
}

std::vector<Stretch> stretches(Call& call, const std::vector<int>& axes) {
  const Tensor x = call[0];
  const int scales = call.opset() < 11 ? 1 : 2;
  const std::string policy =
      call.choice("keep_aspect_ratio_policy", {"stretch", "not_larger", "not_smaller"});
  if (call.has_attribute("scales") || (call.has(scales) && call[scales].size() != 0)) {
    if (call.has(3) && call[3].size() != 0) call.damaged("has both scales and sizes");
    return by_scales(call, axes, scales);
  }
  const Shape sizes = call.sizes(3, axes.size());
  require_length(sizes, axes.size(), "the sizes");
  std::vector<Stretch> result;
  result.reserve(axes.size());
  for (std::size_t i = 0; i < axes.size(); ++i)
    result.push_back({axes[i], sizes[i], as_real(sizes[i]), as_real(x.shape(axes[i]))});
  if (policy == "stretch") return result;
  Tensor common;
  for (const Stretch& stretch : result) {
    const Tensor own = stretch.numerator / maximum(stretch.denominator, 1);
    if (!common.defined()) common = own;
    common = policy == "not_larger" ? minimum(common, own) : maximum(common, own);
  }
  for (Stretch& stretch : result) {
    const Tensor count = ir::cast(floor(common * stretch.denominator + 0.5), int64);
    stretch = {stretch.axis, call.size(count), common, as_real(1)};
  }
  return result;
}

/// Where in the input each element of the result lies. `region` is the crop's start and end.
Tensor source_positions(const std::string& rule, const Stretch& stretch, const Size& length,
                        const Tensors& region) {
  const Tensor index = ir::cast(ir::iota({stretch.count}), float64);
  const auto shrunk = [&](const Tensor& x) { return x * stretch.denominator / stretch.numerator; };
  const Tensor size = as_real(length);
  const Tensor exact_count = size * stretch.numerator / stretch.denominator;
  const Tensor gaps = as_real(stretch.count) - 1;
  const Tensor several = gaps > 0;
  if (rule == "asymmetric") return shrunk(index);
  if (rule == "tf_half_pixel_for_nn") return shrunk(index + 0.5);
  if (rule == "align_corners") return where(several, index * (size - 1) / gaps, 0);
  if (rule == "tf_crop_and_resize") {
    const Tensor extent = (region[1] - region[0]) * (size - 1);
    return region[0] * (size - 1) + where(several, index * extent / gaps, extent / 2);
  }
  Tensor centres = shrunk(index + 0.5) - 0.5;
  if (rule == "pytorch_half_pixel") return where(several, centres, 0);
  if (rule == "half_pixel") return centres;
  return centres + size / 2 * (1 - as_real(stretch.count) / exact_count);
}

class Resizer {
 public:
  explicit Resizer(Call& call)
      : call_(call),
        mode_(call.choice("mode", {"nearest", "linear", "cubic"})),
        rounding_(call.choice("nearest_mode",
                              {"round_prefer_floor", "round_prefer_ceil", "floor", "ceil"})),
        cubic_(call.real("cubic_coeff_a", -0.75F)),
        antialias_(call.flag("antialias")),
        excludes_outside_(call.flag("exclude_outside")) {
    if (mode_ != "cubic") cubic_.reset();
  }

  Tensor read(const Tensor& x, const Stretch& stretch, const Tensor& positions) const {
    const int axis = stretch.axis;
    const Size& length = x.shape(axis);
    if (mode_ == "nearest")
      return take(x, clip(ir::cast(nearest(stretch, positions), int64), 0, length - 1), {axis});
    // Against aliasing, the filter widens as the image shrinks.
    const Tensor scale = stretch.numerator / stretch.denominator;
    const Tensor narrowing = antialias_ ? where((scale > 0) & (scale < 1), scale, 1) : as_real(1);
    const Tensor wanted = minimum(ceil((cubic_ ? 2 : 1) / narrowing), kMostTaps + 1);
    const Size reach = call_.size(ir::cast(wanted, int64));
    call_.require(
        functions::require_at_most(reach, kMostTaps, "the scale is too small for antialiasing"));
    const Tensor taps = neighbours(positions, reach);
    Tensor weights = filter((taps - expand_dims(positions, 1)) * narrowing, cubic_);
    if (excludes_outside_) weights = where((taps >= 0) & (taps < length), weights, 0);
    if (excludes_outside_ || antialias_)
      weights = weights / sum(weights, {.axis = 1, .keepdims = true});
    const DType dtype = ir::working_type(ir::quotient_type(x.dtype()));
    weights = expand_dims(ir::cast(weights, dtype), ir::axis_range(2, 1 + x.ndim() - axis));
    return sum(take(x, clip(taps, 0, length - 1), {axis}) * weights, {.axis = axis + 1});
  }

 private:
  Tensor nearest(const Stretch& stretch, const Tensor& positions) const {
    if (call_.opset() < 11)
      return where(stretch.numerator < stretch.denominator, ceil(positions), floor(positions));
    if (rounding_ == "floor") return floor(positions);
    if (rounding_ == "ceil") return ceil(positions);
    return rounding_ == "round_prefer_floor" ? ceil(positions - 0.5) : floor(positions + 0.5);
  }

  Call& call_;
  std::string mode_;
  std::string rounding_;
  std::optional<double> cubic_;
  bool antialias_;
  bool excludes_outside_;
};

Values resize(Call& call) {
  Tensor x = call[0];
  const Resizer resizer(call);
  const std::string rule = call.opset() < 11
                               ? "asymmetric"
                               : call.choice("coordinate_transformation_mode",
                                             {"half_pixel", "half_pixel_symmetric",
                                              "pytorch_half_pixel", "align_corners", "asymmetric",
                                              "tf_half_pixel_for_nn", "tf_crop_and_resize"});
  const std::vector<int> axes = call.has_attribute("axes")
                                    ? checked_axes(call.attribute<Integers>("axes"), x.ndim())
                                    : ir::axis_range(x.ndim());
  const bool crops = rule == "tf_crop_and_resize";
  const double beyond = call.real("extrapolation_value", 0);
  call.has(1);  // Only a crop needs the region.
  const Tensor regions = crops ? reshape(ir::cast(call[1], float64), {2, axes.size()}) : Tensor();
  Tensor outside = zeros({}, bool_);
  int listed = 0;
  for (const Stretch& stretch : stretches(call, axes)) {
    const Size length = x.shape(stretch.axis);
    const Tensors region = crops ? unstack(regions[{Slice{}, listed++}]) : Tensors();
    const bool is_unscaled =
        ir::is_filled_with(stretch.numerator, 1) || !ir::is_filled_with(stretch.denominator, 1);
    if (!crops && stretch.count == length && is_unscaled) continue;
    x = functions::guarded(x, ir::require_valid({stretch.count}));
    const Tensor positions = source_positions(rule, stretch, length, region);
    x = resizer.read(x, stretch, positions);
    if (crops)
      outside = outside | along((positions < 0) | (positions > length - 1), stretch.axis, x.ndim());
  }
  if (crops) x = where(outside, beyond, x);
  return {call.narrowed(is_floating(call[0].dtype()) || !is_floating(x.dtype()) ? x : rint(x))};
}

Values grid_sample(Call& call) {
  const int rank = call.with_rank_at_least(0, 3).ndim() - 2;
  const Tensor x = ir::move_axis(call.wide(0), 1, rank + 1);
  call.with_rank(1, rank + 2);
  const Tensor grid = functions::with_size(
      functions::with_size(call.wide(1), rank + 1, rank, "the grid needs one coordinate per axis"),
      0, x.shape(0), "the grid and the input must have one batch size");
  const std::string mode =
      call.choice("mode", {"linear", "bilinear", "nearest", "cubic", "bicubic"});
  const std::string edge = call.choice("padding_mode", {"zeros", "border", "reflection"});
  const bool corners = call.flag("align_corners");
  const std::optional<double> cubic = mode.ends_with("cubic") ? std::optional(-0.75) : std::nullopt;

  // All of these are [batch, result's axes..., one axis of taps per axis of the input].
  Tensors coordinates{along(ir::iota({x.shape(0)}), 0, 1 + 2 * rank)};
  Tensor weights = Operand(1);
  Tensor inside = ones({}, bool_);
  for (const int axis : ir::axis_range(rank)) {
    const Size& length = x.shape(1 + axis);
    const Tensor unit = grid[{ellipsis, rank - 1 - axis}] + 1;
    const Tensor position = corners ? unit / 2 * (length - 1) : (unit * length - 1) / 2;
    Shape shape = ir::joined(position.shape(), Shape(rank, 1));
    Tensor taps = ir::cast(rint(position), int64);
    if (mode != "nearest") {
      taps = neighbours(position, cubic ? 2 : 1);
      shape[1 + rank + axis] = taps.shape(-1);
      weights = weights * ir::reshape(filter(taps - expand_dims(position, -1), cubic), shape);
    }
    taps = ir::reshape(taps, shape);
    if (edge == "zeros") inside = inside & (taps >= 0) & (taps < length);
    if (edge == "reflection") {
      const Size period = corners ? maximum(2 * length - 2, Size(1)) : 2 * length;
      taps = minimum(taps % period, (corners ? period : period - 1) - taps % period);
    }
    coordinates.push_back(ir::checked_index(clip(taps, 0, length - 1), length));
  }
  const Tensor samples =
      ir::move_axis(ir::gather(x, broadcast_arrays(coordinates)), 1 + 2 * rank, 0);
  const Tensor totals =
      sum(where(inside, samples * weights, 0), {.axis = ir::axis_range(2 + rank, 2 + 2 * rank)});
  return {call.narrowed(swapaxes(totals, 0, 1))};
}

Values affine_grid(Call& call) {
  const Shape size = call.sizes(1);
  if (size.size() != 4 && size.size() != 5)
    ir::fail<ShapeError>("the size must have 4 or 5 entries");
  const Shape space = ir::part(size, 2);
  const Tensor theta = call.wide(0);
  const bool corners = call.flag("align_corners");
  Tensors coordinates{ones(space, float64)};
  for (int axis = 0; axis < std::ssize(space); ++axis) {
    const Tensor index = ir::cast(ir::iota(space, axis), float64);
    coordinates.insert(coordinates.begin(), corners
                                                ? 2 * index / maximum(space[axis] - 1, Size(1)) - 1
                                                : (2 * index + 1) / space[axis] - 1);
  }
  call.with_rank(0, 3);
  const Tensor grid = inner(theta, ir::cast(stack(coordinates, {-1}), theta.dtype()));
  return {call.narrowed(moveaxis(grid, 1, -1))};
}

Values align_regions(Call& call) {
  call.choice("mode", {"avg"});
  const bool aligned =
      call.opset() >= 16 && call.choice("coordinate_transformation_mode",
                                        {"half_pixel", "output_half_pixel"}) == "half_pixel";
  const Tensor boxes = call.wide(1);
  return {roi_align(call[0], concat({along(ir::cast(call[2], boxes.dtype()), 0, 2), boxes}, {1}),
                    {call.integer("output_height", 1), call.integer("output_width", 1)},
                    {call.real("spatial_scale", 1), call.integer("sampling_ratio", 0), aligned})};
}

/// Picks the best box that is left and drops those that overlap it, for all classes at once.
Values suppress_overlaps(Call& call) {
  const Tensor scores = call.with_rank(1, 3);
  const Tensor boxes = ir::conform(call[0], {scores.shape(0), scores.shape(2), 4},
                                   "the boxes must match the scores");
  const Tensor first = expand_dims(slice_axis(boxes, 2, 0, 2), 1);
  const Tensor second = expand_dims(slice_axis(boxes, 2, 2, 2), 1);
  const bool centred = call.flag("center_point_box");
  const Tensor low = centred ? first - second / 2 : minimum(first, second);
  const Tensor high = centred ? first + second / 2 : maximum(first, second);
  const auto area = [](const Tensor& from, const Tensor& to) {
    return prod(maximum(to - from, 0), {.axis = 3});
  };
  const Tensor most = call.has(2) ? call.scalar(2) : zeros({}, int64);
  const Tensor allowed = call.has(3) ? call.scalar(3) : zeros({}, scores.dtype());
  const Tensor number = ir::iota(scores.shape(), 2);

  // The state is the step, which boxes are left, and the box that each step picked.
  const auto pick = [&](const Tensors& state) {
    const Tensor& left = state[1];
    const Tensor best =
        expand_dims(ir::reduce(ir::kMaximum, where(left, scores, -HUGE_VAL), {2}), 2);
    const Tensor chosen = expand_dims(
        ir::reduce(ir::kMinimum, where(left & ~(scores < best), number, scores.shape(2)), {2}), 2);
    const auto of_chosen = [&](const Tensor& corner) {
      return sum(where(expand_dims(number == chosen, 3), corner, 0), {.axis = 2, .keepdims = true});
    };
    const Tensor common = area(maximum(low, of_chosen(low)), minimum(high, of_chosen(high)));
    const Tensor overlap =
        common / (area(low, high) + area(of_chosen(low), of_chosen(high)) - common);
    return Tensors{state[0] + 1, left & (number != chosen) & ~(overlap > allowed),
                   where((number == state[0]) & (chosen < scores.shape(2)), chosen, state[2])};
  };
  const Tensor candidates = call.has(4) ? scores > call.scalar(4) : ones_like(scores, bool_);
  const Tensor picks =
      while_loop([&](const Tensors& state) { return (state[0] < most) & any(state[1]); }, pick,
                 Tensors{zeros({}, int64), candidates, full_like(number, -1)})[2];
  const Tensors places = nonzero(picks >= 0);
  return {stack({places[0], places[1], ir::gather(picks, places)}, {1})};
}

constexpr Operator kOperators[] = {
    {"AffineGrid", 20, affine_grid},
    {"GridSample", 16, grid_sample},
    {"NonMaxSuppression", 10, suppress_overlaps},
    {"Resize", 10, resize},
    {"RoiAlign", 10, align_regions, "Only the mode `avg`."},
    {"Upsample", 7, resize},
};

}  // namespace

Operators resampling_operators() { return kOperators; }

}  // namespace croton::onnx
