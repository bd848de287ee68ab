#pragma once

// Samplers, as pure functions of noise. Parameters broadcast to the noise's shape. They and the
// results are float64, unless a comment says otherwise.

#include <functional>

#include "random/noise.hpp"

namespace croton::random {

using Proposal = std::function<Tensor(const Noise&, const Tensors& parameters)>;
/// For each element, the first proposal that is not NaN. Every round gets noise of its own.
Tensor first_accepted(const Noise& noise, const Tensors& parameters, const Proposal& propose);

Tensor sample_truncated_normal(const Noise& noise, const Tensor& low, const Tensor& high);
Tensor sample_gamma(const Noise& noise, const Tensor& a);
Tensor sample_beta(const Noise& noise, const Tensor& a, const Tensor& b);

/// Of any integer types. Checks at run time that the range has values, all of which fit `dtype`.
Tensor sample_integers(const Noise& noise, const Tensor& low, const Tensor& high, DType dtype);
/// Gives bools.
Tensor sample_bernoulli(const Noise& noise, const Tensor& p);
Tensor sample_binomial(const Noise& noise, const Tensor& n, const Tensor& p);
/// Gives int64. The categories run along one more axis, which is the last.
Tensor sample_categorical(const Noise& noise, const Tensor& logits);

}  // namespace croton::random
