#pragma once

// Samplers, as pure functions of noise. Parameters broadcast to the noise's shape. They and the
// results are float64, unless a comment says otherwise.

#include <functional>

#include "random/noise.hpp"

namespace croton::random {

using Sampler = std::function<Tensor(const Noise&, const Tensors& parameters)>;
/// For each element, the first proposal that is not NaN. Every round gets noise of its own.
Tensor first_accepted(const Noise& noise, const Tensors& parameters, const Sampler& propose);

/// `drawn`, whose derivative for the parameter is `slope(parameter, drawn)`: how that quantile of
/// the distribution moves.
Tensor with_slope(const Tensor& drawn, const Tensor& parameter,
                  Tensor (*slope)(const Tensor&, const Tensor&));

Tensor sample_truncated_normal(const Noise& noise, const Tensor& low, const Tensor& high);
Tensor sample_gamma(const Noise& noise, const Tensor& a);
Tensor sample_beta(const Noise& noise, const Tensor& a, const Tensor& b);
Tensor sample_log_gamma(const Noise& noise, const Tensor& a);
Tensor sample_standard_t(const Noise& noise, const Tensor& df);
/// The components run along the noise's last axis.
Tensor sample_dirichlet(const Noise& noise, const Tensor& alpha);
/// With mean 1.
Tensor sample_wald(const Noise& noise, const Tensor& scale);
/// About 0.
Tensor sample_vonmises(const Noise& noise, const Tensor& kappa);

/// Of any integer types. Checks at run time that the range has values, all of which fit `dtype`.
Tensor sample_integers(const Noise& noise, const Tensor& low, const Tensor& high, DType dtype);
/// Gives bools.
Tensor sample_bernoulli(const Noise& noise, const Tensor& p);
Tensor sample_binomial(const Noise& noise, const Tensor& n, const Tensor& p);
Tensor sample_poisson(const Noise& noise, const Tensor& mean);
Tensor sample_hypergeometric(const Noise& noise, const Tensor& good, const Tensor& bad,
                             const Tensor& taken);
/// The categories run along one more axis, which is the last.
Tensor sample_multinomial(const Noise& noise, const Tensor& n, const Tensor& p);
/// Gives int64. The categories run along one more axis, which is the last.
Tensor sample_categorical(const Noise& noise, const Tensor& logits);

}  // namespace croton::random
