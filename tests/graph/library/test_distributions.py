"""The draws that have NumPy's parameters, against SciPy's distributions. All seeds are fixed."""

import itertools

import numpy as np
import pytest
from emitted import check_saved_and_emitted
from helpers import MODES, assert_close
from scipy import special, stats

import croton as ct

COUNT = 40_000
LEVEL = 1e-4  # A p-value below this fails.
inf, nan = np.inf, np.nan


def draw(name, rows, count=COUNT, mode="compile", **options):
    """`count` draws for each row of parameters."""
    columns = np.array(rows, float).T[..., None]
    x = getattr(ct.random.Stream(5), name)(*columns, shape=(len(rows), count), **options)
    return ct.function([], x, mode=mode)()


def wrapped_vonmises(mu, kappa):
    centred = stats.vonmises(max(kappa, 1e-12))
    return lambda x: centred.cdf(x - mu) - centred.cdf(-np.pi - mu)


def triangle(left, mode, right):
    return stats.triang((mode - left) / (right - left), left, right - left).cdf


# Each has the distribution function for given parameters, valid parameters and invalid ones.
CONTINUOUS = {
    "loggamma": (lambda a: stats.loggamma(a).cdf, [[1e-6], [0.5], [30]], [[-1]]),
    "chisquare": (lambda df: stats.chi2(df).cdf, [[0.5], [7]], [[0]]),
    "standard_t": (lambda df: stats.t(df).cdf, [[0.1], [3], [1e9], [inf]], [[0], [nan]]),
    "laplace": (lambda *p: stats.laplace(*p).cdf, [[1, 3]], [[0, -1]]),
    "logistic": (lambda *p: stats.logistic(*p).cdf, [[1, 3]], [[0, -1]]),
    "gumbel": (lambda *p: stats.gumbel_r(*p).cdf, [[1, 3]], [[0, -1]]),
    "lognormal": (lambda m, s: stats.lognorm(s, scale=np.exp(m)).cdf, [[1, 3]], [[0, -1]]),
    "weibull": (lambda a: stats.weibull_min(a).cdf, [[0.3], [5]], [[-1]]),
    "pareto": (lambda a: stats.lomax(a).cdf, [[0.3], [5]], [[0]]),
    "triangular": (triangle, [[-1, 0, 3], [1, 1, 2], [1, 2, 2]], [[0, 3, 2], [1, 1, 1]]),
    "vonmises": (wrapped_vonmises, [[0, 0], [1, 0.3], [9, 4], [0, 1e18]], [[0, -1], [0, nan]]),
    "wald": (
        lambda mean, scale: stats.invgauss(mean / scale, scale=scale).cdf,
        [[2, 3], [1, 1e-9], [0.1, 50]],
        [[-1, -1], [1, 0]],
    ),
}


@pytest.mark.parametrize("name", CONTINUOUS)
def test_continuous(name):
    cdf, valid, invalid = CONTINUOUS[name]
    samples = draw(name, valid + invalid)
    for parameters, sample in zip(valid, samples, strict=False):
        assert stats.kstest(sample, cdf(*parameters)).pvalue > LEVEL, parameters
    assert np.isnan(samples[len(valid) :]).all()


def test_cauchy():
    sample = ct.function([], ct.random.Stream(1).standard_cauchy((COUNT,), dtype="float32"))()
    assert sample.dtype == np.float32
    assert stats.kstest(sample, stats.cauchy.cdf).pvalue > LEVEL


def assert_counts_follow(sample, distribution):
    """In bins that reach into both tails."""
    levels = special.ndtr(np.linspace(-3.3, 3.3, 40))
    edges = np.unique(np.quantile(sample, levels, method="lower"))
    edges = edges[distribution.sf(edges) > 1e-4]
    expected = np.diff([0, *distribution.cdf(edges), 1]) * len(sample)
    seen = np.bincount(np.searchsorted(edges, sample), minlength=len(expected))
    assert stats.chisquare(seen, expected).pvalue > LEVEL, distribution.args


# Each has the distribution, usual parameters, those with one outcome, and invalid ones.
DISCRETE = {
    "poisson": (
        stats.poisson,
        [[0.02], [3], [9.99], [10], [14.5], [700], [1e9]],
        {(0,): 0},
        [[-1], [nan], [inf], [1e19]],
    ),
    "negative_binomial": (
        stats.nbinom,
        [[0.3, 0.1], [5, 0.7], [400, 0.01]],
        {(3, 1): 0},
        [[0, 0.5], [1, 0], [1, 1.5]],
    ),
    "geometric": (stats.geom, [[0.9], [1e-9]], {(1,): 1}, [[0], [1.5]]),
    "hypergeometric": (
        lambda good, bad, taken: stats.hypergeom(good + bad, good, taken),
        [[1, 1, 1], [1, 90, 2], [7, 5, 9], [5, 70, 60], [900, 300, 200], [40, 1e6, 1e5]],
        {(0, 0, 0): 0, (4, 0, 3): 3, (4, 5, 9): 4, (4, 5, 0): 0},
        [[2, 2, 5], [-1, 4, 1], [1.5, 4, 1], [nan, 1, 1], [inf, 1, 1]],
    ),
}


