#pragma once

// Discrete Fourier transforms of any length, as in the Array API. A real input has a complex
// spectrum of its own precision, and halves are transformed in float32.

#include "croton/axes.hpp"
#include "croton/tensor.hpp"

namespace croton::fft {

struct OneAxisOptions {
  /// The length of the signal. The input is cut short, or padded with zeros, to suit it.
  std::optional<Size> n;
  int axis = -1;
  /// Which direction divides by the length: "backward", "forward", or by its root in both, "ortho".
  std::string norm = "backward";
};

Tensor fft(const Operand& x, const OneAxisOptions& options = {});
Tensor ifft(const Operand& x, const OneAxisOptions& options = {});
/// The first n / 2 + 1 bins of a real signal.
Tensor rfft(const Operand& x, const OneAxisOptions& options = {});
/// The real signal with those bins. Its length is even, unless `n` says otherwise.
Tensor irfft(const Operand& x, const OneAxisOptions& options = {});
/// The real spectrum of a Hermitian signal, given its first half.
Tensor hfft(const Operand& x, const OneAxisOptions& options = {});
Tensor ihfft(const Operand& x, const OneAxisOptions& options = {});

struct SeveralAxesOptions {
  /// The signal's length along each of the axes.
  std::optional<Shape> s;
  /// By default all, or as many of the last as `s` has.
  Axes axes;
  std::string norm = "backward";
};

Tensor fftn(const Operand& x, const SeveralAxesOptions& options = {});
Tensor ifftn(const Operand& x, const SeveralAxesOptions& options = {});
/// The last of the axes keeps only its first half.
Tensor rfftn(const Operand& x, const SeveralAxesOptions& options = {});
Tensor irfftn(const Operand& x, const SeveralAxesOptions& options = {});

// The same, by default over the last two axes.

Tensor fft2(const Operand& x, const SeveralAxesOptions& options = {});
Tensor ifft2(const Operand& x, const SeveralAxesOptions& options = {});
Tensor rfft2(const Operand& x, const SeveralAxesOptions& options = {});
Tensor irfft2(const Operand& x, const SeveralAxesOptions& options = {});

struct FrequencyOptions {
  /// From one sample to the next.
  double d = 1;
  DType dtype = float64;
};

/// The frequency of each bin, for a signal of length `n`.
Tensor fftfreq(const Size& n, FrequencyOptions options = {}, Site site = Site::here());
Tensor rfftfreq(const Size& n, FrequencyOptions options = {}, Site site = Site::here());

struct ShiftOptions {
  Axes axes;
};

/// Moves the bin of frequency 0 to the middle.
Tensor fftshift(const Operand& x, const ShiftOptions& options = {});
Tensor ifftshift(const Operand& x, const ShiftOptions& options = {});

}  // namespace croton::fft
