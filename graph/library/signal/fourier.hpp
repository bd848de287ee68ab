#pragma once

// Fourier transforms, on pairs of real tensors. These builders trust their caller: the parts are
// float32 or float64, of one type and shape, and a transform's length is at least 1.

#include <functional>

#include "complex/parts.hpp"

namespace croton::signal {

using ir::Complex;

// As NumPy's functions of these names. An inverse divides by the length.

Complex fft(const Complex& x, int axis);
Complex ifft(const Complex& x, int axis);
/// The first length / 2 + 1 bins.
Complex rfft(const Tensor& x, int axis);
/// The axis has length / 2 + 1 bins.
Tensor irfft(const Complex& x, int axis, const Size& length);
/// Cut short, or padded with zeros at the end, as NumPy's argument `n` asks.
Tensor resized(const Tensor& x, int axis, const Size& length);

/// What one transform computes.
struct Transform {
  Size length;
  /// Whether it is the transposed map, from a spectrum to a signal. It does not divide.
  bool is_adjoint = false;
  /// Then the signal has one part, and the spectrum only its first length / 2 + 1 bins.
  bool is_real = false;
  /// Halves the bins of a real signal that are their own mirror images: the first, and the last of
  /// an even length. The adjoint is then the inverse, times length / 2.
  bool halves_ends = false;

  Size bins() const { return is_real ? length / 2 + 1 : length; }
  /// How many parts it takes. For a real signal one more input may follow them: a window, with a
  /// constant weight for each sample of a frame.
  std::size_t parts() const { return is_real && !is_adjoint ? 1 : 2; }
};

/// The one operation behind all of them. It takes the parts of a signal, as [..., samples], to
/// those of its frames' spectra, as [..., bins, frames]. The adjoint adds the frames up again.
struct Fourier : Transform {
  Size samples;
  /// From one frame to the next. A complex signal is one frame.
  std::int64_t hop = 1;

  void list(auto& each) { each(length, samples, hop, is_adjoint, is_real, halves_ends); }

  Size frames() const { return (samples - length) / hop + 1; }
};

extern const ir::Primitive kFourier;

Tensors fourier(const Tensors& inputs, const Fourier& options);

/// The same, given `of_rows`, which does a matrix's rows with no window and no halving.
Tensors fourier_by_rows(const Tensors& inputs, const Fourier& options,
                        const std::function<Tensors(const Tensors&)>& of_rows);

}  // namespace croton::signal
