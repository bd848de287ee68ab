// The short-time Fourier transform, as a convolution with windowed waves.

#include "croton/spectral.hpp"

#include <cmath>
#include <numbers>

#include "croton/convolution.hpp"
#include "croton/creation.hpp"
#include "croton/manipulation.hpp"
#include "croton/operators.hpp"
#include "functions/arguments.hpp"

namespace croton {
namespace {

constexpr double kTurn = 2 * std::numbers::pi;

struct Frames {
  std::int64_t size = 0;
  std::int64_t bins = 0;
  std::int64_t stride = 0;
  /// [1, 1, size]
  Tensor window;
};

/// The window is 1 minus this, less this times a cosine.
double taper_of(const std::string& type) {
  if (type == "hanning") return 0.5;
  if (type == "hamming") return 0.46;
  if (type == "rectangular") return 0;
  ir::fail<Error>(R"(the window type must be "hanning", "hamming" or "rectangular", not "{}")",
                  type);
}

Frames frames_of(std::int64_t size, const StftOptions& options, DType dtype) {
  const std::int64_t length = options.window_size.value_or(size);
  const std::int64_t stride = options.stride.value_or(std::max<std::int64_t>(length / 4, 1));
  if (length < 1 || length > size || stride < 1) {
    ir::fail<ShapeError>("needs 1 <= window_size <= fft_size and 1 <= stride, not {}, {} and {}",
                         length, size, stride);
  }
  const double taper = taper_of(options.window_type);
  std::vector<double> window(size);
  for (std::int64_t i = 0; i < length; ++i) {
    const double angle = kTurn * static_cast<double>(i) / static_cast<double>(length);
    window[(size - length) / 2 + i] = length == 1 ? 1 : 1 - taper - taper * std::cos(angle);
  }
  return {size, size / 2 + 1, stride,
          ir::constant_node(Array::from(window, {1, 1, size}).astype(dtype))};
}

/// [2 * bins, 1, size]: the cosines, then the negated sines, times the window. All are read from
/// one period, so that high frequencies are as accurate as low ones.
Tensor waves_of(const Frames& frames) {
  std::vector<double> period(2 * frames.size);
  for (std::int64_t i = 0; i < frames.size; ++i) {
    const double angle = kTurn * static_cast<double>(i) / static_cast<double>(frames.size);
    period[i] = std::cos(angle);
    period[frames.size + i] = 2 * i % frames.size == 0 ? 0 : -std::sin(angle);
  }
  const Shape shape{2, frames.bins, frames.size};
  const Tensor waves = ir::gather(
      ir::constant_node(Array::from(period, {2, frames.size}).astype(frames.window.dtype())),
      {ir::iota(shape, 0), ir::iota(shape, 1) * ir::iota(shape, 2) % frames.size});
  return ir::reshape(waves, {2 * frames.bins, 1, frames.size}) * frames.window;
}

}  // namespace

StftResult stft(const Operand& x, std::int64_t fft_size, const StftOptions& options) {
  const ir::PublicCall call("stft", x.site());
  functions::require_rank_at_least(x, 1);
  if (options.pad_mode != "reflect" && options.pad_mode != "constant") {
    ir::fail<Error>(R"(the pad mode must be "reflect" or "constant", not "{}")", options.pad_mode);
  }
  const DType result = ir::quotient_type(x.dtype());
  const Frames frames = frames_of(fft_size, options, ir::working_type(result));
  const Shape batch = ir::part(x.shape(), 0, x.ndim() - 1);
  Tensor signal =
      ir::reshape(ir::convert(x, frames.window.dtype()), {ir::product(batch), 1, x.shape(-1)});
  if (options.center) {
    signal =
        pad(signal, {{0, 0}, {0, 0}, {fft_size / 2, fft_size / 2}}, {.mode = options.pad_mode});
  }
  const Tensor both = ir::cast(conv(signal, waves_of(frames), {.stride = frames.stride}), result);
  const auto half = [&](std::int64_t first) {
    return ir::reshape(functions::slice_axis(both, 1, first, frames.bins),
                       ir::joined(batch, {frames.bins, both.shape(2)}));
  };
  return {half(0), half(frames.bins)};
}

Tensor istft(const Operand& real, const Operand& imag, std::int64_t fft_size,
             const StftOptions& options) {
  const ir::PublicCall call("istft", real.site());
  functions::require_rank_at_least(real, 2);
  const DType result = ir::quotient_type(ir::common_type({real, imag}));
  const DType dtype = ir::working_type(result);
  const Frames frames = frames_of(fft_size, options, dtype);
  const Shape batch = ir::part(real.shape(), 0, real.ndim() - 2);
  const Size& count = real.shape(-1);
  const auto flat = [&](const Tensor& part) {
    const Tensor checked =
        ir::conform(ir::convert(part, dtype), ir::joined(batch, {frames.bins, count}),
                    fmt::format("{} and {} must have one shape, with {} frequencies",
                                ir::describe(real), ir::describe(imag), frames.bins));
    return ir::reshape(checked, {ir::product(batch), frames.bins, count});
  };
  // Every frequency but the lowest and the highest stands for its mirror image too.
  const Tensor bin = ir::iota({2 * frames.bins, 1, 1}) % frames.bins;
  const Tensor copies = ir::cast(where(2 * bin % fft_size == 0, 1, 2), dtype);
  const ConvTransposeOptions overlap{.stride = frames.stride,
                                     .padding = options.center ? fft_size / 2 : 0};
  const Tensor sum = conv_transpose(ir::concatenate({flat(real), flat(imag)}, 1),
                                    waves_of(frames) * copies / fft_size, overlap);
  const Tensor cover =
      conv_transpose(ones({1, 1, count}, dtype), frames.window * frames.window, overlap);
  return ir::reshape(ir::cast(sum / where(cover == 0, 1, cover), result),
                     ir::joined(batch, {sum.shape(2)}));
}

}  // namespace croton
