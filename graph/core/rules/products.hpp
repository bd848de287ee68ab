#pragma once

// The logarithm of what is built on a determinant or a product along axes, which overflow long
// before their logarithms do.
//
//   before:  log(sqrt(det(a) / det(b)))
//   after:   (logdet(a) - logdet(b)) / 2, or NaN if the signs differ

#include "rules/pattern.hpp"

namespace croton::ir {

/// The value `sign * exp(logarithm)`.
struct Signed {
  Tensor logarithm;
  Tensor sign;
};
/// None unless `x` has a `det` or a `prod` among its factors.
std::optional<Signed> signed_logarithm(const Tensor& x, const TensorSet& opaque);

/// Undefined unless `x` is made of such a value by products, quotients, powers, roots and `abs`.
Tensor log_of_products(const Tensor& x, const TensorSet& opaque);

}  // namespace croton::ir
