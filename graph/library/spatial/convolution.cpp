#include "croton/operators.hpp"
#include "spatial/conv_primitives.hpp"
#include "spatial/sampling.hpp"

namespace croton {
namespace {

using spatial::Convolution;
using spatial::Slide;

struct Operands {
  Tensor x;
  Tensor kernel;
};

/// Checks that the two go together, and gives them one type.
Operands operands(const Tensor& x, const Tensor& kernel, std::int64_t groups, bool transposed) {
  spatial::spatial_rank(x);
  const std::string message =
      fmt::format("cannot convolve {} with the kernel {}{}", ir::describe(x), ir::describe(kernel),
                  groups == 1 ? "" : fmt::format(" in {} groups", groups));
  if (kernel.ndim() != x.ndim()) ir::fail<ShapeError>("{}: their numbers of axes differ", message);
  if (groups < 1) ir::fail<ShapeError>("{}: there must be at least one", message);
  const DType dtype = ir::common_type({x, kernel});
  if (dtype == bool_) ir::fail<DTypeError>("{}: convert the bools with astype", message);
  const Tensor divides = ir::require(kernel.shape(0) % groups, ir::Relation::equal, 0,
                                     message + ": they must divide its first axis");
  const Size channels = transposed ? kernel.shape(0) : kernel.shape(1) * groups;
  return {functions::with_size(ir::convert(x, dtype), 1, channels, message + ": channels differ"),
          functions::guarded(ir::convert(kernel, dtype), {divides})};
}

template <class Options>
Convolution convolution_of(const Tensor& kernel, const Options& options) {
  return {spatial::make_slides(ir::part(kernel.shape(), 2), options.stride, options.padding,
                               options.dilation),
          options.groups};
}

/// Where each tap reads, per axis: [batch, offset group, lengths..., counts...].
Tensors tap_positions(const Tensor& offset, const Shape& shape, const spatial::Slides& slides) {
  const int rank = static_cast<int>(slides.size());
  Shape split = shape;
  split.insert(split.begin() + 2 + rank, rank);
  Tensors positions;
  for (const int axis : ir::axis_range(rank)) {
    const Slide& slide = slides[axis];
    const Tensor regular = ir::iota(shape, 2 + axis) * slide.dilation +
                           ir::iota(shape, 2 + rank + axis) * slide.stride - slide.before;
    const Tensor moves = functions::slice_axis(ir::reshape(offset, split), 2 + rank, axis, 1);
    positions.push_back(regular + ir::reshape(moves, shape));
  }
  return positions;
}

}  // namespace

Tensor conv(const Operand& x, const Operand& kernel, const ConvOptions& options) {
  const ir::PublicCall call("conv", x.site());
  const Operands in = operands(x, kernel, options.groups, false);
  Convolution convolution = convolution_of(kernel, options);
  const Tensor input = spatial::fit_slides(in.x, convolution.slides, options.padding);
  return convolution.output(input, in.kernel);
}

Tensor conv_transpose(const Operand& x, const Operand& kernel,
                      const ConvTransposeOptions& options) {
  const ir::PublicCall call("conv_transpose", x.site());
  const Operands in = operands(x, kernel, options.groups, true);
  Convolution convolution = convolution_of(kernel, options);
  const auto extra = spatial::expand(options.output_padding, x.ndim() - 2, "output padding", 0);
  const std::string message = fmt::format("the padding leaves no result for {} and the kernel {}",
                                          ir::describe(x), ir::describe(kernel));
  Tensors effects;
  for (const int axis : ir::axis_range(x.ndim() - 2)) {
    Slide& slide = convolution.slides[axis];
    if (extra[axis] >= std::max(slide.stride, slide.dilation)) {
      ir::fail<ShapeError>("the output padding {} must be less than the stride {} or dilation {}",
                           extra[axis], slide.stride, slide.dilation);
    }
    effects.push_back(functions::require_at_most(1, slide.length, "a kernel must not be empty"));
    slide.count = x.shape(2 + axis);
    if (options.padding.rule == "same") {
      const Size total = maximum(slide.span() - slide.stride, 0);
      slide.before = total / 2;
      slide.after = total - slide.before;
      slide.size = slide.count * slide.stride + extra[axis];
    } else {
      slide.size = (slide.count - 1) * slide.stride + slide.span() + extra[axis] - slide.before -
                   slide.after;
    }
    effects.push_back(functions::require_at_most(0, slide.size, message));
  }
  return convolution.input_gradient(functions::guarded(in.x, effects), in.kernel);
}

Tensor deform_conv(const Operand& x, const Operand& kernel, const Operand& offset,
                   const DeformConvOptions& options) {
  const ir::PublicCall call("deform_conv", x.site());
  const DType result = ir::quotient_type(ir::common_type({x, kernel, offset}));
  const DType dtype = ir::working_type(result);
  const Operands in = operands(x, kernel, options.groups, false);
  spatial::Slides slides = convolution_of(kernel, options).slides;
  const std::int64_t sets = options.offset_groups;
  const std::string message =
      fmt::format("{} offset groups do not divide the channels of {}", sets, ir::describe(x));
  if (sets < 1) ir::fail<ShapeError>("{}", message);
  const Size& batch = x.shape(0);
  const Size& channels = in.x.shape(1);
  const Tensor input =
      functions::guarded(spatial::fit_slides(ir::cast(in.x, dtype), slides, options.padding),
                         {ir::require(channels % sets, ir::Relation::equal, 0, message)});

  const int rank = x.ndim() - 2;
  const Shape counts = each(slides, &Slide::count);
  const Shape lengths = each(slides, &Slide::length);
  const Size taps = ir::product(lengths);
  const Shape shape = ir::joined(ir::joined({batch, sets}, lengths), counts);
  const auto per_tap = [&](const Tensor& values, int each_tap, const std::string& name) {
    const Shape wanted = ir::joined({batch, taps * (sets * each_tap)}, counts);
    return ir::conform(ir::convert(values, dtype), wanted,
                       fmt::format("the {} must be {}", name, ir::describe(wanted)));
  };
  const Tensor split =
      ir::reshape(input, ir::joined({batch, sets, channels / sets}, each(slides, &Slide::size)));
  Tensor samples = spatial::sample_linearly(
      ir::move_axis(split, 2, 2 + rank), {ir::iota(shape, 0), ir::iota(shape, 1)},
      tap_positions(per_tap(offset, rank, "offset"), shape, slides));
  if (options.mask.defined()) {
    samples = samples * ir::reshape(per_tap(options.mask, 1, "mask"), ir::joined(shape, {1}));
  }

  const std::int64_t groups = options.groups;
  const Size depth = kernel.shape(1) * taps;
  const Tensor output = ir::contract(
      ir::reshape(ir::move_axis(samples, 2 + 2 * rank, 2),
                  {batch, groups, depth, ir::product(counts)}),
      ir::reshape(ir::cast(in.kernel, dtype), {groups, kernel.shape(0) / groups, depth}),
      {{0, 1, 2, 3}, {1, 4, 2}, {0, 1, 4, 3}});
  return ir::cast(ir::reshape(output, ir::joined({batch, kernel.shape(0)}, counts)), result);
}

}  // namespace croton
