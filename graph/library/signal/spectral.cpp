// The short-time Fourier transform and its inverse.

#include "croton/spectral.hpp"

#include <cmath>
#include <numbers>

#include "croton/elementwise.hpp"
#include "croton/manipulation.hpp"
#include "functions/arguments.hpp"
#include "signal/fourier.hpp"

namespace croton {
namespace {

struct Frames {
  std::int64_t stride = 0;
  /// As long as a frame.
  std::vector<double> window;

  std::int64_t size() const { return std::ssize(window); }
};

/// The window is 1 minus this, less this times a cosine.
double taper_of(const std::string& type) {
  if (type == "hanning") return 0.5;
  if (type == "hamming") return 0.46;
  if (type == "rectangular") return 0;
  ir::fail<Error>(R"(the window type must be "hanning", "hamming" or "rectangular", not "{}")",
                  type);
}

Frames frames_of(std::int64_t size, const StftOptions& options) {
  const std::int64_t length = options.window_size.value_or(size);
  const std::int64_t stride = options.stride.value_or(std::max<std::int64_t>(length / 4, 1));
  if (length < 1 || length > size || stride < 1) {
    ir::fail<ShapeError>("needs 1 <= window_size <= fft_size and 1 <= stride, not {}, {} and {}",
                         length, size, stride);
  }
  const double taper = taper_of(options.window_type);
  std::vector<double> window(size);
  for (std::int64_t i = 0; i < length; ++i) {
    const double angle =
        2 * std::numbers::pi * static_cast<double>(i) / static_cast<double>(length);
    window[(size - length) / 2 + i] = length == 1 ? 1 : 1 - taper - taper * std::cos(angle);
  }
  return {stride, std::move(window)};
}

Tensor window_of(const Frames& frames, double scale, DType dtype) {
  std::vector<double> weights = frames.window;
  for (double& weight : weights) weight *= scale;
  return ir::constant_node(Array::from(weights, {frames.size()}).astype(dtype));
}

/// Both ends of the last axis. `pad` would look up every sample of a signal whose length is known
/// only at run time, which takes longer than the transform, so it gets only the ends.
Tensor padded(const Tensor& x, std::int64_t margin, const std::string& mode) {
  const int axis = x.ndim() - 1;
  const Size reach = minimum(x.shape(axis), margin + 1);
  PadWidths widths(x.ndim(), {0, 0});
  widths[axis] = {margin, margin};
  const auto border = [&](const Size& source, const Size& start) {
    const Tensor end = pad(functions::slice_axis(x, axis, source, reach), widths, {.mode = mode});
    return functions::slice_axis(end, axis, start, margin);
  };
  return ir::concatenate({border(0, 0), x, border(x.shape(axis) - reach, margin + reach)}, axis);
}

/// The sum of the squared windows at each of the samples, from `count` frames.
Tensor cover_of(const Frames& frames, const Size& count, const Size& samples, DType dtype) {
  const std::int64_t layers = (frames.size() - 1) / frames.stride + 1;
  const std::int64_t width = std::min(frames.stride, frames.size());
  std::vector<double> squares(layers * width);
  std::ranges::transform(frames.window, squares.begin(), [](double w) { return w * w; });
  // Stretch t of the signal lies under stretch `layer` of frame t - layer.
  const Shape shape{count + layers - 1, layers, 1};
  const Tensor frame = ir::iota(shape, 0) - ir::iota(shape, 1);
  const Tensor terms =
      where((frame >= 0) & (frame < count),
            ir::constant_node(Array::from(squares, {layers, width}).astype(dtype)), 0);
  const Tensor stretches = signal::resized(ir::reduce(ir::kAdd, terms, {1}), 1, frames.stride);
  return functions::slice_axis(ir::reshape(stretches, {stretches.size()}), 0, 0, samples);
}

}  // namespace

StftResult stft(const Operand& x, std::int64_t fft_size, const StftOptions& options) {
  const ir::PublicCall call("stft", x.site());
  functions::require_rank_at_least(x, 1);
  if (options.pad_mode != "reflect" && options.pad_mode != "constant") {
    ir::fail<Error>(R"(the pad mode must be "reflect" or "constant", not "{}")", options.pad_mode);
  }
  const DType result = ir::quotient_type(x.dtype());
  const Frames frames = frames_of(fft_size, options);
  Tensor samples = ir::convert(x, ir::working_type(result));
  if (options.center) samples = padded(samples, fft_size / 2, options.pad_mode);
  const Tensor fits = functions::require_at_most(
      fft_size, samples.shape(-1),
      fmt::format("a frame does not fit in {}, with its padding", ir::describe(x)));
  const Tensors parts =
      signal::fourier({functions::guarded(samples, {fits}), window_of(frames, 1, samples.dtype())},
                      {{.length = fft_size, .is_real = true}, samples.shape(-1), frames.stride});
  return {ir::cast(parts[0], result), ir::cast(parts[1], result)};
}

Tensor istft(const Operand& real, const Operand& imag, std::int64_t fft_size,
             const StftOptions& options) {
  const ir::PublicCall call("istft", real.site());
  functions::require_rank_at_least(real, 2);
  const DType result = ir::quotient_type(ir::common_type({real, imag}));
  const DType dtype = ir::working_type(result);
  const Frames frames = frames_of(fft_size, options);
  const std::int64_t bins = fft_size / 2 + 1;
  const Size& count = real.shape(-1);
  const Size samples = (count - 1) * frames.stride + fft_size;
  const std::int64_t margin = options.center ? fft_size / 2 : 0;
  const Tensor has_frames = functions::require_at_most(
      2 * margin, samples, fmt::format("{} has too few frames", ir::describe(real)));
  const auto checked = [&](const Tensor& part) {
    return ir::conform(functions::guarded(ir::convert(part, dtype), {has_frames}),
                       ir::joined(ir::part(real.shape(), 0, real.ndim() - 2), {bins, count}),
                       fmt::format("{} and {} must have one shape, with {} frequencies",
                                   ir::describe(real), ir::describe(imag), bins));
  };
  const signal::Transform inverse{
      .length = fft_size, .is_adjoint = true, .is_real = true, .halves_ends = true};
  const Tensor window = window_of(frames, 2 / static_cast<double>(fft_size), dtype);
  const Tensor sum =
      signal::fourier({checked(real), checked(imag), window}, {inverse, samples, frames.stride})[0];
  const Tensor cover = cover_of(frames, count, samples, dtype);
  const auto inside = [&](const Tensor& x) {
    return functions::slice_axis(x, x.ndim() - 1, margin, samples - 2 * margin);
  };
  return ir::cast(inside(sum) / where(inside(cover) == 0, 1, inside(cover)), result);
}

}  // namespace croton
