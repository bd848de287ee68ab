"""Random streams: their bits, their distributions and their derivatives. All seeds are fixed."""

import numpy as np
import pytest
from helpers import MODES, assert_close
from scipy import special, stats

import croton as ct

COUNT = 20_000
LEVEL = 1e-4  # A p-value below this fails.
inf, nan = np.inf, np.nan


def draw(outputs, mode="compile"):
    if not isinstance(outputs, dict):
        return ct.function([], outputs, mode=mode)()
    return dict(zip(outputs, draw(list(outputs.values()), mode), strict=True))


def philox(key, high, low):
    """The first 64 bits of Philox4x32-10."""
    mask = 2**32 - 1
    k0, k1, a, b, c, d = key & mask, key >> 32, low & mask, low >> 32, high & mask, high >> 32
    for _ in range(10):
        p, q = 0xD2511F53 * a, 0xCD9E8D57 * c
        a, b, c, d = (q >> 32) ^ b ^ k0, q & mask, (p >> 32) ^ d ^ k1, p & mask
        k0, k1 = (k0 + 0x9E3779B9) & mask, (k1 + 0xBB67AE85) & mask
    return a | b << 32


def test_the_oracle_gives_philoxs_published_answers():
    assert philox(0, 0, 0) == 0xE169C58D_6627E8D5
    assert philox(2**64 - 1, 2**64 - 1, 2**64 - 1) == 0x41C83B0E_408F276D
    assert (
        philox(0x299F31D0_A4093822, 0x03707344_13198A2E, 0x85A308D3_243F6A88) == 0x94FDCCEB_D16CFE09
    )


def test_bits_are_philox_of_seed_call_draw_and_position(mode):
    seed = 2**63 + 12345
    stream = ct.random.Stream(seed)
    f = ct.function([], [stream.uniform((3, 7)), stream.uniform((3, 7))], mode=mode)
    for call in range(2):
        for number, got in enumerate(f()):
            key = philox(philox(seed, call, number), 1, 0)
            assert got.ravel().tolist() == [(philox(key, 0, i) >> 11) / 2**53 for i in range(21)]


def test_rejection_gives_a_large_draw_the_values_of_a_small_one(mode):
    """Only the large one gathers its last rejected elements, and retries those alone."""

    def draws(count):
        stream, a = ct.random.Stream(3), 1 + np.arange(count) % 7
        return draw([stream.gamma(a), stream.binomial(100, 0.3, shape=(count,))], mode)

    for small, large in zip(draws(3000), draws(17000), strict=True):
        np.testing.assert_allclose(large[:3000], small, rtol=1e-14)


def every_kind(stream, shape):
    return [
        stream.uniform(shape, dtype="float32"),
        stream.integers(-5, 10**15, shape=shape),
        stream.bernoulli(0.3, shape=shape),
        stream.binomial(500, 0.3, shape=shape),
        stream.categorical(np.array([0.0, 1.0, 2.0]), shape=shape),
        stream.permutation(shape[0]),
        stream.normal(shape),
        stream.gamma(0.7, shape=shape),
    ]


def test_modes_agree_with_run_time_sizes():
    x = ct.tensor("x", ("n",))
    functions = [
        ct.function([x], every_kind(ct.random.Stream(4), (x.shape[0], 3)), mode=mode)
        for mode in MODES
    ]
    for length in (37, 0, 1):
        interpreted, compiled = (f(np.zeros(length)) for f in functions)
        for index, (a, b) in enumerate(zip(interpreted, compiled, strict=True)):
            assert len(a) == length
            assert_close(a, b, index, rtol=0 if index < 6 else None)


def test_calls_differ_and_seeding_repeats_them(mode):
    stream = ct.random.Stream(1)
    x = stream.normal((4,))
    f = ct.function([], [x, x + 0, stream.normal((4,))], mode=mode)
    first, second = np.array(f()), np.array(f())
    assert (first[0] == first[1]).all()
    assert len(np.unique([first, second])) == 16
    stream.seed(2)
    assert not np.isin(f(), first).any()
    stream.seed(1)
    assert_close(np.array([f(), f()]), np.array([first, second]), rtol=0)


