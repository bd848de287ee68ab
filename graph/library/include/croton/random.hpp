#pragma once

#include "croton/tensor.hpp"

namespace croton::random {

// Parameters broadcast to the shape of the draw. Where no shape is given, it is the one that they
// broadcast to. Without `dtype`, a float draw takes the type of its parameters, or else float64.

struct UniformOptions {
  std::optional<DType> dtype;
  Operand low = 0;
  Operand high = 1;
};

struct NormalOptions {
  std::optional<DType> dtype;
  Operand loc = 0;
  Operand scale = 1;
};

struct SampleOptions {
  std::optional<Shape> shape;
  std::optional<DType> dtype;
};

struct CategoricalOptions {
  /// The axis of the logits that runs over the categories. The others broadcast to the shape.
  int axis = -1;
  std::optional<Shape> shape;
  std::optional<DType> dtype;
};

struct MultivariateOptions {
  std::optional<Shape> shape;
  std::optional<DType> dtype;
  /// "cholesky", or for a covariance that may be singular "eigh" or "svd", which are the same here.
  std::string method = "cholesky";
};

struct ChoiceOptions {
  /// By default one item.
  std::optional<Shape> shape;
  bool replace = true;
  /// One weight for each item. They need not sum to 1.
  std::optional<Operand> p;
  int axis = 0;
};

/// A source of random tensors. Each is drawn afresh in every call of a function, every step of a
/// loop and every item of a vmap. Copies of a Stream are the same stream.
class Stream {
 public:
  explicit Stream(std::uint64_t seed = 0);
  /// A stream without state, whose seed is an integer scalar of the graph. Calls that have the same
  /// key draw the same values.
  static Stream keyed(const Operand& key);

  /// Starts again from `seed`, also in the functions that are already built.
  void seed(std::uint64_t seed) const;
  /// Two uint64 values: the seed, and the number of calls so far.
  Shared state() const;

  /// In [low, high).
  Tensor uniform(const std::optional<Shape>& shape = {}, const UniformOptions& options = {},
                 Site site = Site::here()) const;
  Tensor normal(const std::optional<Shape>& shape = {}, const NormalOptions& options = {},
                Site site = Site::here()) const;
  /// A standard normal, given that it lies in [low, high].
  Tensor truncated_normal(const Operand& low, const Operand& high,
                          const SampleOptions& options = {}) const;
  /// With mean `scale`.
  Tensor exponential(const Operand& scale = 1, const SampleOptions& options = {}) const;
  /// With scale 1. NaN for a negative `a`.
  Tensor gamma(const Operand& a, const SampleOptions& options = {}) const;
  /// NaN unless both parameters are positive.
  Tensor beta(const Operand& a, const Operand& b, const SampleOptions& options = {}) const;

  // These have NumPy's parameters, and give NaN for invalid ones.

  /// The logarithm of a gamma draw, which does not underflow for a tiny `a`.
  Tensor loggamma(const Operand& a, const SampleOptions& options = {}) const;
  /// With `df` degrees of freedom.
  Tensor chisquare(const Operand& df, const SampleOptions& options = {}) const;
  /// Student's t, with `df` degrees of freedom.
  Tensor standard_t(const Operand& df, const SampleOptions& options = {}) const;
  /// With median 0, and quartiles at -1 and 1.
  Tensor standard_cauchy(const SampleOptions& options = {}, Site site = Site::here()) const;
  /// Two-sided exponential.
  Tensor laplace(const Operand& loc = 0, const Operand& scale = 1,
                 const SampleOptions& options = {}) const;
  /// With the distribution function sigmoid((x - loc) / scale).
  Tensor logistic(const Operand& loc = 0, const Operand& scale = 1,
                  const SampleOptions& options = {}) const;
  /// The limit of maxima, skewed to the right.
  Tensor gumbel(const Operand& loc = 0, const Operand& scale = 1,
                const SampleOptions& options = {}) const;
  /// The exponential of a normal with that mean and standard deviation.
  Tensor lognormal(const Operand& mean = 0, const Operand& sigma = 1,
                   const SampleOptions& options = {}) const;
  /// With shape `a` and scale 1.
  Tensor weibull(const Operand& a, const SampleOptions& options = {}) const;
  /// Lomax, from 0 on: the classical Pareto is 1 more.
  Tensor pareto(const Operand& a, const SampleOptions& options = {}) const;
  /// In [left, right], with its peak at `mode`.
  Tensor triangular(const Operand& left, const Operand& mode, const Operand& right,
                    const SampleOptions& options = {}) const;
  /// An angle in [-pi, pi] about `mu`, with concentration `kappa`.
  Tensor vonmises(const Operand& mu, const Operand& kappa, const SampleOptions& options = {}) const;
  /// Inverse Gaussian, with variance mean^3 / scale.
  Tensor wald(const Operand& mean, const Operand& scale, const SampleOptions& options = {}) const;

