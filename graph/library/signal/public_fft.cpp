// The functions of croton::fft: lengths, axes and scaling around the transforms of fourier.hpp.

#include "croton/elementwise.hpp"
#include "croton/fft.hpp"
#include "functions/arguments.hpp"
#include "signal/fourier.hpp"

namespace croton::fft {
namespace {

using ir::Complex;

enum class Direction : std::uint8_t { forward, inverse };
/// Which side is real. The other then has only half of the last axis.
enum class Real : std::uint8_t { neither, input, output };

Complex resized(const Complex& x, int axis, const Size& length) {
  return {signal::resized(x.real, axis, length), signal::resized(x.imag, axis, length)};
}

std::vector<int> axes_of(const Tensor& x, const SeveralAxesOptions& options) {
  if (!options.s || options.axes.list()) return functions::listed_axes(options.axes, x.ndim());
  return ir::normal_axes(ir::axis_range(-static_cast<int>(options.s->size()), 0), x.ndim());
}

Shape lengths_of(const Tensor& x, const std::vector<int>& axes, const std::optional<Shape>& given,
                 Real real_side) {
  if (given && given->size() != axes.size())
    ir::fail<ShapeError>("s has {} lengths, but there are {} axes", given->size(), axes.size());
  Shape lengths = ir::picked(x.shape(), axes);
  if (real_side == Real::output) lengths.back() = 2 * (lengths.back() - 1);
  for (std::size_t i = 0; given && i < axes.size(); ++i)
    lengths[i] = (*given)[i] == -1 ? x.shape(axes[i]) : (*given)[i];
  return lengths;
}

/// The builders divide an inverse by the length.
Tensor normalised(const Tensor& y, const Size& length, bool has_divided, Direction direction,
                  const std::string& norm) {
  const Tensor count = ir::cast(ir::size_value(length), real_type(y.dtype()));
  if (norm == "ortho") return has_divided ? y * sqrt(count) : y / sqrt(count);
  if (norm != "backward" && norm != "forward")
    ir::fail<Error>("norm must be 'backward', 'ortho' or 'forward', not '{}'", norm);
  const bool divides = (norm == "forward") == (direction == Direction::forward);
  return divides == has_divided ? y : divides ? y / count : y * count;
}

/// Between a real side and a complex one, the direction that is not the usual one conjugates.
Tensor transform(const char* name, const Operand& x, const SeveralAxesOptions& options,
                 Direction direction, Real real_side) {
  const ir::PublicCall call(name, x.site());
  if (real_side == Real::input && is_complex(x.dtype())) ir::refuse_complex();
  const std::vector<int> axes = axes_of(x, options);
  if (axes.empty()) ir::fail<ShapeError>("needs an axis to transform, but got {}", ir::describe(x));
  const Shape lengths = lengths_of(x, axes, options.s, real_side);
  Tensors effects;
  for (const Size& length : lengths)
    effects.push_back(functions::require_at_most(1, length, "a signal needs at least one sample"));
  const DType dtype = ir::working_type(ir::quotient_type(x.dtype()));
  Complex z = ir::parts_of(functions::guarded(ir::convert(x, dtype), effects));

  const bool inverts =
      real_side == Real::neither ? direction == Direction::inverse : real_side == Real::output;
  const bool conjugates = inverts != (direction == Direction::inverse);
  const int last = axes.back();
  if (real_side == Real::input)
    z = signal::rfft(signal::resized(z.real, last, lengths.back()), last);
  if (real_side == Real::output && conjugates) z = conjugate(z);
  for (std::size_t i = axes.size() - (real_side == Real::neither ? 0 : 1); i-- > 0;)
    z = (inverts ? signal::ifft : signal::fft)(resized(z, axes[i], lengths[i]), axes[i]);
  const Tensor y =
      real_side == Real::output
          ? signal::irfft(resized(z, last, lengths.back() / 2 + 1), last, lengths.back())
          : ir::handle_of(conjugates ? conjugate(z) : z);
  return normalised(y, ir::product(lengths), inverts, direction, options.norm);
}

SeveralAxesOptions listed(const OneAxisOptions& options) {
  if (options.n == Size(-1)) ir::fail<ShapeError>("n cannot be negative");
  return {options.n ? std::optional(Shape{*options.n}) : std::nullopt, options.axis, options.norm};
}

SeveralAxesOptions in_plane(SeveralAxesOptions options) {
  if (!options.axes.list()) options.axes = {-2, -1};
  return options;
}

Tensor frequencies(const Tensor& bins, const Size& n, FrequencyOptions options) {
  if (!is_floating(options.dtype))
    ir::fail<DTypeError>("dtype must be a real float, not {}", name_of(options.dtype));
  const Tensor enough = functions::require_at_most(1, n, "a signal needs at least one sample");
  return ir::cast(functions::guarded(bins, {enough}) / (Operand(n) * options.d), options.dtype);
}

Tensor shifted(const char* name, const Operand& x, const Axes& axes, Direction direction) {
  const ir::PublicCall call(name, x.site());
  Tensor y = x;
  for (const int axis : functions::listed_axes(axes, x.ndim())) {
    const Size& n = x.shape(axis);
    const Size cut = direction == Direction::forward ? n - n / 2 : n / 2;
    y = ir::concatenate(
        {functions::slice_axis(y, axis, cut, n - cut), functions::slice_axis(y, axis, 0, cut)},
        axis);
  }
  return y;
}

}  // namespace

Tensor fft(const Operand& x, const OneAxisOptions& options) {
  return transform("fft", x, listed(options), Direction::forward, Real::neither);
}
Tensor ifft(const Operand& x, const OneAxisOptions& options) {
  return transform("ifft", x, listed(options), Direction::inverse, Real::neither);
}
Tensor rfft(const Operand& x, const OneAxisOptions& options) {
  return transform("rfft", x, listed(options), Direction::forward, Real::input);
}
Tensor irfft(const Operand& x, const OneAxisOptions& options) {
  return transform("irfft", x, listed(options), Direction::inverse, Real::output);
}
Tensor hfft(const Operand& x, const OneAxisOptions& options) {
  return transform("hfft", x, listed(options), Direction::forward, Real::output);
}
Tensor ihfft(const Operand& x, const OneAxisOptions& options) {
  return transform("ihfft", x, listed(options), Direction::inverse, Real::input);
}
Tensor fftn(const Operand& x, const SeveralAxesOptions& options) {
  return transform("fftn", x, options, Direction::forward, Real::neither);
}
Tensor ifftn(const Operand& x, const SeveralAxesOptions& options) {
  return transform("ifftn", x, options, Direction::inverse, Real::neither);
}
Tensor rfftn(const Operand& x, const SeveralAxesOptions& options) {
  return transform("rfftn", x, options, Direction::forward, Real::input);
}
Tensor irfftn(const Operand& x, const SeveralAxesOptions& options) {
  return transform("irfftn", x, options, Direction::inverse, Real::output);
}
Tensor fft2(const Operand& x, const SeveralAxesOptions& options) {
  return transform("fft2", x, in_plane(options), Direction::forward, Real::neither);
}
Tensor ifft2(const Operand& x, const SeveralAxesOptions& options) {
  return transform("ifft2", x, in_plane(options), Direction::inverse, Real::neither);
}
Tensor rfft2(const Operand& x, const SeveralAxesOptions& options) {
  return transform("rfft2", x, in_plane(options), Direction::forward, Real::input);
}
Tensor irfft2(const Operand& x, const SeveralAxesOptions& options) {
  return transform("irfft2", x, in_plane(options), Direction::inverse, Real::output);
}

Tensor fftfreq(const Size& n, FrequencyOptions options, Site site) {
  const ir::PublicCall call("fftfreq", site);
  const Tensor bins = ir::iota({maximum(n, 0)});
  return frequencies(where(2 * bins < n, bins, bins - n), n, options);
}

Tensor rfftfreq(const Size& n, FrequencyOptions options, Site site) {
  const ir::PublicCall call("rfftfreq", site);
  return frequencies(ir::iota({maximum(n, 0) / 2 + 1}), n, options);
}

Tensor fftshift(const Operand& x, const ShiftOptions& options) {
  return shifted("fftshift", x, options.axes, Direction::forward);
}
Tensor ifftshift(const Operand& x, const ShiftOptions& options) {
  return shifted("ifftshift", x, options.axes, Direction::inverse);
}

}  // namespace croton::fft