def test_loop_steps_and_vmap_items_differ(mode):
    stream = ct.random.Stream(2)
    zeros = ct.zeros((3, 4))

    def rows(fn, xs):
        return ct.scan(lambda carry, x: (carry, fn(x)), 0.0, xs)[1]

    def noisy(x):
        return x + stream.uniform(())

    def push(state):
        return state[0] + 1, ct.concat([state[1][1:], stream.uniform((1,))])

    outside = stream.uniform(())
    fresh = [
        rows(lambda row: rows(noisy, row), zeros),
        rows(ct.vmap(noisy), zeros),
        ct.vmap(lambda row: rows(noisy, row))(zeros),
        ct.vmap(ct.vmap(noisy))(zeros),
        ct.vmap(lambda row: stream.gamma(row + 2))(zeros),
        ct.while_loop(lambda state: state[0] < 4, push, (ct.constant(0), zeros[0]))[1],
    ]
    f = ct.function([], [rows(lambda row: row + outside, zeros), *fresh], mode=mode)
    (captured, *first), (_, *second) = f(), f()
    assert len(np.unique(captured)) == 1
    values = np.concatenate([value.ravel() for value in first + second])
    assert len(np.unique(values)) == len(values)


def test_a_loops_gradient_sees_the_same_draws(mode):
    stream = ct.random.Stream(3)
    x = ct.scalar("x")
    product = ct.scan(lambda c, _: (c * stream.normal(()), c), x, ct.zeros((5,)))[0]
    value, slope = ct.function([x], [product, ct.grad(product, x)], mode=mode)(2.0)
    assert_close(value, 2 * slope)


def test_the_global_seed():
    def build(seed):
        ct.random.seed(seed)
        return ct.function([], ct.random.normal((3,)), mode="interpret")

    f = build(7)
    first = f()
    assert_close(build(7)(), first, rtol=0)
    assert_close(f(), first, rtol=0)
    other = build(8)
    assert len(np.unique([first, f(), other()])) == 9


def test_continuous_distributions():
    stream = ct.random.Stream(5)
    shape = (COUNT,)
    rows = {
        "uniform": (stream.uniform(shape, low=-2, high=5), stats.uniform(-2, 7)),
        "uniform32": (stream.uniform(shape, dtype="float32"), stats.uniform()),
        "normal": (stream.normal(shape, loc=1, scale=3), stats.norm(1, 3)),
        "normal32": (stream.normal(shape, dtype="float32"), stats.norm()),
        "exponential": (stream.exponential(2.0, shape=shape), stats.expon(scale=2)),
    }
    for name, values in draw({name: row[0] for name, row in rows.items()}).items():
        assert stats.kstest(values, rows[name][1].cdf).pvalue > LEVEL, name
        assert abs(np.corrcoef(values[1:], values[:-1])[0, 1]) < 4 / COUNT**0.5, name


@pytest.mark.parametrize(
    ("name", "reference", "parameters"),
    [
        ("gamma", stats.gamma, [[0.02], [0.5], [1], [2.5], [100], [1e6]]),
        ("beta", stats.beta, [[0.02, 3], [0.5, 0.5], [1, 1], [2, 7], [1e4, 3e5]]),
        (
            "truncated_normal",
            stats.truncnorm,
            [[-2, 2], [1, inf], [-inf, inf], [-60, -50], [40, 41]],
        ),
    ],
)
def test_distributions_with_parameters(name, reference, parameters):
    columns = np.array(parameters, float).T[..., None]
    sampler = getattr(ct.random.Stream(6), name)
    rows = draw(sampler(*columns, shape=(len(parameters), COUNT)))
    for row, values in zip(parameters, rows, strict=True):
        assert stats.kstest(values, reference(*row).cdf).pvalue > LEVEL, row


def test_extreme_and_invalid_parameters():
    stream = ct.random.Stream(7)
    huge, tiny, gammas, betas, counts, floats = draw(
        [
            stream.gamma(1e22, shape=(COUNT,)),
            stream.beta(1e-310, 3e-310, shape=(COUNT,)),
            stream.gamma(np.array([0, 1e-300, 1e308, inf, -1, nan])),
            stream.beta(np.array([0, -1, nan, 1]), np.array([1, 1, 1, 0])),
            stream.binomial(
                np.array([0, 9, 9, -1, 2.5, 9, inf]), np.array([0.5, 0, 1, 0.5, 0.5, nan, 0.5])
            ),
            stream.binomial(9, np.array([1.5, -0.5]), dtype="float32"),
        ]
    )
    assert stats.kstest((huge - 1e22) / 1e11, "norm").pvalue > LEVEL
    assert set(tiny) == {0, 1}
    assert stats.binomtest(int(tiny.sum()), COUNT, 0.25).pvalue > LEVEL
    assert_close(gammas, [0, 0, 1e308, inf, nan, nan])
    assert np.isnan(betas).all()
    assert_close(counts, [0, 0, 9, -1, -1, -1, -1])
    assert np.isnan(floats).all()


