// Small windows become elementwise work on one strided slice per tap, and large ones reductions.

#include "croton/pooling.hpp"

#include "croton/elementwise.hpp"
#include "croton/reductions.hpp"
#include "ir/verify.hpp"
#include "spatial/sliding.hpp"

namespace croton {
namespace spatial {
namespace {

constexpr std::int64_t kFewTaps = 27;

std::int64_t tap_count(const Slides& slides) {
  return ir::product(each(slides, &Slide::length)).value();
}

/// With the further padding that ceil_mode's last windows hang over. A lone window is cut short
/// instead, since models pool a whole image with one that is far too large.
Slides with_overhang(Slides slides) {
  for (Slide& slide : slides) {
    if (const Size room = slide.before + slide.size; slide.count == 1 && room.is_static())
      slide.length = minimum(slide.length, maximum((room - 1) / slide.dilation + 1, 1));

    const Size end = (slide.count - 1) * slide.stride + slide.span();
    const Size needed = end - slide.before - slide.size;
    if (!ir::provably_nonnegative(slide.after - needed)) slide.after = maximum(slide.after, needed);
  }
  return slides;
}

std::vector<int> tap_axes(const Tensor& x, const Slides& slides) {
  return ir::axis_range(x.ndim(), x.ndim() + static_cast<int>(slides.size()));
}

/// Padded with what `op` ignores.
Tensor padded_for(const ir::ScalarOp& op, const Tensor& x, const Slides& slides) {
  return padded(x, slides, ir::literal(ir::identity_of(op, x.dtype()), x.dtype()));
}

/// The taps are converted to `dtype` as they are read.
Tensor pool(const ir::ScalarOp& op, const Tensor& x, const Slides& given, DType dtype) {
  const Slides slides = with_overhang(given);
  const Tensor source = padded_for(op, x, slides);
  if (tap_count(slides) > kFewTaps)
    return ir::reduce(op, ir::cast(windows(source, slides), dtype), tap_axes(x, slides));
  const auto tap = [&](std::int64_t number) {
    return ir::cast(ir::slice(source, tap_region(source.shape(), slides, number)), dtype);
  };
  Tensor total = tap(0);
  for (std::int64_t next = 1; next < tap_count(slides); ++next)
    total = ir::map(op, {total, tap(next)});
  return total;
}

/// Each window's first tap that is not padding, which wins if all hold minus infinity.
Tensor first_real_tap(const Slides& slides) {
  const Shape counts = each(slides, &Slide::count);
  Tensor tap = Operand(0);
  for (const int axis : ir::axis_range(static_cast<int>(slides.size()))) {
    const Slide& slide = slides[axis];
    tap = tap * slide.length;
    if (slide.before == 0) continue;
    const Tensor outside = maximum(slide.before - ir::iota(counts, axis) * slide.stride, 0);
    tap = tap + minimum(floor_divide(outside + (slide.dilation - 1), slide.dilation),
                        Operand(slide.length - 1));
  }
  return tap;
}

/// Where windows overlap, each place gathers from all that reach it. The places that are a stride
/// apart do so alike. The result may be longer than `shape`.
Tensor gathered_by_phase(const Shape& shape, const Tensor& seed, const Tensor& winner,
                         const Slides& slides) {
  const std::size_t first = shape.size() - slides.size();
  Shape cells = shape;
  Shape whole = shape;
  Slides margins;
  for (const Slide& slide : slides) {
    const std::size_t axis = first + margins.size();
    cells[axis] = (shape[axis] + slide.stride - 1) / slide.stride;
    whole[axis] = cells[axis] * slide.stride;
    margins.push_back({.size = slide.count});
    margins.back().before = (slide.span() - 1) / slide.stride;
    margins.back().after = cells[axis] - slide.count;
  }
  const Tensor seeds = padded(seed, margins);
  const Tensor winners = padded(winner, margins);
  std::map<std::vector<std::int64_t>, Tensor> phases;
  for (std::int64_t tap = 0; tap < tap_count(slides); ++tap) {
    const ir::Region own = tap_region(shape, slides, tap);
    ir::Region windows = ir::Region::whole(cells);
    std::vector<std::int64_t> phase(shape.size());
    for (std::size_t axis = first; axis < shape.size(); ++axis) {
      phase[axis] = own.starts[axis].value() % own.steps[axis];
      windows.starts[axis] = margins[axis - first].before - own.starts[axis] / own.steps[axis];
    }
    const Tensor term =
        ir::cast(where(ir::slice(winners, windows) == tap, ir::slice(seeds, windows), 0),
                 ir::working_type(seed.dtype()));
    Tensor& sum = phases[phase];
    sum = sum.defined() ? sum + term : term;
  }
  Tensor result = ir::zeros_of({seed.dtype(), whole});
  for (const auto& [phase, sum] : phases) {
    result = ir::insert(result, ir::cast(sum, seed.dtype()),
                        {{phase.begin(), phase.end()}, tap_region(shape, slides, 0).steps, cells});
  }
  return result;
}

/// The cotangent of the padded input, as one select per tap.
Tensor spread_by_taps(const Tensor& source, const Tensor& seed, const Slides& slides) {
  const auto region = [&](std::int64_t tap) { return tap_region(source.shape(), slides, tap); };
  Tensor best = ir::slice(source, region(0));
  // In the elements' type, so that all share one vector width.
  Tensor winner = ir::stretch(ir::convert(first_real_tap(slides), seed.dtype()), seed.shape());
  for (std::int64_t tap = 1; tap < tap_count(slides); ++tap) {
    const Tensor value = ir::slice(source, region(tap));
    const Tensor stays = (value <= best) | isnan(best);
    winner = where(stays, winner, tap);
    best = where(stays, best, value);
  }
  const auto overlaps = [](const Slide& slide) { return slide.span().value() > slide.stride; };
  if (std::ranges::any_of(slides, overlaps))
    return gathered_by_phase(source.shape(), seed, winner, slides);
  Tensor result = ir::zeros_of({seed.dtype(), source.shape()});
  for (std::int64_t tap = 0; tap < tap_count(slides); ++tap) {
    result = ir::insert(result, where(winner == tap, seed, 0), region(tap), &ir::kAdd);
  }
  return result;
}

/// The same, as a scatter to each window's winner.
Tensor spread_by_search(const Tensor& source, const Tensor& seed, const Slides& slides) {
  const Tensor view = windows(source, slides);
  const std::vector<int> axes = tap_axes(source, slides);
  const Shape lengths = each(slides, &Slide::length);
  const Tensor best = ir::spread(ir::reduce(ir::kMaximum, view, axes), view.shape(), axes);
  const Tensor taps = ir::reshape(ir::iota({tap_count(slides)}), lengths);
  const Tensor found = ir::reduce(
      ir::kMinimum, where((view == best) | isnan(view), taps, tap_count(slides) - 1), axes);
  Tensor tap = maximum(found, first_real_tap(slides));
  Tensors coordinates;
  for (const int axis : ir::axis_range(seed.ndim())) {
    coordinates.push_back(ir::iota(seed.shape(), axis));
  }
  auto coordinate = coordinates.rbegin();
  for (auto slide = slides.rbegin(); slide != slides.rend(); ++slide, ++coordinate) {
    *coordinate = *coordinate * slide->stride + tap % slide->length * slide->dilation;
    tap = floor_divide(tap, slide->length);
  }
  // Windows that overlap add up, which halves would round at every step.
  const Tensor terms = ir::cast(seed, ir::working_type(seed.dtype()));
  return ir::scatter(ir::zeros_of({terms.dtype(), source.shape()}), terms, coordinates, &ir::kAdd);
}

Tensors decompose_max(const Tensors& inputs, const ir::Attributes& attributes) {
  return {
      pool(ir::kMaximum, inputs[0], attributes.typed.get<MaxPooling>().slides, inputs[0].dtype())};
}

Tensors reverse_max(ir::Reverse& reverse) {
  reverse.raise_zeros(ir::Zeros::unused);
  const Tensor& x = reverse.input();
  const Slides slides = with_overhang(reverse.node.get<MaxPooling>().slides);
  const auto spread = tap_count(slides) > kFewTaps ? spread_by_search : spread_by_taps;
  const Tensor padded = spread(padded_for(ir::kMaximum, x, slides), reverse.cotangent(), slides);
  return {ir::cast(ir::slice(padded, interior(x.shape(), slides)), x.dtype())};
}

Tensors decompose_mean(const Tensors& inputs, const ir::Attributes& attributes) {
  const auto& [slides, counts_padding] = attributes.typed.get<MeanPooling>();
  const DType dtype = inputs[0].dtype();
  const Tensor sum = window_sums(inputs[0], slides, ir::working_type(dtype));
  return {ir::cast(sum / window_counts(slides, counts_padding), dtype)};
}

bool pool_fits(const ir::Node& node) {
  const Slides slides = pooling_of(node).slides;
  const ir::Type& x = ir::type_of(node.inputs[0]);
  const auto has_taps = [](const Slide& slide) {
    return slide.length.is_static() && slide.length.value() > 0;
  };
  if (node.inputs.size() != 1 || node.attributes.scalar != nullptr || !are_valid(slides) ||
      slides.size() > x.shape.size() || !std::ranges::all_of(slides, has_taps) ||
      (node.primitive == &kAvgPool && !is_floating(x.dtype)))
    return false;
  const Shape leading = ir::part(x.shape, 0, x.shape.size() - slides.size());
  return ir::compatible(x.shape, ir::joined(leading, each(slides, &Slide::size))) &&
         ir::alike(node.types, {{x.dtype, ir::joined(leading, each(slides, &Slide::count))}});
}

template <class Pooling, class Options>
Tensor make_pool(const ir::Primitive& primitive, const Tensor& x, const PerAxis& window,
                 const Options& options, Pooling pooling) {
  const int rank =
      window.values.size() > 1 ? static_cast<int>(window.values.size()) : spatial_rank(x);
  if (rank > std::min(x.ndim(), 3)) {
    ir::fail<ShapeError>("cannot slide a window with {} axes over {}", rank, ir::describe(x));
  }
  const auto lengths = expand(window, rank, "window", 1);
  Slides slides = make_slides({lengths.begin(), lengths.end()},
                              options.stride.values.empty() ? window : options.stride,
                              options.padding, options.dilation);
  const Tensor input = fit_slides(x, slides, options.padding, options.ceil_mode);
  pooling.slides = std::move(slides);
  return ir::make_composite(primitive, {input}, {std::move(pooling)})[0];
}

ReduceOptions over_spatial_axes(const Tensor& x) {
  return {.axis = ir::axis_range(2, 2 + spatial_rank(x)), .keepdims = true};
}

}  // namespace

constinit const ir::Primitive kMaxPool{.name = "max_pool",
                                       .op = ir::Op::composite,
                                       .reverse = reverse_max,
                                       .batch = ir::batch_by_shifting_axes,
                                       .decompose = decompose_max,
                                       .read = ir::Typed::read<MaxPooling>,
                                       .fits = pool_fits};
constinit const ir::Primitive kAvgPool{.name = "avg_pool",
                                       .op = ir::Op::composite,
                                       .batch = ir::batch_by_shifting_axes,
                                       .decompose = decompose_mean,
                                       .read = ir::Typed::read<MeanPooling>,
                                       .fits = pool_fits};
const ir::Savable kSavable{&kMaxPool, &kAvgPool};

Tensor window_sums(const Tensor& x, const Slides& slides, DType dtype) {
  return pool(ir::kAdd, x, slides, dtype);
}

Tensor window_counts(const Slides& slides, bool count_padding) {
  const Shape counts = each(slides, &Slide::count);
  Tensor product = Operand(1);
  for (const int axis : ir::axis_range(static_cast<int>(slides.size()))) {
    const Slide& slide = slides[axis];
    const Size begin = count_padding ? 0 : slide.before;
    const Size end = slide.before + slide.size + (count_padding ? slide.after : 0);
    const Size last = (slide.count - 1) * slide.stride + slide.span();
    const auto taps_before = [&](const Size& limit) {
      const Tensor distance = limit - ir::iota(counts, axis) * slide.stride;
      return clip(floor_divide(distance + (slide.dilation - 1), slide.dilation), 0, slide.length);
    };
    const bool all_count = begin == 0 && ir::provably_nonnegative(end - last);
    product = product * (all_count ? Operand(slide.length) : taps_before(end) - taps_before(begin));
  }
  return product;
}

MeanPooling pooling_of(const ir::Node& pool) {
  return pool.primitive == &kMaxPool ? MeanPooling{pool.get<MaxPooling>().slides}
                                     : pool.get<MeanPooling>();
}

}  // namespace spatial

Tensor max_pool(const Operand& x, const PerAxis& window, const MaxPoolOptions& options) {
  const ir::PublicCall call("max_pool", x.site());
  return spatial::make_pool(spatial::kMaxPool, x, window, options, spatial::MaxPooling{});
}

Tensor avg_pool(const Operand& x, const PerAxis& window, const AvgPoolOptions& options) {
  const ir::PublicCall call("avg_pool", x.site());
  return spatial::make_pool(spatial::kAvgPool, ir::convert(x, ir::quotient_type(x.dtype())), window,
                            options,
                            spatial::MeanPooling{.counts_padding = options.count_include_pad});
}

Tensor global_max_pool(const Operand& x) {
  const ir::PublicCall call("global_max_pool", x.site());
  return max(x, spatial::over_spatial_axes(x));
}

Tensor global_avg_pool(const Operand& x) {
  const ir::PublicCall call("global_avg_pool", x.site());
  return mean(x, spatial::over_spatial_axes(x));
}

}  // namespace croton
