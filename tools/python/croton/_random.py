"""The implementation of croton.random."""

from __future__ import annotations

from typing import TYPE_CHECKING, Self

from croton import _core, _defaults

if TYPE_CHECKING:
    from croton._typing import DTypeLike, ShapeLike, Shared, Tensor, TensorLike

__all__ = [
    "Stream", "bernoulli", "beta", "binomial", "categorical", "chisquare", "choice", "dirichlet",
    "exponential", "gamma", "geometric", "global_stream", "gumbel", "hypergeometric", "integers",
    "laplace", "loggamma", "logistic", "lognormal", "multinomial", "multivariate_normal",
    "negative_binomial", "normal", "pareto", "permutation", "poisson", "seed", "standard_cauchy",
    "standard_t", "triangular", "truncated_normal", "uniform", "vonmises", "wald", "weibull",
]  # fmt: skip


class Stream:
    """A source of random tensors, each drawn afresh in every call, loop step and item of a vmap.

    Parameters broadcast to `shape`, which defaults to theirs. Without `dtype`, a float draw takes
    the type of its parameters, or else float64.
    """

    __slots__ = ("_handle",)

    def __new__(cls, seed: int = _defaults.Stream.seed) -> Self:
        return _core.Stream_new(seed)

    @staticmethod
    def keyed(key: TensorLike) -> Stream:
        """A stream without state, whose seed is an integer scalar of the graph."""
        return _core.Stream_keyed(key)

    def seed(self, seed: int) -> None:
        """Starts again from `seed`, also in the functions that are already built."""
        _core.Stream_seed(self, seed)

    @property
    def state(self) -> Shared:
        """Two uint64 values: the seed, and the number of calls so far."""
        return _core.Stream_state(self)

    def uniform(
        self,
        shape: ShapeLike | None = None,
        dtype: DTypeLike | None = None,
        *,
        low: TensorLike = _defaults.Stream_uniform.low,
        high: TensorLike = _defaults.Stream_uniform.high,
    ) -> Tensor:
        """Uniform in [low, high)."""
        return _core.Stream_uniform(self, shape, dtype=dtype, low=low, high=high)

    def normal(
        self,
        shape: ShapeLike | None = None,
        dtype: DTypeLike | None = None,
        *,
        loc: TensorLike = _defaults.Stream_normal.loc,
        scale: TensorLike = _defaults.Stream_normal.scale,
    ) -> Tensor:
        """Normal, with mean `loc` and standard deviation `scale`."""
        return _core.Stream_normal(self, shape, dtype=dtype, loc=loc, scale=scale)

    def truncated_normal(
        self,
        low: TensorLike,
        high: TensorLike,
        shape: ShapeLike | None = None,
        *,
        dtype: DTypeLike | None = None,
    ) -> Tensor:
        """A standard normal, given that it lies in [low, high]."""
        return _core.Stream_truncated_normal(self, low, high, shape=shape, dtype=dtype)

    def exponential(
        self,
        scale: TensorLike = _defaults.Stream_exponential.scale,
        shape: ShapeLike | None = None,
        *,
        dtype: DTypeLike | None = None,
    ) -> Tensor:
        """Exponential, with mean `scale`."""
        return _core.Stream_exponential(self, scale, shape=shape, dtype=dtype)

    def gamma(
        self, a: TensorLike, shape: ShapeLike | None = None, *, dtype: DTypeLike | None = None
    ) -> Tensor:
        """Gamma, with scale 1."""
        return _core.Stream_gamma(self, a, shape=shape, dtype=dtype)

    def beta(
        self,
        a: TensorLike,
        b: TensorLike,
        shape: ShapeLike | None = None,
        *,
        dtype: DTypeLike | None = None,
    ) -> Tensor:
        """Beta. NaN unless both parameters are positive."""
        return _core.Stream_beta(self, a, b, shape=shape, dtype=dtype)

    def integers(
        self,
        low: TensorLike,
        high: TensorLike,
        shape: ShapeLike | None = None,
        *,
        dtype: DTypeLike | None = None,
    ) -> Tensor:
        """Uniform in [low, high), as int64 by default."""
        return _core.Stream_integers(self, low, high, shape=shape, dtype=dtype)

    def bernoulli(
        self,
        p: TensorLike = _defaults.Stream_bernoulli.p,
        shape: ShapeLike | None = None,
        *,
        dtype: DTypeLike | None = None,
    ) -> Tensor:
        """True with probability `p`, as bool by default."""
        return _core.Stream_bernoulli(self, p, shape=shape, dtype=dtype)

    def binomial(
        self,
        n: TensorLike,
        p: TensorLike,
        shape: ShapeLike | None = None,
        *,
        dtype: DTypeLike | None = None,
    ) -> Tensor:
        """Successes in `n` trials, as int64 by default."""
        return _core.Stream_binomial(self, n, p, shape=shape, dtype=dtype)

    def categorical(
        self,
        logits: TensorLike,
        axis: int = _defaults.Stream_categorical.axis,
        shape: ShapeLike | None = None,
        *,
        dtype: DTypeLike | None = None,
    ) -> Tensor:
        """Indices with probabilities softmax(logits), as int64 by default."""
        return _core.Stream_categorical(self, logits, axis=axis, shape=shape, dtype=dtype)

    def permutation(self, x: TensorLike, axis: int = _defaults.Stream_permutation.axis) -> Tensor:
        """x shuffled along an axis or, if it is a number or a size, the integers below it."""
        return _core.Stream_permutation(self, x, axis)

    def loggamma(
        self, a: TensorLike, shape: ShapeLike | None = None, *, dtype: DTypeLike | None = None
    ) -> Tensor:
        """The logarithm of a gamma draw, which does not underflow for a tiny `a`."""
        return _core.Stream_loggamma(self, a, shape=shape, dtype=dtype)

    def chisquare(
        self, df: TensorLike, shape: ShapeLike | None = None, *, dtype: DTypeLike | None = None
    ) -> Tensor:
        """With `df` degrees of freedom."""
        return _core.Stream_chisquare(self, df, shape=shape, dtype=dtype)

    def standard_t(
        self, df: TensorLike, shape: ShapeLike | None = None, *, dtype: DTypeLike | None = None
    ) -> Tensor:
        """Student's t, with `df` degrees of freedom."""
        return _core.Stream_standard_t(self, df, shape=shape, dtype=dtype)

    def standard_cauchy(
        self, shape: ShapeLike | None = None, *, dtype: DTypeLike | None = None
    ) -> Tensor:
        """With median 0, and quartiles at -1 and 1."""
        return _core.Stream_standard_cauchy(self, shape=shape, dtype=dtype)

    def laplace(
        self,
        loc: TensorLike = _defaults.Stream_laplace.loc,
        scale: TensorLike = _defaults.Stream_laplace.scale,
        shape: ShapeLike | None = None,
        *,
        dtype: DTypeLike | None = None,
    ) -> Tensor:
        """Two-sided exponential."""
        return _core.Stream_laplace(self, loc, scale, shape=shape, dtype=dtype)

    def logistic(
        self,
        loc: TensorLike = _defaults.Stream_logistic.loc,
        scale: TensorLike = _defaults.Stream_logistic.scale,
        shape: ShapeLike | None = None,
        *,
        dtype: DTypeLike | None = None,
    ) -> Tensor:
        """With the distribution function sigmoid((x - loc) / scale)."""
        return _core.Stream_logistic(self, loc, scale, shape=shape, dtype=dtype)

    def gumbel(
        self,
        loc: TensorLike = _defaults.Stream_gumbel.loc,
        scale: TensorLike = _defaults.Stream_gumbel.scale,
        shape: ShapeLike | None = None,
        *,
        dtype: DTypeLike | None = None,
    ) -> Tensor:
        """The limit of maxima, skewed to the right."""
        return _core.Stream_gumbel(self, loc, scale, shape=shape, dtype=dtype)

    def lognormal(
        self,
        mean: TensorLike = _defaults.Stream_lognormal.mean,
        sigma: TensorLike = _defaults.Stream_lognormal.sigma,
        shape: ShapeLike | None = None,
        *,
        dtype: DTypeLike | None = None,
    ) -> Tensor:
        """The exponential of a normal with that mean and standard deviation."""
        return _core.Stream_lognormal(self, mean, sigma, shape=shape, dtype=dtype)

    def weibull(
        self, a: TensorLike, shape: ShapeLike | None = None, *, dtype: DTypeLike | None = None
    ) -> Tensor:
        """With shape `a` and scale 1."""
        return _core.Stream_weibull(self, a, shape=shape, dtype=dtype)

    def pareto(
        self, a: TensorLike, shape: ShapeLike | None = None, *, dtype: DTypeLike | None = None
    ) -> Tensor:
        """Lomax, from 0 on: the classical Pareto is 1 more."""
        return _core.Stream_pareto(self, a, shape=shape, dtype=dtype)

    def triangular(
        self,
        left: TensorLike,
        mode: TensorLike,
        right: TensorLike,
        shape: ShapeLike | None = None,
        *,
        dtype: DTypeLike | None = None,
    ) -> Tensor:
        """In [left, right], with its peak at `mode`."""
        return _core.Stream_triangular(self, left, mode, right, shape=shape, dtype=dtype)

    def vonmises(
        self,
        mu: TensorLike,
        kappa: TensorLike,
        shape: ShapeLike | None = None,
        *,
        dtype: DTypeLike | None = None,
    ) -> Tensor:
        """An angle in [-pi, pi] about `mu`, with concentration `kappa`."""
        return _core.Stream_vonmises(self, mu, kappa, shape=shape, dtype=dtype)

    def wald(
        self,
        mean: TensorLike,
        scale: TensorLike,
        shape: ShapeLike | None = None,
        *,
        dtype: DTypeLike | None = None,
    ) -> Tensor:
        """Inverse Gaussian, with variance mean^3 / scale."""
        return _core.Stream_wald(self, mean, scale, shape=shape, dtype=dtype)

    def poisson(
        self,
        lam: TensorLike = _defaults.Stream_poisson.lam,
        shape: ShapeLike | None = None,
        *,
        dtype: DTypeLike | None = None,
    ) -> Tensor:
        """With mean `lam`."""
        return _core.Stream_poisson(self, lam, shape=shape, dtype=dtype)

    def negative_binomial(
        self,
        n: TensorLike,
        p: TensorLike,
        shape: ShapeLike | None = None,
        *,
        dtype: DTypeLike | None = None,
    ) -> Tensor:
        """Failures before the `n`-th success. `n` need not be whole."""
        return _core.Stream_negative_binomial(self, n, p, shape=shape, dtype=dtype)

    def geometric(
        self, p: TensorLike, shape: ShapeLike | None = None, *, dtype: DTypeLike | None = None
    ) -> Tensor:
        """Trials up to and including the first success."""
        return _core.Stream_geometric(self, p, shape=shape, dtype=dtype)

    def hypergeometric(
        self,
        ngood: TensorLike,
        nbad: TensorLike,
        nsample: TensorLike,
        shape: ShapeLike | None = None,
        *,
        dtype: DTypeLike | None = None,
    ) -> Tensor:
        """Good items among `nsample` that are taken without replacement."""
        return _core.Stream_hypergeometric(self, ngood, nbad, nsample, shape=shape, dtype=dtype)

    def multinomial(
        self,
        n: TensorLike,
        pvals: TensorLike,
        shape: ShapeLike | None = None,
        *,
        dtype: DTypeLike | None = None,
    ) -> Tensor:
        """How often each category comes up in `n` trials.

        The last gets what the others leave of 1.
        """
        return _core.Stream_multinomial(self, n, pvals, shape=shape, dtype=dtype)

    def dirichlet(
        self, alpha: TensorLike, shape: ShapeLike | None = None, *, dtype: DTypeLike | None = None
    ) -> Tensor:
        """Proportions that sum to 1, however tiny the concentrations."""
        return _core.Stream_dirichlet(self, alpha, shape=shape, dtype=dtype)

    def multivariate_normal(
        self,
        mean: TensorLike,
        cov: TensorLike,
        shape: ShapeLike | None = None,
        *,
        dtype: DTypeLike | None = None,
        method: str = _defaults.Stream_multivariate_normal.method,
    ) -> Tensor:
        """Normal vectors with that mean and covariance.

        The method is "cholesky" or, if the covariance may be singular, "eigh" or "svd".
        """
        return _core.Stream_multivariate_normal(
            self, mean, cov, shape=shape, dtype=dtype, method=method
        )

    def choice(
        self,
        a: TensorLike,
        shape: ShapeLike | None = None,
        replace: bool = _defaults.Stream_choice.replace,
        p: TensorLike | None = None,
        axis: int = _defaults.Stream_choice.axis,
    ) -> Tensor:
        """Items of `a` along an axis or, if it is a number or a size, integers below it.

        `p` has a weight for each item. They need not sum to 1.
        """
        return _core.Stream_choice(self, a, shape=shape, replace=replace, p=p, axis=axis)


