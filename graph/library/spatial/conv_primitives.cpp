// Convolution and its two gradients, as contractions of window views.

#include "spatial/conv_primitives.hpp"

#include <numeric>
#include "ir/verify.hpp"

namespace croton::spatial {
namespace {

// Labels. The last three are followed by one more for each further spatial axis.
enum Label : std::uint8_t { kItem, kGroup, kIn, kOut, kPlace = 10, kTap = 20, kPhase = 30 };

std::vector<int> labels(std::vector<int> leading, std::initializer_list<Label> kinds,
                        const Convolution& conv) {
  if (conv.groups == 1) std::erase(leading, kGroup);
  for (const Label kind : kinds) {
    leading =
        ir::joined(leading, ir::axis_range(kind, kind + static_cast<int>(conv.slides.size())));
  }
  return leading;
}

/// Splits an axis of channels into groups.
Tensor grouped(const Tensor& x, int axis, const Convolution& conv) {
  if (conv.groups == 1) return x;
  Shape shape = x.shape();
  shape[axis] = shape[axis] / conv.groups;
  shape.insert(shape.begin() + axis, conv.groups);
  return ir::reshape(x, shape);
}

Tensor input_windows(const Tensor& input, const Convolution& conv) {
  return windows(grouped(padded(input, conv.slides), 1, conv), conv.slides);
}

Tensors decompose_output(const Tensors& inputs, const ir::Attributes& attributes) {
  const Convolution conv = Convolution::of(attributes);
  const Tensor output = ir::contract(
      input_windows(inputs[0], conv), grouped(inputs[1], 0, conv),
      {labels({kItem, kGroup, kIn}, {kPlace, kTap}, conv),
       labels({kGroup, kOut, kIn}, {kTap}, conv), labels({kItem, kGroup, kOut}, {kPlace}, conv)},
      *conv.product);
  return {ir::reshape(output, ir::joined({inputs[0].shape(0), inputs[1].shape(0)},
                                         each(conv.slides, &Slide::count)))};
}

Tensors decompose_kernel_gradient(const Tensors& inputs, const ir::Attributes& attributes) {
  const Convolution conv = Convolution::of(attributes);
  const Tensor kernel = ir::contract(grouped(inputs[1], 1, conv), input_windows(inputs[0], conv),
                                     {labels({kItem, kGroup, kOut}, {kPlace}, conv),
                                      labels({kItem, kGroup, kIn}, {kPlace, kTap}, conv),
                                      labels({kGroup, kOut, kIn}, {kTap}, conv)},
                                     *conv.product);
  return {ir::reshape(kernel, ir::joined({inputs[1].shape(1), inputs[0].shape(1) / conv.groups},
                                         each(conv.slides, &Slide::length)))};
}

// For the input gradient, think of each padded axis as rows of `stride` columns. A tap reaches only
// one column, its phase, so each phase is a plain convolution of the output with its own taps,
// flipped. Neighbouring phases with equally many taps share a contraction.

struct Phases {
  Size first_tap;
  Size column;
  Size count;
  /// In each phase, and how far apart they are in the kernel and in the output.
  Size taps;
  std::int64_t tap_step = 1;
  std::int64_t output_step = 1;
  /// The first output that the first row reads. It may be negative.
  Size start;
};

Size rows_of(const Slide& slide) {
  return (slide.before % slide.stride + slide.size + (slide.stride - 1)) / slide.stride;
}

void require_few_phases(std::int64_t count) {
  constexpr std::int64_t kMostPhases = 1024;
  if (count <= kMostPhases) return;
  ir::fail<ShapeError>(
      "the strides and dilations split the kernel into more than the limit of {} parts",
      kMostPhases);
}

std::vector<Phases> phases_of(const Slide& slide) {
  const std::int64_t common = std::gcd(slide.stride, slide.dilation);
  const std::int64_t period = slide.stride / common;
  const std::int64_t output_step = slide.dilation / common;
  std::vector<Phases> all;
  const auto add = [&](const Size& first, const Size& count, const Size& taps, const Size& row,
                       const Size& column) {
    if (count == 0 || taps == 0) return;
    all.push_back({first, column, count, taps, period, output_step,
                   slide.before / slide.stride - row - (taps - 1) * output_step});
  };
  if (slide.dilation == 1) {
    const Size longer = slide.length % period;
    add(0, longer, slide.length / period + 1, 0, 0);
    add(longer, period - longer, slide.length / period, 0, longer);
    return all;
  }
  const std::int64_t count =
      slide.length.is_static() ? std::min(period, slide.length.value()) : period;
  require_few_phases(count);
  for (std::int64_t tap = 0; tap < count; ++tap) {
    const Size offset = Size(tap) * slide.dilation;
    add(tap, 1, (slide.length + (period - 1 - tap)) / period, offset / slide.stride,
        offset % slide.stride);
  }
  return all;
}

/// The padding of the output that serves all phases.
Slide output_margins(const Slide& slide) {
  Slide margins{.size = slide.count};
  for (const Phases& phases : phases_of(slide)) {
    const Size end = phases.start + rows_of(slide) + (phases.taps - 1) * phases.output_step;
    margins.before = maximum(margins.before, -phases.start);
    margins.after = maximum(margins.after, end - slide.count);
  }
  return margins;
}

/// Every way to choose one Phases for each axis.
std::vector<std::vector<Phases>> phase_choices(const Slides& slides) {
  std::vector<std::vector<Phases>> choices(1);
  for (const Slide& slide : slides) {
    std::vector<std::vector<Phases>> longer;
    for (const Phases& phases : phases_of(slide)) {
      for (const auto& choice : choices) longer.push_back(ir::joined(choice, {phases}));
      require_few_phases(std::ssize(longer));
    }
    choices = std::move(longer);
  }
  return choices;
}

/// Writes the chosen columns into `cells`, which has rows and columns in place of each spatial
/// axis.
Tensor with_phases(const Tensor& cells, Tensor output, Tensor kernel, const Slides& margins,
                   const std::vector<Phases>& choice, const Convolution& conv) {
  ir::Labels names{labels({kItem, kGroup, kOut}, {kPlace, kTap}, conv),
                   labels({kGroup, kOut, kIn}, {kTap}, conv),
                   labels({kItem, kGroup, kIn}, {}, conv)};
  const int leading = static_cast<int>(names.result.size());
  ir::Region region = ir::Region::whole(cells.shape());
  for (const int index : ir::axis_range(static_cast<int>(choice.size()))) {
    const Phases& phases = choice[index];
    const int axis = leading + index;
    const Size rows = rows_of(conv.slides[index]);
    const Size first = margins[index].before + phases.start;
    output = functions::slice_axis(output, axis, first, output.shape(axis) - first);
    output = ir::window(output, {axis, rows, phases.taps, 1, phases.output_step});
    names.result.push_back(kPlace + index);

    const Size last_tap = phases.first_tap + (phases.taps - 1) * phases.tap_step;
    if (phases.count == 1) {
      kernel = functions::slice_axis(kernel, axis, last_tap, phases.taps, -phases.tap_step);
    } else {
      kernel = functions::slice_axis(kernel, axis, phases.first_tap,
                                     kernel.shape(axis) - phases.first_tap);
      kernel = ir::window(kernel, {axis, phases.taps, phases.count, phases.tap_step, 1});
      kernel = functions::slice_axis(kernel, axis, phases.taps - 1, phases.taps, -1);
      names.b.push_back(kPhase + index);
      names.result.push_back(kPhase + index);
    }
    region.starts[leading + 2 * index + 1] = phases.column;
    region.shape[leading + 2 * index + 1] = phases.count;
  }
  const Tensor values =
      ir::reshape(ir::contract(output, kernel, names, *conv.product), region.shape);
  return values.shape() == cells.shape() ? values : ir::insert(cells, values, region);
}

Tensors decompose_input_gradient(const Tensors& inputs, const ir::Attributes& attributes) {
  const Convolution conv = Convolution::of(attributes);
  const Shape leading{inputs[0].shape(0), inputs[1].shape(1) * conv.groups};
  Slides margins;
  Shape cells_shape = leading;
  Shape whole_rows = leading;
  ir::Region wanted = ir::Region::whole(ir::joined(leading, each(conv.slides, &Slide::size)));
  for (const Slide& slide : conv.slides) {
    wanted.starts[whole_rows.size()] = slide.before % slide.stride;
    margins.push_back(output_margins(slide));
    cells_shape.insert(cells_shape.end(), {rows_of(slide), slide.stride});
    whole_rows.push_back(rows_of(slide) * slide.stride);
  }
  const Tensor output = grouped(padded(inputs[0], margins), 1, conv);
  const Tensor kernel = grouped(inputs[1], 0, conv);
  Tensor cells = grouped(ir::zeros_of({output.dtype(), cells_shape}), 1, conv);
  for (const auto& choice : phase_choices(conv.slides)) {
    cells = with_phases(cells, output, kernel, margins, choice, conv);
  }
  return {ir::slice(ir::reshape(cells, whole_rows), wanted)};
}

/// The node's convolution, with the product that its gradients need.
Convolution for_gradients(const ir::Reverse& reverse) {
  Convolution conv = Convolution::of(reverse.node.attributes);
  if (conv.product != &ir::kMaskedChain) conv.product = &ir::chain_product(reverse.zeros);
  return conv;
}

Tensors reverse_output(ir::Reverse& reverse) {
  const Convolution conv = for_gradients(reverse);
  const Tensor seed = reverse.cotangent();
  if (std::ranges::any_of(conv.slides, [](const Slide& slide) { return slide.stride > 1; })) {
    reverse.raise_zeros(ir::Zeros::unused);
  }
  return {reverse.wanted[0] ? conv.input_gradient(seed, reverse.input(1)) : Tensor(),
          reverse.wanted[1] ? conv.kernel_gradient(reverse.input(0), seed) : Tensor()};
}

Tensors reverse_input_gradient(ir::Reverse& reverse) {
  const Convolution conv = for_gradients(reverse);
  const Tensor seed = reverse.cotangent();
  return {reverse.wanted[0] ? conv.output(seed, reverse.input(1)) : Tensor(),
          reverse.wanted[1] ? conv.kernel_gradient(seed, reverse.input(0)) : Tensor()};
}

Tensors reverse_kernel_gradient(ir::Reverse& reverse) {
  const Convolution conv = for_gradients(reverse);
  const Tensor seed = reverse.cotangent();
  return {reverse.wanted[0] ? conv.input_gradient(reverse.input(1), seed) : Tensor(),
          reverse.wanted[1] ? conv.output(reverse.input(0), seed) : Tensor()};
}

/// With one kernel for all, the new axis joins the batch. Otherwise the contraction is batched.
Tensors batch_data(const ir::Batch& batch) {
  if (batch.is_batched(1)) return {};
  Shape shape = batch.node.inputs[0].shape();
  shape[0] = batch.size * shape[0];
  const Tensors results = ir::make_composite(*batch.node.primitive,
                                             {ir::reshape(batch.inputs[0], shape), batch.inputs[1]},
                                             batch.node.attributes);
  return {ir::reshape(results[0], batch.shape())};
}

Tensor make(const ir::Primitive& primitive, const Tensors& inputs, const Convolution& conv) {
  return ir::make_composite(primitive, inputs, {conv, conv.product})[0];
}

bool convolution_fits(const ir::Node& node) {
  const auto [slides, groups, product] = Convolution::of(node.attributes);
  if (node.inputs.size() != 2 || node.types.size() != 1 || !are_valid(slides)) return false;
  // All three kinds relate an input, a kernel and an output, and give one of them.
  std::vector<ir::Type> types = ir::joined(ir::types_of(node.inputs), node.types);
  if (node.primitive == &kConvInputGradient) std::swap(types[0], types[2]);
  if (node.primitive == &kConvKernelGradient) std::swap(types[1], types[2]);
  const DType dtype = types[0].dtype;
  if (groups < 1 || !ir::is_product(product, dtype) || types[0].shape.size() < 2 ||
      types[1].shape.size() < 2)
    return false;
  const Size& items = types[0].shape[0];
  const Size& outputs = types[1].shape[0];
  const Size& per_group = types[1].shape[1];
  return ir::alike(types,
                   {{dtype, ir::joined({items, per_group * groups}, each(slides, &Slide::size))},
                    {dtype, ir::joined({outputs, per_group}, each(slides, &Slide::length))},
                    {dtype, ir::joined({items, outputs}, each(slides, &Slide::count))}});
}

constexpr ir::Primitive convolution(ir::Primitive record) {
  record.op = ir::Op::composite;
  record.read = ir::Typed::read<Convolution>;
  record.fits = convolution_fits;
  return record;
}

}  // namespace

Convolution Convolution::of(const ir::Attributes& attributes) {
  Convolution conv = attributes.typed.get<Convolution>();
  conv.product = attributes.scalar;
  return conv;
}

Tensor Convolution::output(const Tensor& input, const Tensor& kernel) const {
  return make(kConv, {input, kernel}, *this);
}

Tensor Convolution::input_gradient(const Tensor& output, const Tensor& kernel) const {
  return make(kConvInputGradient, {output, kernel}, *this);
}

Tensor Convolution::kernel_gradient(const Tensor& input, const Tensor& output) const {
  return make(kConvKernelGradient, {input, output}, *this);
}

constinit const ir::Primitive kConv = convolution({.name = "conv",
                                                   .reverse = reverse_output,
                                                   .batch = batch_data,
                                                   .decompose = decompose_output});
constinit const ir::Primitive kConvInputGradient =
    convolution({.name = "conv_input_gradient",
                 .reverse = reverse_input_gradient,
                 .batch = batch_data,
                 .decompose = decompose_input_gradient});
constinit const ir::Primitive kConvKernelGradient =
    convolution({.name = "conv_kernel_gradient",
                 .reverse = reverse_kernel_gradient,
                 .decompose = decompose_kernel_gradient});
const ir::Savable kSavable{&kConv, &kConvInputGradient, &kConvKernelGradient};

}  // namespace croton::spatial