  /// In [low, high), as int64 by default.
  Tensor integers(const Operand& low, const Operand& high, const SampleOptions& options = {}) const;
  /// True with probability `p`, as bool by default.
  Tensor bernoulli(const Operand& p = 0.5, const SampleOptions& options = {}) const;
  /// Successes in `n` trials, as int64 by default. Invalid parameters give -1, or NaN as floats.
  Tensor binomial(const Operand& n, const Operand& p, const SampleOptions& options = {}) const;

  // These are counts like `binomial`.

  /// With mean `lam`.
  Tensor poisson(const Operand& lam = 1, const SampleOptions& options = {}) const;
  /// Failures before the `n`-th success. `n` need not be whole.
  Tensor negative_binomial(const Operand& n, const Operand& p,
                           const SampleOptions& options = {}) const;
  /// Trials up to and including the first success.
  Tensor geometric(const Operand& p, const SampleOptions& options = {}) const;
  /// Good items among `nsample` that are taken without replacement.
  Tensor hypergeometric(const Operand& ngood, const Operand& nbad, const Operand& nsample,
                        const SampleOptions& options = {}) const;

  // These draw vectors along one more axis, which follows those of the shape.

  /// How often each category comes up in `n` trials. The last gets what the others leave of 1.
  Tensor multinomial(const Operand& n, const Operand& pvals,
                     const SampleOptions& options = {}) const;
  /// Proportions that sum to 1, however tiny the concentrations.
  Tensor dirichlet(const Operand& alpha, const SampleOptions& options = {}) const;
  /// Normal vectors with that mean and covariance.
  Tensor multivariate_normal(const Operand& mean, const Operand& cov,
                             const MultivariateOptions& options = {}) const;

  /// Indices with probabilities softmax(logits), as int64 by default.
  Tensor categorical(const Operand& logits, const CategoricalOptions& options = {}) const;
  /// `x` shuffled along `axis` or, if it is a number or a size, the integers below it.
  Tensor permutation(const Operand& x, int axis = 0) const;
  /// Items of `a` along an axis or, if it is a number or a size, integers below it.
  Tensor choice(const Operand& a, const ChoiceOptions& options = {}) const;

 private:
  struct State;
  friend Stream global_stream();

  std::shared_ptr<State> current() const;