def global_stream() -> Stream:
    """The stream that layers and this module's functions draw from. Its first seed is 0."""
    return _global


def seed(seed: int) -> None:
    """Reseeds every draw made from the global stream, and makes those that follow repeatable."""
    _core.random_seed(seed)


_global = _core.random_global_stream()
uniform = _global.uniform
normal = _global.normal
truncated_normal = _global.truncated_normal
exponential = _global.exponential
gamma = _global.gamma
beta = _global.beta
integers = _global.integers
bernoulli = _global.bernoulli
binomial = _global.binomial
categorical = _global.categorical
permutation = _global.permutation
loggamma = _global.loggamma
chisquare = _global.chisquare
standard_t = _global.standard_t
standard_cauchy = _global.standard_cauchy
laplace = _global.laplace
logistic = _global.logistic
gumbel = _global.gumbel
lognormal = _global.lognormal
weibull = _global.weibull
pareto = _global.pareto
triangular = _global.triangular
vonmises = _global.vonmises
wald = _global.wald
poisson = _global.poisson
negative_binomial = _global.negative_binomial
geometric = _global.geometric
hypergeometric = _global.hypergeometric
multinomial = _global.multinomial
dirichlet = _global.dirichlet
multivariate_normal = _global.multivariate_normal
choice = _global.choice
