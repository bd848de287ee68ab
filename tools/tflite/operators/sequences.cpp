// Operators on sequences: the LSTM, and the spectra of audio models.

#include "ir/coerce.hpp"
#include "tflite/import/call.hpp"

namespace croton::tflite {
namespace {

/// The first input of each kind. A gate's own is so many further on.
enum LstmInput : std::uint8_t {
  kInputWeights = 1,
  kRecurrentWeights = 5,
  kPeepholes = 9,
  kBiases = 12,
  kProjection = 16,
  kProjectionBias = 17,
  kHiddenState = 18,
  kCellState = 19,
  kNormWeights = 20,
};
constexpr int kInputGate = 0;
constexpr int kForgetGate = 1;
constexpr int kCellGate = 2;
constexpr int kOutputGate = 3;

Tensor limited(const Tensor& x, double bound) { return bound > 0 ? clip(x, -bound, bound) : x; }

/// What the kernel keeps of a state between steps.
Tensor as_kept(const Tensor& x, const Slot& state) {
  if (state.scaling.scales.size() != 1) return x;
  const quantization::Grid grid = grid_of(state);
  return grid.dequantize(grid.quantize(ir::convert(x, float32)));
}

/// From the states and each gate's share of the input, to the new states.
Tensors lstm_step(const Call& call, const Tensors& states, const Tensors& shares) {
  const bool is_coupled = !call.has(kInputWeights);
  const auto gate = [&](int which, const Tensor& cell) {
    Tensor sum = shares[which - (is_coupled ? 1 : 0)] +
                 inner(states[0], call.weight(kRecurrentWeights + which, 2));
    const int peephole = kPeepholes + std::min<int>(which, 2);
    if (which != kCellGate && call.has(peephole)) sum = sum + cell * call.weight(peephole, 1);
    if (call.has(kNormWeights + which)) {
      const Tensor centred = sum - mean(sum, {.axis = -1, .keepdims = true});
      const Tensor variance = mean(centred * centred, {.axis = -1, .keepdims = true});
      sum = centred * rsqrt(variance + 1e-8) * call.weight(kNormWeights + which, 1);
    }
    sum = sum + call.weight(kBiases + which, 1);
    return which == kCellGate ? call.activated(sum) : sigmoid(sum);
  };
  const Tensor kept = gate(kForgetGate, states[1]);
  const Tensor added = (is_coupled ? 1 - kept : gate(kInputGate, states[1])) * gate(kCellGate, {});
  const Tensor cell =
      as_kept(limited(kept * states[1] + added, call.number("cell_clip")), call.slot(kCellState));
  Tensor hidden = gate(kOutputGate, cell) * call.activated(cell);
  if (call.has(kProjection)) {
    hidden = inner(hidden, call.weight(kProjection, 2));
    if (call.has(kProjectionBias)) hidden = hidden + call.weight(kProjectionBias, 1);
    hidden = limited(hidden, call.number("projection_clip"));
  }
  return {as_kept(hidden, call.slot(kHiddenState)), cell};
}

/// Each call starts from zero states.
Tensors sequence_lstm(const Call& call) {
  if (call.flag("diagonal")) throw Error("diagonal recurrent weights are not supported");
  if (call.slot(0).is_quantized() &&
      (call.has(kNormWeights + kForgetGate) || call.has(kProjection)))
    throw Error("an integer LSTM with layer norms or a projection is not supported");
  const auto by_time = [&](const Tensor& x) {
    return call.flag("time_major") ? x : swapaxes(x, 0, 1);
  };
  const Tensor x = by_time(call.of_rank(0, 3));
  Tensors shares;
  for (int gate = call.has(kInputWeights) ? kInputGate : kForgetGate; gate <= kOutputGate; ++gate)
    shares.push_back(inner(x, call.weight(kInputWeights + gate, 2)));
  const Shape widths = call.weight(kRecurrentWeights + kOutputGate, 2).shape();
  const auto step = [&](const Tensors& states, const Tensors& row) {
    const Tensors next = lstm_step(call, states, row);
    return std::pair(next, Tensors{next[0]});
  };
  const Tensors start{zeros({x.shape(1), widths[1]}, float32),
                      zeros({x.shape(1), widths[0]}, float32)};
  return {by_time(scan(step, start, shares).second[0])};
}

/// Converters write a transform of one axis as that of an image with one row.
Tensors real_fft(const Call& call) {
  const Tensor x = call[0];
  const Integers lengths = call.integers(1);
  if (x.ndim() < 2 || x.shape(-2) != 1 || lengths.size() != 2 || lengths[0] != 1)
    throw Error("only transforms of one row are supported");
  constexpr std::int64_t kLongest = 1 << 16;
  if (lengths[1] < 1 || lengths[1] > kLongest)
    throw Error(fmt::format("its length must be 1 to {}", kLongest));
  PadWidths widths(x.ndim(), {0, 0});
  widths.back().second = maximum(lengths[1] - x.shape(-1), Size(0));
  const Tensor frame = pad(x, widths)[{ellipsis, Slice{.stop = lengths[1]}}];
  const auto [real, imag] =
      stft(frame, lengths[1], {.stride = 1, .window_type = "rectangular", .center = false});
  return {concat({real, imag}, {-1})};
}

Tensor part_of(const Call& call, int which) {
  if (!call.slot(0).is_complex) throw Error("it takes complex numbers");
  return call.stored(0)[{ellipsis, which}];
}

Tensors real_part(const Call& call) { return {part_of(call, 0)}; }
Tensors imaginary_part(const Call& call) { return {part_of(call, 1)}; }
Tensors magnitude(const Call& call) { return {hypot(part_of(call, 0), part_of(call, 1))}; }

constexpr Row kRows[] = {
    {"COMPLEX_ABS", magnitude},
    {"IMAG", imaginary_part},
    {"REAL", real_part},
    {"RFFT2D", real_fft},
    {"UNIDIRECTIONAL_SEQUENCE_LSTM", sequence_lstm},
};

}  // namespace

std::span<const Row> sequence_rows() { return kRows; }

}  // namespace croton::tflite