  /// Null for the global stream, whose state is replaced whenever it is seeded.
  std::shared_ptr<State> state_;
};

/// The stream that layers and the functions below draw from. Its first seed is 0.
Stream global_stream();
/// Reseeds every draw made from the global stream so far, and makes those that follow repeatable.
void seed(std::uint64_t seed);

inline Tensor uniform(const std::optional<Shape>& shape = {}, const UniformOptions& options = {},
                      Site site = Site::here()) {
  return global_stream().uniform(shape, options, site);
}
inline Tensor normal(const std::optional<Shape>& shape = {}, const NormalOptions& options = {},
                     Site site = Site::here()) {
  return global_stream().normal(shape, options, site);
}
inline Tensor truncated_normal(const Operand& low, const Operand& high,
                               const SampleOptions& options = {}) {
  return global_stream().truncated_normal(low, high, options);
}
inline Tensor exponential(const Operand& scale = 1, const SampleOptions& options = {}) {
  return global_stream().exponential(scale, options);
}
inline Tensor gamma(const Operand& a, const SampleOptions& options = {}) {
  return global_stream().gamma(a, options);
}
inline Tensor beta(const Operand& a, const Operand& b, const SampleOptions& options = {}) {
  return global_stream().beta(a, b, options);
}
inline Tensor integers(const Operand& low, const Operand& high, const SampleOptions& options = {}) {
  return global_stream().integers(low, high, options);
}
inline Tensor bernoulli(const Operand& p = 0.5, const SampleOptions& options = {}) {
  return global_stream().bernoulli(p, options);
}
inline Tensor binomial(const Operand& n, const Operand& p, const SampleOptions& options = {}) {
  return global_stream().binomial(n, p, options);
}
inline Tensor categorical(const Operand& logits, const CategoricalOptions& options = {}) {
  return global_stream().categorical(logits, options);
}
inline Tensor permutation(const Operand& x, int axis = 0) {
  return global_stream().permutation(x, axis);
}
inline Tensor loggamma(const Operand& a, const SampleOptions& options = {}) {
  return global_stream().loggamma(a, options);
}
inline Tensor chisquare(const Operand& df, const SampleOptions& options = {}) {
  return global_stream().chisquare(df, options);
}
inline Tensor standard_t(const Operand& df, const SampleOptions& options = {}) {
  return global_stream().standard_t(df, options);
}
inline Tensor standard_cauchy(const SampleOptions& options = {}, Site site = Site::here()) {
  return global_stream().standard_cauchy(options, site);
}
inline Tensor laplace(const Operand& loc = 0, const Operand& scale = 1,
                      const SampleOptions& options = {}) {
  return global_stream().laplace(loc, scale, options);
}
inline Tensor logistic(const Operand& loc = 0, const Operand& scale = 1,
                       const SampleOptions& options = {}) {
  return global_stream().logistic(loc, scale, options);
}
inline Tensor gumbel(const Operand& loc = 0, const Operand& scale = 1,
                     const SampleOptions& options = {}) {
  return global_stream().gumbel(loc, scale, options);
}
inline Tensor lognormal(const Operand& mean = 0, const Operand& sigma = 1,
                        const SampleOptions& options = {}) {
  return global_stream().lognormal(mean, sigma, options);
}
inline Tensor weibull(const Operand& a, const SampleOptions& options = {}) {
  return global_stream().weibull(a, options);
}
inline Tensor pareto(const Operand& a, const SampleOptions& options = {}) {
  return global_stream().pareto(a, options);
}
inline Tensor triangular(const Operand& left, const Operand& mode, const Operand& right,
                         const SampleOptions& options = {}) {
  return global_stream().triangular(left, mode, right, options);
}
inline Tensor vonmises(const Operand& mu, const Operand& kappa, const SampleOptions& options = {}) {
  return global_stream().vonmises(mu, kappa, options);
}
inline Tensor wald(const Operand& mean, const Operand& scale, const SampleOptions& options = {}) {
  return global_stream().wald(mean, scale, options);
}
inline Tensor poisson(const Operand& lam = 1, const SampleOptions& options = {}) {
  return global_stream().poisson(lam, options);
}
inline Tensor negative_binomial(const Operand& n, const Operand& p,
                                const SampleOptions& options = {}) {
  return global_stream().negative_binomial(n, p, options);
}
inline Tensor geometric(const Operand& p, const SampleOptions& options = {}) {
  return global_stream().geometric(p, options);
}
inline Tensor hypergeometric(const Operand& ngood, const Operand& nbad, const Operand& nsample,
                             const SampleOptions& options = {}) {
  return global_stream().hypergeometric(ngood, nbad, nsample, options);
}
inline Tensor multinomial(const Operand& n, const Operand& pvals,
                          const SampleOptions& options = {}) {
  return global_stream().multinomial(n, pvals, options);
}
inline Tensor dirichlet(const Operand& alpha, const SampleOptions& options = {}) {
  return global_stream().dirichlet(alpha, options);
}
inline Tensor multivariate_normal(const Operand& mean, const Operand& cov,
                                  const MultivariateOptions& options = {}) {
  return global_stream().multivariate_normal(mean, cov, options);
}
inline Tensor choice(const Operand& a, const ChoiceOptions& options = {}) {
  return global_stream().choice(a, options);
}

}  // namespace croton::random
