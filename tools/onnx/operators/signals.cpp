// Fourier transforms with their windows, and noise.

#include <bit>
#include <numbers>

#include "operators/common.hpp"
#include "signal/fourier.hpp"

namespace croton::onnx {
namespace {

constexpr double kTurn = 2 * std::numbers::pi;

/// a - b cos(t) + c cos(2 t), over one turn.
Values cosine_window(Call& call, double a, double b, double c) {
  const Size size = call.size(0);
  const Tensor angle =
      ir::cast(arange(size), float64) * kTurn / (call.flag("periodic", true) ? size : size - 1);
  return {
      ir::cast(a - b * cos(angle) + c * cos(2 * angle), call.dtype("output_datatype", float32))};
}

Values hamming_window(Call& call) {
  if (call.opset() < 29) return cosine_window(call, 25.0 / 46, 21.0 / 46, 0);
  return cosine_window(call, call.real("alpha", 0.54F), call.real("beta", 0.46F), 0);
}

/// From [..., 1 or 2].
signal::Complex parts_of(const Tensor& x) {
  if (x.shape(-1) == 1) return {x[{ellipsis, 0}], zeros_like(x[{ellipsis, 0}])};
  const Tensor pairs =
      functions::with_size(x, x.ndim() - 1, 2, "the last axis must have size 1 or 2");
  return {pairs[{ellipsis, 0}], pairs[{ellipsis, 1}]};
}

Tensor paired(const signal::Complex& x) { return stack({x.real, x.imag}, {-1}); }

/// The forward transform of [..., 1 or 2] along an axis.
Tensor spectrum(const Tensor& x, int axis, bool one_sided) {
  const signal::Complex parts = parts_of(x);
  const Size& length = x.shape(axis);
  if (x.shape(-1) != 1) {
    const Tensor all = paired(signal::fft(parts, axis));
    return one_sided ? slice_axis(all, axis, 0, length / 2 + 1) : all;
  }
  // The upper bins of a real signal mirror the lower ones.
  const signal::Complex half = signal::rfft(parts.real, axis);
  if (one_sided) return paired(half);
  const Size upper = length - (length / 2 + 1);
  const Tensor mirrored = slice_axis(paired(conjugate(half)), axis, upper, upper, -1);
  return ir::concatenate({paired(half), mirrored}, axis);
}

/// The first input, after the requirement that a transform of it has a length.
Tensor samples_of(Call& call, const Size& length, const char* name) {
  if (!is_floating(call[0].dtype())) ir::fail<Error>("needs floats, not {}", ir::describe(call[0]));
  return functions::guarded(
      call.wide(0),
      {functions::require_at_most(1, length, fmt::format("{} must be positive", name))});
}

Values fourier(Call& call) {
  const int rank = call.with_rank_at_least(0, 2).ndim();
  const int axis = checked_axis(
      call.has(2) ? call.fixed_integer(2) : call.integer("axis", call.opset() < 20 ? 1 : -2), rank);
  if (axis == rank - 1) ir::fail<ShapeError>("the last axis holds the real and imaginary parts");
  const bool inverse = call.flag("inverse");
  const bool one_sided = call.flag("onesided");
  const bool gives_reals = inverse && one_sided;
  const Size given = call[0].shape(axis);
  const Size length = call.has(1) ? call.size(1) : gives_reals ? 2 * (given - 1) : given;
  const Tensor x = signal::resized(samples_of(call, length, "dft_length"), axis,
                                   gives_reals ? length / 2 + 1 : length);
  if (!inverse) return {call.narrowed(spectrum(x, axis, one_sided))};
  return {call.narrowed(gives_reals ? expand_dims(signal::irfft(parts_of(x), axis, length), -1)
                                    : paired(signal::ifft(parts_of(x), axis)))};
}

Values short_time_fourier(Call& call) {
  // PyTorch leaves out the last axis of a real signal, and ONNX Runtime accepts that.
  if (call[0].ndim() == 2)
    return call.translate_as("STFT", ir::joined(Values{expand_dims(call[0], 2)}, call.values(1)));
  const Size samples = call.with_rank(0, 3).shape(1);
  const Size length = call.has(3) ? call.size(3) : call.has(2) ? call[2].size() : samples;
  const std::int64_t step = call.fixed_integer(1);
  if (step < 1) ir::fail<ShapeError>("frame_step must be positive, not {}", step);
  Tensor frames = functions::index_axis(
      sliding_window_view(samples_of(call, length, "frame_length"), {length}, {1}), 1,
      Slice{.step = step});
  if (call.has(2)) frames = frames * ir::convert(call.wide(2), frames.dtype());
  return {call.narrowed(spectrum(matrix_transpose(frames), 2, call.flag("onesided", true)))};
}

Values mel_weights(Call& call) {
  const Size bands = call.size(0);
  const Size period = call.size(1);
  const auto mel = [&](int input) {
    return 2595 * log10(1 + ir::cast(call.scalar(input), float64) / 700);
  };
  const Tensor mels = mel(3) + arange(bands + 2) * (mel(4) - mel(3)) / (bands + 2);
  const Tensor corners = floor(700 * (pow(10, mels / 2595) - 1) * (period + 1) / call.scalar(2));
  const auto corner = [&](int which) { return corners[Slice{which, bands + which}]; };
  const Tensor bin = expand_dims(arange(period / 2 + 1), 1);
  const Tensor rising = (bin - corner(0)) / maximum(corner(1) - corner(0), 1);
  const Tensor falling = (corner(2) - bin) / maximum(corner(2) - corner(1), 1);
  return {ir::cast(where(bin == corner(1), 1, maximum(minimum(rising, falling), 0)),
                   call.dtype("output_datatype", float32))};
}

random::Stream stream_for(Call& call) {
  if (call.is_for_backend())
    ir::fail<Error>(
        "random draws differ between runtimes, so they are not supported by the backend");
  if (!call.has_attribute("seed")) return random::global_stream();
  return random::Stream(call.op() == "Dropout"
                            ? call.integer("seed")
                            : std::bit_cast<std::uint64_t>(call.real("seed", 0)));
}

Values noise(Call& call) {
  const bool is_like = call.op().ends_with("Like");
  const Integers stated = is_like ? Integers() : call.attribute<Integers>("shape");
  const Shape shape = is_like ? call[0].shape() : Shape(stated.begin(), stated.end());
  const DType dtype = call.dtype("dtype", is_like ? call[0].dtype() : float32);
  if (call.op().starts_with("RandomNormal"))
    return {stream_for(call).normal(shape, {dtype, call.real("mean", 0), call.real("scale", 1)})};
  return {stream_for(call).uniform(shape, {dtype, call.real("low", 0), call.real("high", 1)})};
}

Values multinomial(Call& call) {
  const Tensor logits = call.with_rank(0, 2);
  return {stream_for(call).categorical(
      expand_dims(logits, 1), {.shape = Shape{logits.shape(0), call.integer("sample_size", 1)},
                               .dtype = call.dtype("dtype", int32)})};
}

Values dropout(Call& call) {
  call.ignore({"seed", "ratio"});
  const Tensor x = call[0];
  const bool has_ratio = call.has(1);
  const bool trains = call.has(2) && call.fixed_integer(2) != 0;
  const double ratio = !trains ? 0 : has_ratio ? call.fixed_real(1) : 0.5;
  if (ratio == 0) return {x, ones_like(x, call.opset() < 10 ? x.dtype() : bool_)};
  const Tensor kept = stream_for(call).bernoulli(1 - ratio, {.shape = x.shape()});
  return {where(kept, x / (1 - ratio), 0), kept};
}

constexpr std::string_view kDraws = "Draws from Croton's own generator.";

constexpr Operator kOperators[] = {
    {"Bernoulli", 15,
     [](Call& call) -> Values {
       return {ir::cast(stream_for(call).bernoulli(call[0]), call.dtype("dtype", call[0].dtype()))};
     },
     kDraws},
    {"BlackmanWindow", 17, [](Call& call) { return cosine_window(call, 0.42, 0.5, 0.08); }},
    {"DFT", 17, fourier, "Known: `axis`."},
    {"Dropout", 7, dropout, "Known: `training_mode` and, in training, `ratio`."},
    {"HammingWindow", 17, hamming_window},
    {"HannWindow", 17, [](Call& call) { return cosine_window(call, 0.5, 0.5, 0); }},
    {"MelWeightMatrix", 17, mel_weights},
    {"Multinomial", 7, multinomial, kDraws},
    {"RandomNormal", 1, noise, kDraws},
    {"RandomNormalLike", 1, noise, kDraws},
    {"RandomUniform", 1, noise, kDraws},
    {"RandomUniformLike", 1, noise, kDraws},
    {"STFT", 17, short_time_fourier, "Known: `frame_step`."},
};

}  // namespace

Operators signal_operators() { return kOperators; }

}  // namespace croton::onnx
