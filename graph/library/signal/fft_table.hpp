#pragma once

// The numbers that a transform reads. They are computed in float64: here and now if the length is
// static, and otherwise by the function at run time.

#include "signal/fourier.hpp"

namespace croton::signal {

/// A real signal of even length is transformed as half as many complex *points*. If their number
/// has a prime factor above 31, that takes a convolution of another size, by Bluestein's method.
struct FftTable {
  /// At least `size`, and equal to it if static.
  Size room;
  /// An int64 scalar: the length that the passes transform.
  Tensor size;
  /// Whether that is known to be the number of points.
  bool is_direct = true;
  /// Complex numbers, each as two neighbours:
  ///
  ///   roots    room             exp(-2 pi i k / size)
  ///   twists   points / 2 + 1   for a real signal of even length: what unpacks its spectrum
  ///   chirp    points           unless it is direct: exp(-pi i k^2 / points)
  ///   kernel   room             then the transform of the chirp's conjugate, over `size`
  Tensor entries;
};

FftTable table_for(const Transform& transform, DType dtype);

/// The least size from `least` on that the fastest passes can do.
std::int64_t convenient_size(std::int64_t least);

/// exp(-pi i factor k^2 / period) for each k below `count`, as constants.
Complex chirp(std::int64_t count, std::int64_t factor, std::int64_t period, DType dtype);

}  // namespace croton::signal
