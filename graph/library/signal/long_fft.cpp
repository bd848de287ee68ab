// Long transforms, from short ones. Their tables grow only as the square root of the length.

#include <cmath>

#include "functions/arguments.hpp"
#include "signal/fft.hpp"

namespace croton::signal {
namespace {

/// The divisor that is nearest to the square root, from below.
std::int64_t columns_for(std::int64_t length) {
  auto columns = static_cast<std::int64_t>(std::sqrt(static_cast<double>(length)));
  while (length % columns != 0) --columns;
  return columns;
}

Tensor flipped(const Tensor& matrices) {
  const Shape& shape = matrices.shape();
  return ir::slice(matrices, {{0, shape[1] - 1, shape[2] - 1}, {1, -1, -1}, shape});
}

/// exp(-pi i (p r^2 + q c^2 + s (r + c)^2) / period) at row r and column c, from three vectors.
Complex quadratic_phases(std::int64_t rows, std::int64_t columns, std::array<std::int64_t, 3> pqs,
                         std::int64_t period, DType dtype) {
  const Complex down = chirp(rows, pqs[0], period, dtype);
  const Complex diagonal = chirp(rows + columns - 1, pqs[2], period, dtype);
  const ir::Window sliding{0, rows, columns};
  return Complex{ir::reshape(down.real, {rows, 1}), ir::reshape(down.imag, {rows, 1})} *
         chirp(columns, pqs[1], period, dtype) *
         Complex{ir::window(diagonal.real, sliding), ir::window(diagonal.imag, sliding)};
}

/// The signal is a matrix. Its columns are transformed, then multiplied by twiddles, and then its
/// rows are transformed. That leaves bin r + rows * c at row r and column c.
class Split {
 public:
  Split(const Transform& whole, const Tensor& part)
      : whole_(whole),
        signals_(part.shape(0)),
        columns_(columns_for(whole.length.value())),
        rows_(whole.length.value() / columns_),
        kept_(whole.is_real ? rows_ / 2 + 1 : rows_),
        lower_(columns_ / 2 + 1),
        twiddles_(
            quadratic_phases(kept_, columns_, {-1, -1, 1}, whole.length.value(), part.dtype())) {}

  Tensors forward(const Tensors& signal) const {
    const Tensors first = along_columns(signal, {signals_, kept_, columns_});
    const Complex turned = Complex{first[0], first[1]} * twiddles_;
    const Tensors second = along_rows({turned.real, turned.imag}, {signals_, columns_, kept_});
    if (whole_.is_real) return {unfolded(second[0], 1), unfolded(second[1], -1)};
    const Shape shape{signals_, whole_.length};
    return {ir::reshape(second[0], shape), ir::reshape(second[1], shape)};
  }

  Tensors adjoint(const Tensors& spectrum) const {
    const Tensors second =
        whole_.is_real ? Tensors{folded(spectrum[0], 1), folded(spectrum[1], -1)} : spectrum;
    const Tensors first = along_rows(second, {signals_, kept_, columns_});
    const Complex turned = Complex{first[0], first[1]} * conjugate(twiddles_);
    return along_columns({turned.real, turned.imag}, {signals_, whole_.length});
  }

 private:
  Tensors along_columns(const Tensors& parts, const Shape& shape) const {
    return run_fft(parts, {rows_, whole_.is_adjoint, whole_.is_real},
                   {signals_, whole_.length, columns_, {1, columns_}, {1, columns_}}, shape);
  }

  /// The spectra are columns, which puts the bins in order.
  Tensors along_rows(const Tensors& parts, const Shape& shape) const {
    return run_fft(parts, {columns_, whole_.is_adjoint},
                   {signals_, kept_ * columns_, kept_, {columns_, 1}, {1, kept_}}, shape);
  }

  /// Of a real signal's columns only half of the bins are kept. The others are the conjugates of
  /// those in this region, reversed on both axes.
  ir::Region mirrored() const {
    return {{0, columns_ - lower_, 1}, {1, 1, 1}, {signals_, lower_, rows_ - kept_}};
  }

  Tensor unfolded(const Tensor& part, double sign) const {
    const Tensor all = ir::concatenate(
        {functions::slice_axis(part, 1, 0, lower_), sign * flipped(ir::slice(part, mirrored()))},
        2);
    return resized(ir::reshape(all, {signals_, lower_ * rows_}), 1, whole_.bins());
  }

  Tensor folded(const Tensor& part, double sign) const {
    const Tensor all = ir::reshape(resized(part, 1, lower_ * rows_), {signals_, lower_, rows_});
    return ir::insert(resized(functions::slice_axis(all, 2, 0, kept_), 1, columns_),
                      sign * flipped(functions::slice_axis(all, 2, kept_, rows_ - kept_)),
                      mirrored(), &ir::kAdd);
  }

  Transform whole_;
  Size signals_;
  std::int64_t columns_;
  std::int64_t rows_;
  /// The bins of a column.
  std::int64_t kept_;
  /// The bins of a row that lie in the lower half of the whole spectrum.
  std::int64_t lower_;
  Complex twiddles_;
};

Complex resized(const Complex& rows, const Size& length) {
  return {signal::resized(rows.real, 1, length), signal::resized(rows.imag, 1, length)};
}

/// The first `outputs` bins of a transform whose input ends early, by Bluestein's method: as a
/// convolution with a chirp, which may be padded to a size that splits well.
Complex by_convolution(const Complex& x, std::int64_t length, std::int64_t outputs) {
  const std::int64_t inputs = x.real.shape(1).value();
  const std::int64_t size = convenient_size(inputs + outputs - 1);
  // The chirp at r * side + c.
  const auto side = static_cast<std::int64_t>(std::sqrt(static_cast<double>(length))) + 1;
  const Complex square =
      quadratic_phases(side, side, {side * side - side, 1 - side, side}, length, x.real.dtype());
  const Shape row{1, side * side};
  const Complex wave{ir::reshape(square.real, row), ir::reshape(square.imag, row)};
  const auto both_ways = [&](const Tensor& part) {
    return ir::concatenate(
        {signal::resized(signal::resized(part, 1, outputs), 1, size - inputs + 1),
         functions::slice_axis(part, 1, inputs - 1, inputs - 1, -1)},
        1);
  };
  const auto transformed = [&](const Complex& rows, bool is_adjoint) {
    const Tensors parts = long_fft({rows.real, rows.imag}, {size, is_adjoint});
    return Complex{parts[0], parts[1]};
  };
  const Complex kernel =
      transformed({both_ways(wave.real) / size, both_ways(wave.imag) / -size}, false);
  const Complex product = transformed(resized(x * resized(wave, inputs), size), false) * kernel;
  return resized(transformed(product, true), outputs) * resized(wave, outputs);
}

}  // namespace

Tensors long_fft(const Tensors& rows, const Transform& transform) {
  constexpr std::int64_t kMostRowsPerColumn = 64;
  const std::int64_t length = transform.length.value();
  if (const std::int64_t columns = columns_for(length);
      length / columns <= kMostRowsPerColumn * columns) {
    const Split split(transform, rows[0]);
    return transform.is_adjoint ? split.adjoint(rows) : split.forward(rows);
  }
  if (transform.is_adjoint) {
    const Complex y = by_convolution({rows[1], rows[0]}, length, length);
    return transform.is_real ? Tensors{y.imag} : Tensors{y.imag, y.real};
  }
  const Tensor imag = transform.is_real ? ir::zeros_of(ir::type_of(rows[0])) : rows[1];
  const Complex y = by_convolution({rows[0], imag}, length, transform.bins().value());
  return {y.real, y.imag};
}

}  // namespace croton::signal
