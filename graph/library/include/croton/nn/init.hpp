#pragma once

// First values for weights. Random ones come from the global stream, so random::seed fixes them.

#include <functional>
#include <numbers>
#include <string>

#include "croton/array.hpp"

namespace croton::nn::init {

/// Gives an array of that shape. Those below give float32, and layers convert it.
using Initializer = std::function<Array(const std::vector<std::int64_t>& shape)>;

Initializer constant(double value);
inline Initializer zeros() { return constant(0); }
inline Initializer ones() { return constant(1); }
Initializer uniform(double low = 0, double high = 1);
Initializer normal(double loc = 0, double scale = 1);
/// A normal, given that it lies within two of its deviations.
Initializer truncated_normal(double loc = 0, double scale = 1);

// These take weights as [outputs, inputs, taps...].

/// Variance gain^2 * 2 / (fan in + fan out).
Initializer xavier_uniform(double gain = 1);
Initializer xavier_normal(double gain = 1);

struct KaimingOptions {
  double gain = std::numbers::sqrt2;
  /// "fan_in" or "fan_out".
  std::string mode = "fan_in";
};
/// Variance gain^2 / fan.
Initializer kaiming_uniform(const KaimingOptions& options = {});
Initializer kaiming_normal(const KaimingOptions& options = {});

/// Orthonormal rows or columns, whichever are fewer, times `gain`.
Initializer orthogonal(double gain = 1);

}  // namespace croton::nn::init