def assert_follows(values, distribution):
    """Pearson's test, over bins of about equal probability."""
    edges = np.unique(distribution.ppf(np.linspace(0.01, 0.99, 30)))
    edges = edges[distribution.cdf(edges) < 1]
    observed = np.bincount(np.searchsorted(edges, values), minlength=len(edges) + 1)
    expected = np.diff([0, *distribution.cdf(edges), 1]) * len(values)
    assert stats.chisquare(observed, expected).pvalue > LEVEL, distribution.args


def test_binomial():
    parameters = [
        (1, 0.3),
        (19, 0.5),
        (20, 0.5),
        (60, 0.8),
        (1000, 0.011),
        (10**12, 3e-12),
        (10**9, 0.4),
    ]
    n, p = (np.array(column)[:, None] for column in zip(*parameters, strict=True))
    stream = ct.random.Stream(8)
    rows, huge = draw(
        [stream.binomial(n, p, shape=(len(n), COUNT)), stream.binomial(2**62, 0.5, shape=(COUNT,))]
    )
    for row, values in zip(parameters, rows, strict=True):
        assert_follows(values, stats.binom(*row))
    assert stats.kstest((huge - 2**61) / 2**30, "norm").pvalue > LEVEL


def test_integers():
    stream = ct.random.Stream(9)
    shape = (COUNT,)
    small, whole, thirds, bytes_, ranges = draw(
        [
            stream.integers(-3, 4, shape=shape),
            stream.integers(-(2**63), 2**63, shape=shape),
            stream.integers(0, 3 * 2**62, shape=shape, dtype="uint64"),
            stream.integers(0, 256, shape=shape, dtype="uint8"),
            stream.integers(np.array([5, -(2**63)]), np.array([6, 1 - 2**63])),
        ]
    )
    assert_follows(small, stats.randint(-3, 4))
    assert stats.kstest(whole / 2**63, stats.uniform(-1, 2).cdf).pvalue > LEVEL
    # With only 64 random bits, a remainder would favour the first third, and a product one residue.
    assert_follows(thirds // 2**62, stats.randint(0, 3))
    assert_follows(thirds % 3, stats.randint(0, 3))
    assert set(bytes_) == set(range(256))
    assert ranges.tolist() == [5, -(2**63)]


def test_bernoulli_categorical_and_permutation():
    stream = ct.random.Stream(10)
    logits = np.array([[1000, -inf, 1001, 999], [-inf, 0, -inf, -inf]], "float32")
    table = np.arange(12).reshape(3, 4)
    coins, picks, orders, shuffled = draw(
        [
            stream.bernoulli(np.array([0, 0.2, 1]), shape=(COUNT, 3)),
            stream.categorical(logits.T, axis=0, shape=(COUNT, 2)),
            ct.vmap(lambda _: stream.permutation(3))(ct.zeros((3000,))),
            stream.permutation(table, axis=1),
        ]
    )
    assert not coins[:, 0].any() and coins[:, 2].all()
    assert_follows(coins[:, 1], stats.bernoulli(0.2))
    observed = np.bincount(picks[:, 0])
    assert observed[1] == 0 and (picks[:, 1] == 1).all()
    assert stats.chisquare(observed[[0, 2, 3]], COUNT * special.softmax([0, 1, -1])).pvalue > LEVEL
    assert (np.sort(orders) == [0, 1, 2]).all()
    tally = np.unique(orders, axis=0, return_counts=True)[1]
    assert len(tally) == 6 and stats.chisquare(tally).pvalue > LEVEL
    assert_close(shuffled[:, np.argsort(shuffled[0])], table)


def test_uniform_stays_below_high_after_rounding(mode):
    stream = ct.random.Stream(11)
    bounds = [
        ("float16", 0, 1),
        ("float16", 1, 2),
        ("float32", 2**24 - 2, 2**24),
        ("float64", -1e308, 1e308),
    ]
    rows = draw([stream.uniform((COUNT,), dtype=t, low=a, high=b) for t, a, b in bounds], mode)
    for (dtype, low, high), values in zip(bounds, rows, strict=True):
        assert values.dtype == dtype
        assert low <= values.min() < values.max() < high


def test_location_and_scale_gradients(mode):
    stream = ct.random.Stream(12)
    a, b = ct.vector("a"), ct.vector("b")
    x, y = stream.normal(loc=a, scale=b), stream.uniform(low=a, high=b)
    outputs = [x, y, *ct.grad(ct.sum(x), [a, b]), *ct.grad(ct.sum(y), [a, b])]
    x, y, *slopes = ct.function([a, b], outputs, mode=mode)(np.full(5, 1.0), np.full(5, 3.0))
    assert_close(np.array(slopes), np.array([np.ones(5), (x - 1) / 3, (3 - y) / 2, (y - 1) / 2]))


def test_a_gamma_draw_moves_with_its_quantile():
    a = ct.vector("a")
    x = ct.random.Stream(13).gamma(a)
    slope = ct.grad(ct.sum(x), a)
    at = np.repeat([1.0, 1.5, 8.0, 300.0], 200)
    x, slope, bend = ct.function([a], [x, slope, ct.grad(ct.sum(slope), a)])(at)
    step = 1e-3 * np.sqrt(at)
    below, above = (special.gammaincinv(at + h, special.gammainc(at, x)) for h in (-step, step))
    assert_close(slope, (above - below) / (2 * step), rtol=1e-5)
    assert_close(bend, (above - 2 * x + below) / step**2, rtol=1e-3, atol=1e-6)


def test_gradients_of_means_are_unbiased():
    stream = ct.random.Stream(14)
    a = ct.tensor("a", (3, COUNT))
    draws = [stream.gamma(a), stream.beta(a, 2.0), stream.truncated_normal(a, inf)]
    at = np.array([0.05, 0.7, 4.0])
    f = ct.function([a], [ct.grad(ct.sum(x), a) for x in draws])
    hazard = stats.norm.pdf(at) / stats.norm.sf(at)
    wanted = [np.ones(3), 2 / (at + 2) ** 2, hazard * (hazard - at)]
    for slopes, mean in zip(f(np.repeat(at[:, None], COUNT, 1)), wanted, strict=True):
        assert (stats.ttest_1samp(slopes, mean[:, None], axis=1).pvalue > LEVEL).all()


def test_types_follow_the_parameters():
    stream = ct.random.Stream(0)
    x = ct.vector("x", dtype="float32")
    for narrow in [
        stream.normal(loc=x),
        stream.uniform(high=x),
        stream.gamma(x),
        stream.beta(x, 2),
    ]:
        assert narrow.dtype == "float32" and narrow.shape == x.shape
    assert stream.gamma(2).dtype == "float64"


@pytest.mark.parametrize(
    ("make", "error", "message"),
    [
        (lambda s: s.normal((2,), dtype="int32"), ct.DTypeError, "normal: dtype must be a float"),
        (lambda s: s.integers(0, 2.5), ct.DTypeError, "integers: high"),
        (lambda s: s.integers(3, 3), ct.Error, "low must be less than high"),
        (lambda s: s.integers(-1, 3, dtype="uint8"), ct.Error, "does not fit in uint8"),
        (lambda s: s.uniform((-1,)), ct.ShapeError, "negative"),
        (lambda s: s.gamma(np.ones(3), shape=(1,)), ct.ShapeError, "gamma: cannot broadcast"),
        (lambda s: s.categorical(np.ones((3, 2)), shape=(1,)), ct.ShapeError, "categorical"),
        (lambda s: s.categorical(np.ones(3), axis=1), ct.ShapeError, "axis 1"),
    ],
)
def test_refusals(make, error, message):
    with pytest.raises(error, match=message):
        draw(make(ct.random.Stream(0)), "interpret")


@pytest.mark.parametrize("mode", ["compile", "interpret"])
def test_each_call_with_tensors_has_draws_of_its_own(mode):
    stream = ct.random.Stream(3)
    x = ct.tensor("x", (5,))
    noisy = ct.function([x], x + stream.uniform((5,)), mode=mode)
    twice = ct.function([x], ct.stack([noisy(x), noisy(x)]), mode=mode)
    values = ct.function([x], ct.concat([twice(x), twice(x)]), mode=mode)(np.zeros(5))
    assert len(np.unique(values)) == 20
