// The draws that only need a formula on top of a sampler.

#include <numbers>

#include "random/state.hpp"
#include "special/approximation.hpp"

namespace croton::random {
namespace {

Tensor nan_unless(const Tensor& valid, const Tensor& x) { return where(valid, x, special::kNan); }

/// The parameters are a location and a scale.
Tensor placed(const Tensor& standard, const Tensors& parameters) {
  return parameters[0] + nan_unless(parameters[1] >= 0, parameters[1]) * standard;
}

Tensor if_positive(const Tensor& x) { return nan_unless(x > 0, x); }

/// An exponential that has a finite logarithm.
Tensor positive_exponential(const Noise& noise) {
  return maximum(noise.exponential(float64), 0x1p-54);
}

}  // namespace

Tensor Stream::loggamma(const Operand& a, const SampleOptions& options) const {
  const ir::PublicCall call("loggamma", a.site());
  return current()->reals(options, {a}, [](const Noise& noise, const Tensors& in) {
    return sample_log_gamma(noise, in[0]);
  });
}

Tensor Stream::chisquare(const Operand& df, const SampleOptions& options) const {
  const ir::PublicCall call("chisquare", df.site());
  return current()->reals(options, {df}, [](const Noise& noise, const Tensors& in) {
    return 2 * sample_gamma(noise, if_positive(in[0]) / 2);
  });
}

Tensor Stream::standard_t(const Operand& df, const SampleOptions& options) const {
  const ir::PublicCall call("standard_t", df.site());
  return current()->reals(options, {df}, [](const Noise& noise, const Tensors& in) {
    return sample_standard_t(noise, in[0]);
  });
}

Tensor Stream::standard_cauchy(const SampleOptions& options, Site site) const {
  const ir::PublicCall call("standard_cauchy", site);
  return current()->reals(options, {}, [](const Noise& noise, const Tensors& /*in*/) {
    return noise.with_sign(1 / tan(std::numbers::pi / 2 * noise.positive_uniform(float64)));
  });
}

Tensor Stream::laplace(const Operand& loc, const Operand& scale,
                       const SampleOptions& options) const {
  const ir::PublicCall call("laplace", loc.site());
  return current()->reals(options, {loc, scale}, [](const Noise& noise, const Tensors& in) {
    return placed(noise.with_sign(noise.exponential(float64)), in);
  });
}

Tensor Stream::logistic(const Operand& loc, const Operand& scale,
                        const SampleOptions& options) const {
  const ir::PublicCall call("logistic", loc.site());
  return current()->reals(options, {loc, scale}, [](const Noise& noise, const Tensors& in) {
    return placed(noise.with_sign(log(2 / noise.positive_uniform(float64) - 1)), in);
  });
}

Tensor Stream::gumbel(const Operand& loc, const Operand& scale,
                      const SampleOptions& options) const {
  const ir::PublicCall call("gumbel", loc.site());
  return current()->reals(options, {loc, scale}, [](const Noise& noise, const Tensors& in) {
    return placed(-log(positive_exponential(noise)), in);
  });
}

Tensor Stream::lognormal(const Operand& mean, const Operand& sigma,
                         const SampleOptions& options) const {
  const ir::PublicCall call("lognormal", mean.site());
  return current()->reals(options, {mean, sigma}, [](const Noise& noise, const Tensors& in) {
    return exp(placed(noise.normal(float64), in));
  });
}

Tensor Stream::weibull(const Operand& a, const SampleOptions& options) const {
  const ir::PublicCall call("weibull", a.site());
  return current()->reals(options, {a}, [](const Noise& noise, const Tensors& in) {
    return exp(log(positive_exponential(noise)) / if_positive(in[0]));
  });
}

Tensor Stream::pareto(const Operand& a, const SampleOptions& options) const {
  const ir::PublicCall call("pareto", a.site());
  return current()->reals(options, {a}, [](const Noise& noise, const Tensors& in) {
    return expm1(noise.exponential(float64) / if_positive(in[0]));
  });
}

Tensor Stream::triangular(const Operand& left, const Operand& mode, const Operand& right,
                          const SampleOptions& options) const {
  const ir::PublicCall call("triangular", left.site());
  return current()->reals(options, {left, mode, right}, [](const Noise& noise, const Tensors& in) {
    const Tensor rising = in[1] - in[0], falling = in[2] - in[1], width = in[2] - in[0];
    const Tensor u = minimum(noise.positive_uniform(float64), 1 - 0x1p-53);
    const Tensor is_left = u * width < rising;
    const Tensor inset = width * sqrt(where(is_left, u * rising, (1 - u) * falling) / width);
    return nan_unless((rising >= 0) & (falling >= 0), where(is_left, in[0] + inset, in[2] - inset));
  });
}

Tensor Stream::vonmises(const Operand& mu, const Operand& kappa,
                        const SampleOptions& options) const {
  const ir::PublicCall call("vonmises", mu.site());
  return current()->reals(options, {mu, kappa}, [](const Noise& noise, const Tensors& in) {
    constexpr double kTurn = 2 * std::numbers::pi;
    const Tensor angle = in[0] + sample_vonmises(noise, in[1]);
    return angle - kTurn * rint(angle / kTurn);
  });
}

Tensor Stream::wald(const Operand& mean, const Operand& scale, const SampleOptions& options) const {
  const ir::PublicCall call("wald", mean.site());
  return current()->reals(options, {mean, scale}, [](const Noise& noise, const Tensors& in) {
    return in[0] * sample_wald(noise, if_positive(in[1]) / if_positive(in[0]));
  });
}

Tensor Stream::poisson(const Operand& lam, const SampleOptions& options) const {
  const ir::PublicCall call("poisson", lam.site());
  return current()->counts(options, {lam}, [](const Noise& noise, const Tensors& in) {
    return sample_poisson(noise, in[0]);
  });
}

Tensor Stream::negative_binomial(const Operand& n, const Operand& p,
                                 const SampleOptions& options) const {
  const ir::PublicCall call("negative_binomial", n.site());
  return current()->counts(options, {n, p}, [](const Noise& noise, const Tensors& in) {
    const Tensor odds = nan_unless((in[1] > 0) & (in[1] <= 1), (1 - in[1]) / in[1]);
    return sample_poisson(noise.fork(0), odds * sample_gamma(noise.fork(1), if_positive(in[0])));
  });
}

Tensor Stream::geometric(const Operand& p, const SampleOptions& options) const {
  const ir::PublicCall call("geometric", p.site());
  return current()->counts(options, {p}, [](const Noise& noise, const Tensors& in) {
    return maximum(ceil(noise.exponential(float64) / -log1p(-if_positive(in[0]))), 1);
  });
}

Tensor Stream::hypergeometric(const Operand& ngood, const Operand& nbad, const Operand& nsample,
                              const SampleOptions& options) const {
  const ir::PublicCall call("hypergeometric", ngood.site());
  return current()->counts(options, {ngood, nbad, nsample},
                           [](const Noise& noise, const Tensors& in) {
                             return sample_hypergeometric(noise, in[0], in[1], in[2]);
                           });
}

}  // namespace croton::random
