#pragma once

#include "croton/tensor.hpp"

namespace croton {

struct StftOptions {
  /// The window is centred in a frame of `fft_size`. The default fills it.
  std::optional<std::int64_t> window_size;
  /// The default is a quarter of the window.
  std::optional<std::int64_t> stride;
  /// "hanning", "hamming" or "rectangular". The first two are periodic.
  std::string window_type = "hanning";
  /// Pads half a frame at both ends, so that frame t is centred on sample t * stride.
  bool center = true;
  /// "reflect" or "constant". istft ignores it.
  std::string pad_mode = "reflect";
};

struct StftResult {
  Tensor real;
  Tensor imag;
};

/// The short-time Fourier transform of [..., samples], as [..., fft_size / 2 + 1, frames].
StftResult stft(const Operand& x, std::int64_t fft_size, const StftOptions& options = {});
/// The signal whose stft is nearest to the given one. Samples that no window covers are 0.
Tensor istft(const Operand& real, const Operand& imag, std::int64_t fft_size,
             const StftOptions& options = {});

}  // namespace croton