@pytest.mark.parametrize("name", DISCRETE)
def test_discrete(name):
    distribution, usual, certain, invalid = DISCRETE[name]
    samples = draw(name, [*usual, *certain, *invalid])
    assert samples.dtype == np.int64
    for parameters, sample in zip(usual, samples, strict=False):
        assert_counts_follow(sample, distribution(*parameters))
    outcomes = [*certain.values(), *[-1] * len(invalid)]
    assert (samples[len(usual) :] == np.c_[outcomes]).all()


@pytest.mark.parametrize(
    ("name", "parameters", "mean", "variance"),
    [
        ("poisson", [4e18], 4e18, 4e18),
        ("hypergeometric", [2e15, 2e15, 2e15], 1e15, 2.5e14),
    ],
)
def test_vast_counts_are_normal(name, parameters, mean, variance):
    sample = draw(name, [parameters], 5000, "interpret")[0] - int(mean)
    assert stats.kstest(sample / variance**0.5, stats.norm.cdf).pvalue > LEVEL


def test_multinomial():
    n, p = ct.tensor("n", (), "int64"), ct.vector("p")
    f = ct.function([n, p], ct.random.Stream(2).multinomial(n, p, (10_000,)))
    weights = [0.2, 0, 0.5, 0.3, 0]
    for trials in (3, 10**12):
        counts = f(trials, weights)
        assert (counts.sum(1) == trials).all()
        assert not counts[:, [1, 4]].any()
        for column in (0, 2, 3):
            assert_counts_follow(counts[:, column], stats.binom(trials, weights[column]))
    assert_counts_follow(f(40, [0.25, 0.25, 0])[:, 2], stats.binom(40, 0.5))
    for trials, invalid in (-1, [0.5, 0.5]), (4, [0.7, 0.7, 0]), (4, [-0.1, 1.1]), (4, [nan, 1]):
        assert (f(trials, invalid) == -1).all()


def test_dirichlet():
    alpha = ct.vector("alpha")
    f = ct.function([alpha], ct.random.Stream(3).dirichlet(alpha, (10_000,)))
    for column, a in zip(f([0.2, 1, 6]).T, [0.2, 1, 6], strict=True):
        assert stats.kstest(column, stats.beta(a, 7.2 - a).cdf).pvalue > LEVEL
    # With tiny concentrations, one component takes all, with odds in their proportion.
    for tiny in (1e-5, 1e-310):
        sample = f(tiny * np.array([1, 0, 3]))
        np.testing.assert_allclose(sample.sum(1), 1, rtol=1e-15)
        assert not sample[:, 1].any()
        assert stats.binomtest(int((sample[:, 0] > 0.5).sum()), len(sample), 0.25).pvalue > LEVEL
    assert np.isnan([f([1, -1]), f([0, 0])]).all()


def test_multivariate_normal():
    stream, mean = ct.random.Stream(4), np.array([1.0, -2])
    covariances = np.array([[[2, 1], [1, 3]], [[1, -0.9], [-0.9, 1]]])
    regular = stream.multivariate_normal(mean, covariances, (5000, 2))
    singular = stream.multivariate_normal(mean, np.ones((2, 2)), (5000,), method="eigh")
    regular, singular = (x - mean for x in ct.function([], [regular, singular])())
    lengths = np.einsum("nbi,bij,nbj->bn", regular, np.linalg.inv(covariances), regular)
    assert (stats.kstest(lengths, stats.chi2(2).cdf, axis=1).pvalue > LEVEL).all()
    np.testing.assert_allclose(singular[:, 0], singular[:, 1], atol=1e-7)
    assert stats.kstest(singular[:, 0], stats.norm.cdf).pvalue > LEVEL
    with pytest.raises(ct.ShapeError, match="does not go with a covariance"):
        stream.multivariate_normal(np.zeros(1), np.eye(2))
    with pytest.raises(ct.Error, match="the method must be"):
        stream.multivariate_normal(mean, np.eye(2), method="lu")


@pytest.mark.parametrize("replace", [True, False])
@pytest.mark.parametrize("weights", [None, np.array([1.0, 2, 0, 5])])
def test_choice_of_pairs(replace, weights):
    stream = ct.random.Stream(6)
    pairs = ct.vmap(lambda _: stream.choice(4, (2,), replace, weights))(ct.arange(6000))
    seen = np.bincount(ct.function([], pairs, mode="interpret")() @ [4, 1], minlength=16)
    p = np.full(4, 0.25) if weights is None else weights / 8
    expected = (np.outer(p, p) if replace else np.outer(p / (1 - p), p) * (1 - np.eye(4))).ravel()
    assert not seen[expected == 0].any()
    assert stats.chisquare(seen[expected > 0], 6000 * expected[expected > 0]).pvalue > LEVEL


