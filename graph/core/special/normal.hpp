#pragma once

// Expansions and derivatives of the error function's family.

#include "croton/tensor.hpp"

namespace croton::special {

Tensor expand_erfc(const Tensors& in);
Tensor expand_erfcx(const Tensors& in);
Tensor expand_erfinv(const Tensors& in);
Tensor expand_erfcinv(const Tensors& in);
Tensor expand_ndtr(const Tensors& in);
Tensor expand_ndtri(const Tensors& in);
Tensor expand_log_ndtr(const Tensors& in);
/// The normal density over the distribution function: the derivative of log_ndtr.
Tensor expand_inverse_mills(const Tensors& in);
/// Of (n, x): the n-th repeated integral of erfc over the one before it. Only for a large x.
Tensor expand_erfc_ratio(const Tensors& in);

Tensors erfcx_partials(const Tensors& in, const Tensor& out);
Tensors inverse_mills_partials(const Tensors& in, const Tensor& out);
Tensors erfc_ratio_partials(const Tensors& in, const Tensor& out);

}  // namespace croton::special
