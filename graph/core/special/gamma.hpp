#pragma once

// Expansions and derivatives of the gamma function's family.

#include <array>

#include "croton/tensor.hpp"

namespace croton::special {

inline constexpr double kLogSqrtTwoPi = 0.91893853320467274178;

/// B(2), B(4), ...
inline constexpr std::array kBernoulli{1.0 / 6,       -1.0 / 30,      1.0 / 42, -1.0 / 30,
                                       5.0 / 66,      -691.0 / 2730,  7.0 / 6,  -3617.0 / 510,
                                       43867.0 / 798, -174611.0 / 330};

/// How many of them a series takes in float64.
inline constexpr int kStirlingTerms = 9;

/// From here on, the asymptotic series reach full precision.
inline constexpr double kAsymptotic = 8;

/// gammaln(x) - (x - 1/2) log(x) + x - log(2 pi) / 2, for x >= kAsymptotic.
Tensor stirling_remainder(const Tensor& x);

Tensor expand_gammaln(const Tensors& in);
Tensor expand_digamma(const Tensors& in);
Tensor expand_polygamma(const Tensors& in);
Tensor expand_betaln(const Tensors& in);

Tensors polygamma_partials(const Tensors& in, const Tensor& out);
Tensors betaln_partials(const Tensors& in, const Tensor& out);

}  // namespace croton::special
