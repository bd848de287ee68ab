#pragma once

// What the expansions of scalar operations are built from.

#include <array>
#include <limits>
#include <span>

#include "croton/elementwise.hpp"
#include "ir/coerce.hpp"

namespace croton::special {

inline constexpr double kInfinity = std::numeric_limits<double>::infinity();
inline constexpr double kNan = std::numeric_limits<double>::quiet_NaN();

/// Coefficients from the constant term up, padded with zeros.
struct Rational {
  std::array<double, 12> numerator;
  std::array<double, 12> denominator;
};

/// One function, fitted to the precision of each float type.
struct Fit {
  Rational narrow;
  Rational wide;

  Tensor operator()(const Tensor& x) const;
};

inline bool is_wide(const Tensor& x) { return x.dtype() == float64; }

/// `coefficients` run from the constant term up.
Tensor polynomial(std::span<const double> coefficients, const Tensor& x);

}  // namespace croton::special
