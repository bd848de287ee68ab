#pragma once

// The routine that computes Fourier transforms. Only decompositions make its nodes, so they are
// never saved, batched or differentiated.

#include "signal/fft_table.hpp"

namespace croton::signal {

/// Where the frames lie in memory. Each signal takes `samples` elements, and its spectra take
/// `count` times the number of bins.
struct Layout {
  /// From frame to frame, and within a frame. One of them is 1.
  struct Strides {
    Size hop;
    Size step;
  };

  Size signals;
  Size samples;
  /// Frames in each signal. Only those of a real signal with a step of 1 may overlap or leave gaps.
  Size count;
  Strides signal;
  Strides spectrum;

  /// The rows of a matrix, on both sides.
  static Layout rows(const Transform& transform, const Size& count) {
    return {1, count * transform.length, count, {transform.length, 1}, {transform.bins(), 1}};
  }
};

/// The routine reads `inputs` and fills results of `shape` as the layout says, whatever their axes.
/// Its table is `table_for(transform)` unless one is given.
Tensors run_fft(const Tensors& inputs, const Transform& transform, const Layout& layout,
                const Shape& shape, const std::optional<FftTable>& given = std::nullopt);

/// Transforms each row, of static length, as many short pieces. It takes no window, and halves
/// nothing.
Tensors long_fft(const Tensors& rows, const Transform& transform);

}  // namespace croton::signal
