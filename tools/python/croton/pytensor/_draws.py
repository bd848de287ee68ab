"""Random variables. A generator is a key, and each draw gives the next one."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

import croton as ct
from croton.pytensor._linalg import from_triangle
from croton.pytensor._tensors import checked
from croton.pytensor._translation import Node, Scope, name_of, rule
from croton.pytensor._values import Size, Unsupported, Value, as_sizes
from croton.random import Stream

Shape = list[Size]


def _truncated_normal(r: Stream, n: Shape, mean: Any, scale: Any, low: Any, high: Any) -> Any:
    draws = r.truncated_normal((low - mean) / scale, (high - mean) / scale, n)
    return ct.clip(mean + scale * draws, low, high)


def _skew_normal(r: Stream, n: Shape, mean: Any, scale: Any, skew: Any) -> Any:
    return mean + scale * (skew * abs(r.normal(n)) + r.normal(n)) / ct.hypot(1, skew)


def _skew_t(r: Stream, n: Shape, a: Any, b: Any, mean: Any, scale: Any) -> Any:
    return mean + scale * ct.sqrt(a + b) * ct.sinh((r.loggamma(a, n) - r.loggamma(b, n)) / 2)


def _matrix_normal(r: Stream, n: Shape, mean: Any, rows: Any, columns: Any) -> Any:
    return mean + rows @ r.normal([*n, rows.shape[-1], columns.shape[-1]]) @ columns.mT


#: Each takes a stream, the shape of the batch and the parameters.
_DRAWS: dict[str, Callable[..., Any]] = {
    "tensor.UniformRV": lambda r, n, low, high: r.uniform(n, low=low, high=high),
    "tensor.NormalRV": lambda r, n, mean, scale: r.normal(n, loc=mean, scale=scale),
    "tensor.HalfNormalRV": lambda r, n, low, scale: low + scale * abs(r.normal(n)),
    "tensor.LogNormalRV": lambda r, n, mean, scale: ct.exp(r.normal(n, loc=mean, scale=scale)),
    "tensor.TriangularRV": lambda r, n, low, mode, high: r.triangular(low, mode, high, n),
    "tensor.BetaRV": lambda r, n, a, b: r.beta(a, b, n),
    "tensor.GammaRV": lambda r, n, a, scale: scale * r.gamma(a, n),
    "tensor.InvGammaRV": lambda r, n, a, scale: scale / r.gamma(a, n),
    "tensor.GenGammaRV": lambda r, n, a, p, scale: scale * ct.exp(r.loggamma(a / p, n) / p),
    "tensor.ExponentialRV": lambda r, n, scale: r.exponential(scale, n),
    "tensor.TruncExponentialRV": lambda r, n, end, low, scale: (
        low - scale * ct.log1p(r.uniform(n) * ct.expm1(-end))
    ),
    "tensor.ParetoRV": lambda r, n, a, scale: scale * ct.exp(r.exponential(1.0, n) / a),
    "tensor.WeibullRV": lambda r, n, a: r.weibull(a, n),
    "tensor.GumbelRV": lambda r, n, mode, scale: mode + scale * r.gumbel(shape=n),
    "tensor.LogisticRV": lambda r, n, mean, scale: mean + scale * r.logistic(shape=n),
    "tensor.LaplaceRV": lambda r, n, mean, scale: mean + scale * r.laplace(shape=n),
    "tensor.CauchyRV": lambda r, n, mode, scale: mode + scale * r.standard_cauchy(n),
    "tensor.HalfCauchyRV": lambda r, n, low, scale: low + scale * abs(r.standard_cauchy(n)),
    "tensor.StudentTRV": lambda r, n, freedom, mode, scale: mode + scale * r.standard_t(freedom, n),
    "tensor.VonMisesRV": lambda r, n, mode, kappa: r.vonmises(mode, kappa, n),
    "tensor.WaldRV": lambda r, n, mean, scale: r.wald(mean, scale, n),
    "tensor.DirichletRV": lambda r, n, a: r.dirichlet(a, n),
    "tensor.BernoulliRV": lambda r, n, p: r.bernoulli(p, n),
    "tensor.BinomialRV": lambda r, n, trials, p: r.binomial(trials, p, n),
    "tensor.BetaBinomialRV": lambda r, n, trials, a, b: r.binomial(trials, r.beta(a, b, n), n),
    "tensor.NegBinomialRV": lambda r, n, successes, p: r.negative_binomial(successes, p, n),
    "tensor.PoissonRV": lambda r, n, mean: r.poisson(mean, n),
    "tensor.GeometricRV": lambda r, n, p: r.geometric(p, n),
    "tensor.HyperGeometricRV": lambda r, n, good, bad, taken: r.hypergeometric(good, bad, taken, n),
    "tensor.MultinomialRV": lambda r, n, trials, p: r.multinomial(trials, p, n),
    "tensor.CategoricalRV": lambda r, n, p: r.categorical(ct.log(p), shape=n),
    "tensor.IntegersRV": lambda r, n, low, high: r.integers(low, high, n),
    "distributions.DiscreteUniformRV": lambda r, n, low, high: r.integers(low, high + 1, n),
    "distributions.BetaClippedRV": lambda r, n, a, b: ct.clip(
        r.beta(a, b, n), np.finfo(float).tiny, np.nextafter(1, 0)
    ),
    "distributions.TruncatedNormalRV": _truncated_normal,
    "distributions.WaldRV": lambda r, n, mean, scale, low: low + r.wald(mean, scale, n),
    "distributions.SkewNormalRV": _skew_normal,
    "distributions.SkewStudentTRV": _skew_t,
    "distributions.RiceRV": lambda r, n, b, scale: scale * ct.hypot(b + r.normal(n), r.normal(n)),
    "distributions.MoyalRV": lambda r, n, mode, scale: mode - 2 * scale * ct.log(abs(r.normal(n))),
    "distributions.MatrixNormalRV": _matrix_normal,
}
#: How many of the first parameters are counts. All others are taken as float64.
_COUNTS = {
    "tensor.BinomialRV": 1,
    "tensor.BetaBinomialRV": 1,
    "tensor.MultinomialRV": 1,
    "tensor.HyperGeometricRV": 3,
    "tensor.IntegersRV": 2,
    "distributions.DiscreteUniformRV": 2,
}
#: Where NumPy and SciPy refuse a parameter: + if negative, > unless positive, p outside [0, 1].
_DOMAINS = """
    Normal:.+ HalfNormal:.+ LogNormal:.+ Beta:>> Gamma:++ InvGamma:>+ GenGamma:>.+ Exponential:+
    TruncExponential:>.+ Pareto:>+ Weibull:+ Gumbel:.+ Logistic:.+ Laplace:.+ Cauchy:.+
    HalfCauchy:.+ StudentT:>.+ VonMises:.+ Wald:>>. Dirichlet:+ Bernoulli:p Binomial:+p
    BetaBinomial:+>> NegBinomial:>p Poisson:+ Geometric:p HyperGeometric:+++ Multinomial:+p
    BetaClipped:>> TruncatedNormal:.+.. SkewNormal:.+. SkewStudentT:>>.+ Rice:++ Moyal:.+
