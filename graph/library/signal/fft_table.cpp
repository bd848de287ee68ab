#include "signal/fft_table.hpp"

#include <numbers>

#include "croton/elementwise.hpp"
#include "interpreter/interpreter.hpp"
#include "program/program.hpp"
#include "signal/fft.hpp"

namespace croton::signal {
namespace {

/// exp(-2 pi i k / period). Whole quarter turns come off in integers, so the angle that is left is
/// small and accurate, and the roots on the axes are exact.
Complex roots(const Tensor& k, const Tensor& period) {
  const Tensor quarters = floor_divide(8 * k + period, 2 * period);
  const Tensor angle =
      ir::cast(4 * k - quarters * period, float64) / period * (-std::numbers::pi / 2);
  const Tensor cosine = cos(angle);
  const Tensor sine = sin(angle);
  const Tensor is_odd = (quarters & 1) == 1;
  const Tensor sign = ir::cast(1 - (quarters & 2), float64);
  return {sign * where(is_odd, sine, cosine), sign * where(is_odd, -cosine, sine)};
}

/// exp(-pi i factor k^2 / period)
Complex chirp_at(const Tensor& k, const Size& period, std::int64_t factor = 1) {
  return roots(k * k * factor % (2 * period), ir::size_value(2 * period));
}

Tensor interleaved(const Complex& x) {
  const Shape column{x.real.size(), 1};
  return ir::reshape(ir::concatenate({ir::reshape(x.real, column), ir::reshape(x.imag, column)}, 1),
                     {2 * x.real.size()});
}

Tensors as_constants(const Tensors& values) {
  ir::SizeMap none;
  Tensors constants;
  for (const Array& value : ir::Interpreter(ir::to_core({.outputs = values})).run({}, none))
    constants.push_back(ir::constant_node(value));
  return constants;
}

bool has_small_factors(std::int64_t points) {
  constexpr std::int64_t kLargestRadix = 31;
  for (std::int64_t factor = 2; factor <= kLargestRadix; ++factor) {
    while (points % factor == 0) points /= factor;
  }
  return points == 1;
}

/// For points that are known only at run time: their number if it has small factors, and otherwise
/// a power of two below four times that.
Tensor run_time_size(const Tensor& points) {
  constexpr std::int64_t kSmallFactors = (std::int64_t{1} << 24) * 729 * 3125 * 343 * 11 * 13;
  const Tensor bits = ir::cast(ceil(log2(ir::cast(2 * points - 1, float64))), int64);
  return where(kSmallFactors % points == 0, points, 1 << bits);
}

/// The spectrum of the conjugate chirp, for the lags below `reach` and the negative ones from
/// `reach - size` on. `direct` is a table of roots alone.
Complex kernel_of(const FftTable& direct, const Size& points, const Size& reach) {
  const Tensor index = ir::iota({direct.room});
  const Tensor lag = where(index < reach, index, direct.size - index);
  const Complex wave = chirp_at(lag, points);
  const Tensor scale = ir::cast(lag < points, float64) / direct.size;
  const Tensors parts = run_fft({scale * wave.real, -scale * wave.imag}, {direct.room},
                                Layout::rows({direct.room}, 1), {direct.room}, direct);
  return {where(index < direct.size, parts[0], 0), where(index < direct.size, parts[1], 0)};
}

}  // namespace

std::int64_t convenient_size(std::int64_t least) {
  std::int64_t best = INT64_MAX;
  for (std::int64_t size : {4, 12, 20, 36, 60}) {
    while (size < least) size *= 2;
    best = std::min(best, size);
  }
  return best;
}

FftTable table_for(const Transform& transform, DType dtype) {
  const Size length = maximum(transform.length, 1);
  const Size is_halved = transform.is_real ? 1 - length % 2 : 0;
  const Size points = maximum(length - is_halved * (length / 2), 1);
  const bool is_static = length.is_static();
  const bool is_direct = is_static && has_small_factors(points.value());
  // Half of the spectrum of an odd real signal is never read, which shortens the convolution.
  const Size bins = is_static && is_halved == 0 ? transform.bins() : points;
  const Size room = !is_static  ? 4 * points
                    : is_direct ? points
                                : convenient_size((points + bins - 1).value());
  const Tensor size = is_static ? ir::size_value(room) : run_time_size(ir::size_value(points));

  Tensors pieces{interleaved(roots(ir::iota({room}), size))};
  if (is_halved != 0) {
    const Complex root = roots(ir::iota({is_halved * (points / 2 + 1)}), ir::size_value(length));
    pieces.push_back(
        interleaved({0.5 * root.imag, (transform.is_adjoint ? 0.5 : -0.5) * root.real}));
  }
  if (!is_direct) {
    pieces.push_back(interleaved(chirp_at(ir::iota({points}), points)));
    pieces.push_back(interleaved(
        kernel_of({room, size, true, pieces[0]}, points, transform.is_adjoint ? points : bins)));
  }
  const Tensor entries = ir::cast(ir::concatenate(pieces, 0), dtype);
  return {room, size, is_direct, is_static ? as_constants({entries})[0] : entries};
}

Complex chirp(std::int64_t count, std::int64_t factor, std::int64_t period, DType dtype) {
  const Complex all = chirp_at(ir::iota({count}), period, factor);
  const Tensors parts = as_constants({ir::cast(all.real, dtype), ir::cast(all.imag, dtype)});
  return {parts[0], parts[1]};
}

}  // namespace croton::signal