def test_choice_without_replacement_takes_no_memory_for_the_items(mode):
    stream = ct.random.Stream(6)
    draws = [stream.choice(items, (500,), False) for items in (500, 1700, 10**18)]
    every, many, few = ct.function([], draws, mode=mode)()
    assert sorted(every) == list(range(500))
    assert len(set(many)) == 500
    assert (stats.kstest([many / 1700, few / 1e18], "uniform", axis=1).pvalue > LEVEL).all()


def test_choice_takes_items_and_checks_its_arguments(mode):
    stream, x, p = ct.random.Stream(7), ct.matrix("x"), ct.vector("p")
    f = ct.function([x, p], stream.choice(x, (2, 1), False, p, axis=1), mode=mode)
    table = np.arange(6.0).reshape(2, 3)
    assert np.sort(f(table, [1, 0, 1])[..., 0]).tolist() == [[0, 2], [3, 5]]
    for arguments, message in [
        ((table, [1, 0, 0]), "too few weights"),
        ((table, [1, -1, 1]), "finite and not negative"),
        ((table, [1, 1]), "one weight for each item"),
        ((table[:, :1], [1]), "more items than there are"),
    ]:
        with pytest.raises(ct.Error, match=message):
            f(*arguments)
    with pytest.raises(ct.ShapeError, match="nothing to choose from"):
        stream.choice(0)


@pytest.mark.parametrize(
    ("name", "parameters"), [("wald", [2.0, 3]), ("vonmises", [0, 0.4]), ("vonmises", [0, 30])]
)
def test_a_draw_moves_with_its_quantile(name, parameters):
    value = ct.vector("value")
    x = getattr(ct.random.Stream(8), name)(parameters[0], value)
    slope = ct.grad(ct.sum(x), value)
    f = ct.function([value], [x, slope, ct.grad(ct.sum(slope), value)], mode="interpret")
    x, slope, bend = f(np.full(50, float(parameters[1])))
    step = 1e-3 * parameters[1]
    below, at, above = (
        CONTINUOUS[name][0](parameters[0], parameters[1] + h) for h in (-step, 0, step)
    )
    for h, cdf in (-step, below), (step, above):
        np.testing.assert_allclose(cdf(x + h * slope + h * h / 2 * bend), at(x), atol=1e-9)


def test_derivatives_of_expectations():
    a, stream, shape = ct.scalar("a"), ct.random.Stream(9), (COUNT,)
    pair = ct.stack([a, 2.0])
    samples = [
        (stream.loggamma(a / 10, shape), special.polygamma(1, 0.6) / 10),
        (stream.standard_t(a + 4, shape) ** 2, -2 / 8**2),
        (stream.dirichlet(pair, shape)[:, 0], 2 / 8**2),
        (stream.triangular(0, a, 9, shape), 1 / 3),
        (stream.pareto(a, shape), -1 / 5**2),
        (stream.multivariate_normal(pair, ct.diag(pair), shape)[:, 0] ** 2, 13),
    ]
    slopes = ct.function([a], [ct.grad(ct.mean(x), a) for x, _ in samples])(6)
    np.testing.assert_allclose(slopes, [slope for _, slope in samples], rtol=0.05)


def with_loops(stream, a):
    return [
        stream.poisson(a * 4),
        stream.hypergeometric(30, 20, ct.floor(a)),
        stream.multinomial(50, a / ct.sum(a)),
        stream.choice(a, (2,), False, a),
        stream.choice(9, (4,), False),
        stream.vonmises(0, a),
        stream.dirichlet(a),
    ]


def test_modes_agree_under_vmap():
    a = ct.matrix("a")
    results = []
    for mode in MODES:
        stream = ct.random.Stream(10)
        f = ct.function([a], ct.vmap(lambda row, s=stream: with_loops(s, row))(a), mode=mode)
        results.append(f(np.tile([1.0, 9, 4], (5, 1))))
    for index, (interpreted, compiled) in enumerate(zip(*results, strict=True)):
        assert_close(compiled, interpreted, index)
        assert any((x != y).any() for x, y in itertools.pairwise(compiled))


def test_saved_and_emitted(tmp_path):
    a = ct.tensor("a", (3,))
    f = ct.function([a], with_loops(ct.random.Stream(11), a), mode="interpret")
    check_saved_and_emitted(tmp_path, f, [np.array([1.0, 9, 4])], "tcc")


def test_a_keyed_stream_depends_only_on_its_key():
    key = ct.scalar("key", dtype="int64")
    stream = ct.random.Stream.keyed(key)
    f = ct.function([key], ct.stack([stream.normal((2000,)), stream.normal((2000,))]))
    first = f(-3)
    assert not f.shared and (f(-3) == first).all()
    assert abs(np.corrcoef([*first, *f(4)]) - np.eye(4)).max() < 0.1
    with pytest.raises(ct.Error, match="has no state"):
        stream.seed(1)
    with pytest.raises(ct.DTypeError, match="integer scalar"):
        ct.random.Stream.keyed(ct.vector("keys"))
