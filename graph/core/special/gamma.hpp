#pragma once

// Expansions and derivatives of the gamma function's family.

#include "croton/tensor.hpp"

namespace croton::special {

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