"""
_DOMAIN_OF = dict(entry.replace(":", "RV:").split(":") for entry in _DOMAINS.split())
_IS_OUTSIDE: dict[str, Callable[[Any], Any]] = {
    "+": lambda x: x < 0,
    ">": lambda x: x <= 0,
    "p": lambda x: ~((x >= 0) & (x <= 1)),
}


def _checked(scope: Scope, node: Node, parameters: list[ct.Tensor]) -> list[ct.Tensor]:
    domains = _DOMAIN_OF.get(name_of(node.op).partition(".")[2], "")
    for i, (x, domain) in enumerate(zip(parameters, domains, strict=False)):
        if domain in _IS_OUTSIDE:
            message = f"parameter {i} of {node.op.name} is outside its domain"
            parameters[i] = checked(scope, x, ~_IS_OUTSIDE[domain](x), ValueError, message)
    return parameters


def _permutation(r: Stream, x: ct.Tensor, rank: int, shape: Shape) -> Any:
    if shape or x.ndim != rank:
        raise Unsupported
    return r.permutation(x if rank else ct.arange(x))


@rule(*_DRAWS, "tensor.MvNormalRV", "tensor.PermutationRV")
def _draw(scope: Scope, node: Node, key: ct.Tensor, size: Value, *values: Value) -> Any:
    name, ranks, stream = name_of(node.op), node.op.ndims_params, Stream.keyed(key)
    given = [scope.tensor(x) for x in values]
    counts = _COUNTS.get(name, 0)
    parameters = [x.astype("int64" if i < counts else "float64") for i, x in enumerate(given)]
    parameters = _checked(scope, node, parameters)
    if isinstance(size, ct.Tensor):
        size = size.reshape(node.op.batch_ndim(node))
    batches = [x.shape[: x.ndim - rank] for x, rank in zip(given, ranks, strict=True)]
    shape = list(ct.broadcast_shapes(*batches)) if size is None else as_sizes(size)
    if name == "tensor.MvNormalRV":
        parameters[1] = from_triangle(parameters[1], lower=True)
        draws = stream.multivariate_normal(
            parameters[0], parameters[1], shape, method=node.op.method
        )
    elif name == "tensor.PermutationRV":
        draws = _permutation(stream, given[0], ranks[0], shape)
    else:
        draws = _DRAWS[name](stream, shape, *parameters)
    # A linear congruence with the full period. Philox makes the draws of its keys independent.
    following = key * np.uint64(6364136223846793005) + np.uint64(1442695040888963407)
    return following, draws
