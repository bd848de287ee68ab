// The Fourier transform as graphs and saved files hold it. Only its decomposition has tables, and
// knows how the work is laid out.

#include "signal/fourier.hpp"

#include "croton/elementwise.hpp"
#include "functions/arguments.hpp"
#include "ir/verify.hpp"
#include "signal/fft.hpp"

namespace croton::signal {
namespace {

constexpr std::int64_t kFewFrames = 7;
/// Few frames cannot fill vectors and threads, but the pieces of a long one can.
constexpr std::int64_t kLongIfAlone = 4096;
/// From here on a vector of frames is far beyond the cache, and the table is slow to compile.
constexpr std::int64_t kAlwaysLong = 33000;

bool are_few(const Size& frames) { return frames.is_static() && frames.value() <= kFewFrames; }

Shape batch_of(const Tensor& part, const Fourier& options) {
  return ir::part(part.shape(), 0, part.ndim() - (options.is_adjoint ? 2 : 1));
}

std::vector<ir::Type> types_of(const Shape& batch, DType dtype, const Fourier& options,
                               bool is_spectrum) {
  const Shape item = is_spectrum ? Shape{options.bins(), options.frames()} : Shape{options.samples};
  return {is_spectrum || !options.is_real ? 2U : 1U, ir::Type{dtype, ir::joined(batch, item)}};
}

/// From [..., frames, length] to [..., samples].
Tensor overlapped(const Tensor& frames, const Fourier& options) {
  const int axis = frames.ndim() - 2;
  const Shape shape = ir::joined(ir::part(frames.shape(), 0, axis), {options.samples});
  if (options.samples == options.length) return ir::reshape(frames, shape);
  // With the signal in rows of one hop, a frame covers a few rows, and each layer is one sum.
  constexpr std::int64_t kMostLayers = 8;
  const Size layers = (options.length - 1) / options.hop + 1;
  if (layers.is_static() && layers.value() <= kMostLayers) {
    const Shape batch = ir::part(shape, 0, axis);
    const Size rows = frames.shape(axis) + layers - 1;
    Tensor sum = ir::zeros_of({frames.dtype(), ir::joined(batch, {rows, options.hop})});
    for (std::int64_t i = 0; i < layers.value(); ++i) {
      const Size start = i * options.hop;
      const Tensor layer = functions::slice_axis(frames, axis + 1, start,
                                                 minimum(options.length - start, options.hop));
      sum = ir::insert(sum, layer, ir::Region::along(layer.shape(), axis, i, layer.shape(axis)),
                       &ir::kAdd);
    }
    return resized(ir::reshape(sum, ir::joined(batch, {rows * options.hop})), axis,
                   options.samples);
  }
  const Tensor sum = ir::zeros_of({frames.dtype(), shape});
  const Shape all = ir::part(frames.shape(), axis);
  const Tensor places = ir::iota(all, 0) * options.hop + ir::iota(all, 1);
  const Tensor leading = ir::move_axis(ir::move_axis(frames, axis, 0), axis + 1, 1);
  return ir::move_axis(ir::scatter(ir::move_axis(sum, axis, 0), leading, {places}, &ir::kAdd), 0,
                       axis);
}

/// If the inputs have had an earlier axis moved last, the frames are read where they lay.
Tensors down_columns(const Tensors& inputs, const Fourier& options) {
  constexpr std::int64_t kFewestColumns = 16;
  if (options.samples != options.length || inputs.size() > options.parts()) return {};
  Tensors sources;
  std::vector<int> order;
  for (const Tensor& input : inputs) {
    const ir::Node* node = &ir::node_of(input);
    if (options.is_adjoint && node->op == ir::Op::reshape) node = &ir::node_of(node->inputs[0]);
    if (node->op != ir::Op::permute || (!order.empty() && order != ir::axes_of(*node))) return {};
    order = ir::axes_of(*node);
    sources.push_back(node->inputs[0]);
  }
  const int axis = order.back();
  Shape shape = sources[0].shape();
  const Size columns = ir::product(ir::part(shape, axis + 1));
  const Shape batch = batch_of(inputs[0], options);
  if (!std::is_sorted(order.begin(), order.end() - 1) ||
      batch != ir::picked(shape, ir::other_axes({axis}, sources[0].ndim())) ||
      !ir::provably_nonnegative(columns - kFewestColumns))
    return {};
  shape[axis] = options.is_adjoint ? options.length : options.bins();
  const Layout layout{ir::product(ir::part(shape, 0, axis)),
                      options.length * columns,
                      columns,
                      {1, columns},
                      {1, columns}};
  Tensors results = run_fft(sources, options, layout, shape);
  for (Tensor& result : results) {
    result = ir::reshape(ir::permute(result, order),
                         types_of(batch, result.dtype(), options, !options.is_adjoint)[0].shape);
  }
  return results;
}

Tensors decompose_fourier(const Tensors& inputs, const ir::Attributes& attributes) {
  const Fourier& options = attributes.typed.get<Fourier>();
  // The chirps' phases are products of two lengths, in 64 bits.
  if (options.length.is_static() && options.length.value() > INT32_MAX)
    ir::fail<ShapeError>("a Fourier transform of {} points is too long", options.length.value());
  const Size frames = options.frames();
  if (options.length.is_static() &&
      options.length.value() >= (are_few(frames) ? kLongIfAlone : kAlwaysLong)) {
    return fourier_by_rows(inputs, options, [&](const Tensors& rows) {
      return long_fft(rows, {options.length, options.is_adjoint, options.is_real});
    });
  }
  if (Tensors results = down_columns(inputs, options); !results.empty()) return results;
  const Shape batch = batch_of(inputs[0], options);
  const Size signals = ir::product(batch);
  // Vectors run across the frames of a signal, so signals of one frame become the frames of one.
  const Layout layout =
      options.samples == options.length
          ? Layout::rows(options, signals)
          : Layout{signals, options.samples, frames, {options.hop, 1}, {1, frames}};
  return run_fft(inputs, options, layout,
                 types_of(batch, inputs[0].dtype(), options, !options.is_adjoint)[0].shape);
}

Tensors reverse_fourier(ir::Reverse& reverse) {
  Fourier options = reverse.node.get<Fourier>();
  // The last samples may lie in no frame.
  if (!options.is_adjoint && options.samples != options.length)
    reverse.raise_zeros(ir::Zeros::unused);
  const Tensors window = ir::part(reverse.node.inputs, options.parts());
  options.is_adjoint = !options.is_adjoint;
  Tensors cotangents;
  for (const int i : ir::axis_range(static_cast<int>(reverse.outputs.size())))
    cotangents.push_back(reverse.cotangent(i));
  return ir::joined(fourier(ir::joined(cotangents, window), options), Tensors(window.size()));
}

/// The window serves the whole batch.
Tensors batch_fourier(const ir::Batch& batch) {
  const Fourier& options = batch.node.get<Fourier>();
  Tensors inputs = batch.inputs;
  for (const int i : ir::axis_range(static_cast<int>(inputs.size()))) {
    if (std::cmp_less(i, options.parts())) {
      inputs[i] = batch.batched(i);
    } else if (batch.is_batched(i)) {
      ir::fail<Error>("the window of a Fourier transform must be constant");
    }
  }
  return fourier(inputs, options);
}

bool fits_fourier(const ir::Node& node) {
  const Fourier& options = node.get<Fourier>();
  const Tensor& x = node.inputs[0];
  if ((x.dtype() != float32 && x.dtype() != float64) || node.attributes.scalar != nullptr ||
      x.ndim() < (options.is_adjoint ? 2 : 1) || options.hop < 1 ||
      ir::provably_nonnegative(-options.length) ||
      (!options.is_real && (options.halves_ends || options.samples != options.length)))
    return false;
  const Shape batch = batch_of(x, options);
  std::vector<ir::Type> inputs = types_of(batch, x.dtype(), options, options.is_adjoint);
  if (options.is_real && node.inputs.size() > inputs.size())
    inputs.push_back({x.dtype(), {options.length}});
  return ir::alike(ir::types_of(node.inputs), inputs) &&
         ir::alike(node.types, types_of(batch, x.dtype(), options, !options.is_adjoint));
}

/// The whole axis is one frame.
Tensors along(Tensors parts, int axis, const Transform& transform) {
  const int last = parts[0].ndim() - 1;
  for (Tensor& part : parts) {
    part = ir::move_axis(part, axis, last);
    if (transform.is_adjoint) part = ir::reshape(part, ir::joined(part.shape(), {1}));
  }
  parts = fourier(parts, {transform, transform.length});
  for (Tensor& part : parts)
    part = ir::move_axis(ir::reshape(part, ir::part(part.shape(), 0, last + 1)), last, axis);
  return parts;
}

}  // namespace

constinit const ir::Primitive kFourier{.name = "fourier",
                                       .op = ir::Op::composite,
                                       .reverse = reverse_fourier,
                                       .batch = batch_fourier,
                                       .decompose = decompose_fourier,
                                       .read = ir::Typed::read<Fourier>,
                                       .fits = fits_fourier};
const ir::Savable kSavable{&kFourier};

Tensors fourier(const Tensors& inputs, const Fourier& options) {
  return ir::make_nodes(
      kFourier, inputs, {options},
      types_of(batch_of(inputs[0], options), inputs[0].dtype(), options, !options.is_adjoint));
}

Tensors fourier_by_rows(const Tensors& inputs, const Fourier& options,
                        const std::function<Tensors(const Tensors&)>& of_rows) {
  const Shape leading = ir::joined(batch_of(inputs[0], options), {options.frames()});
  const int axis = static_cast<int>(leading.size()) - 1;
  const auto windowed = [&](const Tensor& frames) {
    return inputs.size() > options.parts() ? frames * inputs.back() : frames;
  };
  const auto halved = [&](const Tensor& spectra) {
    if (!options.halves_ends) return spectra;
    const Tensor twice = 2 * ir::iota({options.bins()});
    return where((twice == 0) | (twice == options.length), 0.5 * spectra, spectra);
  };
  Tensors rows;
  for (const Tensor& part : ir::part(inputs, 0, options.parts())) {
    const Tensor frames =
        options.is_adjoint
            ? halved(ir::move_axis(part, axis, axis + 1))
            : windowed(options.samples == options.length
                           ? ir::reshape(part, ir::joined(leading, {options.length}))
                           : ir::window(part, {axis, leading.back(), options.length, options.hop}));
    rows.push_back(ir::reshape(frames, {ir::product(leading), frames.shape(-1)}));
  }
  Tensors results;
  for (const Tensor& row : of_rows(rows)) {
    const Tensor frames = ir::reshape(row, ir::joined(leading, {row.shape(1)}));
    results.push_back(options.is_adjoint ? overlapped(windowed(frames), options)
                                         : ir::move_axis(halved(frames), axis, axis + 1));
  }
  return results;
}

Complex fft(const Complex& x, int axis) {
  const Tensors parts = along({x.real, x.imag}, axis, {x.real.shape(axis)});
  return {parts[0], parts[1]};
}

Complex ifft(const Complex& x, int axis) {
  const Size& length = x.real.shape(axis);
  const Tensors parts = along({x.real, x.imag}, axis, {.length = length, .is_adjoint = true});
  return {parts[0] / length, parts[1] / length};
}

Complex rfft(const Tensor& x, int axis) {
  const Tensors parts = along({x}, axis, {.length = x.shape(axis), .is_real = true});
  return {parts[0], parts[1]};
}

Tensor irfft(const Complex& x, int axis, const Size& length) {
  const Transform transform{
      .length = length, .is_adjoint = true, .is_real = true, .halves_ends = true};
  return 2 * along({x.real, x.imag}, axis, transform)[0] / length;
}

Tensor resized(const Tensor& x, int axis, const Size& length) {
  if (x.shape(axis) == length) return x;
  Tensor kept = functions::slice_axis(x, axis, 0, minimum(x.shape(axis), length));
  if (kept.shape(axis) == length) return kept;
  Shape shape = x.shape();
  shape[axis] = length;
  return ir::insert(ir::zeros_of({x.dtype(), shape}), kept, ir::Region::whole(kept.shape()));
}

}  // namespace croton::signal
