"""Programs of the kinds that tensor compilers get wrong, with answers worked out by hand."""

import math

import numpy as np
import pytest
from helpers import check, slope

import croton as ct

inf, nan = math.inf, math.nan


def check_table(table):
    """Each row is a function, its arguments and its result. All run in one program."""
    arrays, calls, expected = [], {}, {}
    for name, (fn, arguments, result) in table.items():
        calls[name] = fn, slice(len(arrays), len(arrays) + len(arguments))
        arrays += [
            np.asarray(a, None if isinstance(a, np.ndarray) else "float64") for a in arguments
        ]
        expected[name] = result
    check(
        lambda *xs: {name: fn(*xs[at]) for name, (fn, at) in calls.items()},
        arrays,
        expected,
        rtol=1e-6,
    )


def test_no_rewrite_hides_a_nan_or_a_sign():
    odd = [nan, inf, 0.0, -2.0, 3.0]
    check_table(
        {
            "x / x": (lambda x: x / x, [odd], [nan, nan, nan, 1, 1]),
            "x - x": (lambda x: x - x, [odd], [nan, nan, 0, 0, 0]),
            "x * 0": (lambda x: x * 0, [odd], [nan, nan, 0, 0, 0]),
            "x == x": (lambda x: x == x, [odd], [False, True, True, True, True]),
            "exp(log x)": (lambda x: ct.exp(ct.log(x)), [odd], [nan, inf, 0, nan, 3]),
            "sqrt(x)^2": (lambda x: ct.sqrt(x) ** 2, [odd], [nan, inf, 0, nan, 3]),
            "(x^2)^0.5": (lambda x: (x**2) ** 0.5, [odd], [nan, inf, 0, 2, 3]),
            "x^0": (lambda x: x**0, [odd], [1, 1, 1, 1, 1]),
            "x^-1.5": (lambda x: x**-1.5, [[-inf, -0.0, 4.0, -1.0]], [0, inf, 0.125, nan]),
            "-0 + 0": (lambda x: 1 / (x + 0.0), [[-0.0, 2.0]], [inf, 0.5]),
            "0 - 0": (lambda x: 1 / (0.0 - x), [[0.0, 2.0]], [inf, -0.5]),
            "not less": (lambda x: ~(x < 1), [odd], [True, True, False, False, True]),
            "floor(x / 49)": (lambda x: ct.floor(x / 49), [[49.0, 98.0]], [1, 2]),
        }
    )


def test_textbook_forms_are_stable():
    def textbook_softmax(x):
        return ct.exp(x) / ct.sum(ct.exp(x), axis=1, keepdims=True)

    def logistic(x):
        return 1 / (1 + ct.exp(-x))

    far = [-800.0, 0.0, 800.0]
    rows = [[1000.0, 0.0], [-1000.0, -1000.0]]
    half = math.log(0.5)
    check_table(
        {
            "log(1 + x)": (lambda x: ct.log(x + 1), [[1e-20, 1.0]], [1e-20, -half]),
            "exp(x) - 1": (lambda x: ct.exp(x) - 1, [[1e-20, -inf]], [1e-20, -1]),
            "1 - cos": (lambda x: 1 - ct.cos(x), [[1e-10, math.pi]], [5e-21, 2]),
            "softplus": (lambda x: ct.log(ct.exp(x) + 1), [far], [0, -half, 800]),
            "softplus'": (slope(lambda x: ct.log(1 + ct.exp(x))), [far], [0, 0.5, 1]),
            "logistic'": (slope(logistic), [[-800.0, 40.0]], [0, math.exp(-40)]),
            "ratio": (lambda x: ct.exp(x) / (ct.exp(x) + 1), [far], [0, 0.5, 1]),
            "log logistic": (lambda x: ct.log(logistic(x)), [far], [-800, half, 0]),
            "log(1 - logistic)": (lambda x: ct.log(1 - logistic(x)), [far], [0, half, -800]),
            "log(1 - logistic)'": (
                slope(lambda x: ct.log(1 - logistic(x))),
                [far],
                [0, -0.5, -1],
            ),
            "log(1 - exp)": (
                lambda x: ct.log(1 - ct.exp(x)),
                [[-1e-30, -60.0]],
                [math.log(1e-30), -math.exp(-60)],
            ),
            "log(exp + exp)": (lambda x: ct.log(ct.exp(x) + ct.exp(-x)), [far], [800, -half, 800]),
            "softmax": (textbook_softmax, [rows], [[1, 0], [0.5, 0.5]]),
            "log softmax.T": (
                lambda x: ct.log(textbook_softmax(x).T),
                [rows],
                [[0, half], [-1000, half]],
            ),
            "log softmax[i]": (
                lambda x, i: ct.log(ct.softmax(x)[ct.arange(2), i]),
                [rows, np.array([1, 0])],
                [-1000, half],
            ),
            "log mean exp": (
                lambda x: ct.log(ct.mean(ct.exp(x), axis=1)),
                [rows],
                [1000 + half, -1000],
            ),
            "log sum exp'": (
                slope(lambda x: ct.log(ct.sum(ct.exp(x), axis=1))),
                [rows],
                [[1, 0], [0.5, 0.5]],
            ),
            "logsumexp(inf)": (
                lambda x: ct.logsumexp(x, axis=1),
                [[[inf, 1.0], [-inf, -inf]]],
                [inf, -inf],
            ),
            "masked softmax": (lambda x: ct.log_softmax(x), [[0.0, -inf, 0.0]], [half, -inf, half]),
            "tanh'": (slope(ct.tanh), [[30.0, -400.0]], [4 * math.exp(-60), 0]),
            "log cdf": (
                lambda x: ct.log(0.5 * (1 + ct.erf(x / math.sqrt(2)))),
                [[-40.0, 0.0]],
                [-804.6084420137538, half],
            ),
            "in a loop": (
                lambda x: ct.scan(lambda c, v: (c, ct.log(1 + ct.exp(v))), 0.0, x)[1],
                [far],
                [0, -half, 800],
            ),
        }
    )


def test_sums_and_products_of_exponentials_are_stable():
    exp, log, ln2, tiny = ct.exp, ct.log, math.log(2), math.exp(-45)
    far = [900.0, -900.0]
    weights = [0.25, 0.25, 0.0]
    big = np.diag([1e200, -1e200, 1e200])
    check_table(
        {
            "three terms": (
                lambda x: log(exp(x) + exp(x) + 2 * exp(x)),
                [far],
                [900 + 2 * ln2, -900 + 2 * ln2],
            ),
            "1 + two": (
                lambda x: log(1 + exp(x) + exp(x)),
                [[900.0, -45.0]],
                [900 + ln2, 2 * tiny],
            ),
            "1 + sum'": (slope(lambda x: log(1 + ct.sum(exp(x)))), [[900.0] * 2], [0.5, 0.5]),
            "difference": (
                lambda x, y: log(exp(x) - exp(y)),
                [[900 + ln2, -inf, 0.0, 0.0], [900.0, -inf, 0.0, 1.0]],
                [900, -inf, -inf, nan],
            ),
            "interval": (
                lambda x: log(ct.sigmoid(x + ln2) - ct.sigmoid(x)),
                [[45.0, -900.0]],
                [-45 - ln2, -900],
            ),
            "mixture": (
                lambda x, w: log(ct.sum(w * exp(x))),
                [[-900.0, -900.0, 5.0], weights],
                -900 - ln2,
            ),
            "mixture'": (
                slope(lambda w, x: log(ct.sum(w * exp(x)))),
                [weights, [900.0, 900.0, 900 + ln2]],
                [2, 2, 4],
            ),
            "masked sum": (
                lambda x: log(ct.sum(ct.where(x < 0, exp(x), 0))),
                [far],
                -900.0,
            ),
            "negative weight": (lambda x, w: log(w * exp(x)), [[0, -inf], [-1, -1]], [nan, -inf]),
            "one class": (lambda x: log(exp(x[1]) / ct.sum(exp(x))), [far], -1800.0),
            "density": (lambda x: exp(x) / (1 + exp(x)) ** 2, [[900.0, 45.0]], [0, tiny]),
            "tanh": (
                lambda x: (exp(x) - exp(-x)) / (exp(x) + exp(-x)),
                [[900.0, 1e-20]],
                [1, 1e-20],
            ),
            "joined": (lambda x: log(ct.concat([exp(x), ct.softmax(x)])), [far], [*far, 0, -1800]),
            "converted": (
                lambda x: log(ct.astype(ct.sigmoid(x), "float64")),
                [np.float32([-200, -300])],
                [-200, -300],
            ),
            "log prod": (
                lambda x: log(ct.prod(x, axis=1)),
                [[[-1e-200, -1e-200], [-1.0, 2.0], [0.0, -1.0]]],
                [-400 * math.log(10), nan, -inf],
            ),
            "log det": (lambda x: log(ct.linalg.det(x)), [-big], 600 * math.log(10)),
            "log |det|": (lambda x: log(abs(ct.linalg.det(x))), [big], 600 * math.log(10)),
            "log gamma": (lambda x: log(ct.gamma(x)), [[200.0, -0.5]], [math.lgamma(200), nan]),
            "log softplus": (lambda x: log(ct.softplus(x)), [far], [math.log(900), -900]),
            "sure class": (ct.log_softmax, [[0.0, -45.0]], [-tiny, -45]),
            "sure class'": (slope(lambda x: ct.log_softmax(x)[0]), [[0, -45]], [tiny, -tiny]),
            "sure softmax'": (slope(lambda x: ct.softmax(x)[0]), [[0, -45]], [tiny, -tiny]),
            "1 - softmax": (lambda x: log(1 - ct.softmax(x)), [[0.0, -45.0]], [-45, -tiny]),
        }
    )


def test_activations_reach_their_limits():
    ends = [-inf, -1e200, 1e200, inf]
    table = {
        "softplus": (lambda x: ct.softplus(x, beta=1e200), [ends], [0, 0, 1e200, inf]),
        "leaky_relu": (lambda x: ct.leaky_relu(x, negative_slope=0), [ends], [0, 0, 1e200, inf]),
    }
    gates = {"silu": ct.silu, "gelu": ct.gelu, "tanh gelu": lambda x: ct.gelu(x, approximate=True)}
    for name, gate in gates.items():
        table[name] = gate, [[*ends, nan]], [0, 0, 1e200, inf, nan]
        table[name + "'"] = slope(gate), [ends], [0, 0, 1, 1]
    check_table(table)


def test_a_zero_outweighs_an_infinite_slope_where_the_derivative_exists():
    def length(x):
        return ct.sqrt(ct.sum(x * x))

    def masked_root(x):
        return ct.where(x > 0, ct.custom_gradient(ct.sqrt, lambda _, y, g: g / (2 * y))(x), 0)

    origin, gaps = [0.0, 0.0], [nan, 1.0, 3.0]
    rows = np.ones((40, 24))
    rows[0] = nan
    check_table(
        {
            "length": (slope(length), [origin], origin),
            "length^3": (slope(lambda x: (x @ x) ** 0.5 * length(x) ** 2), [origin], origin),
            "kernel": (slope(lambda x: ct.exp(-((length(x) / 2) ** 2))), [origin], origin),
            "for the radicand": (lambda x: ct.grad(ct.sqrt(s := x @ x), s), [origin], inf),
            "norm^2''": (slope(lambda x: ct.norm(x) ** 2, 2), [origin], [2, 2]),
            "abs^2''": (slope(lambda x: abs(x) ** 2, 2), [origin], [2, 2]),
            "x sqrt x": (slope(lambda x: x * ct.sqrt(x)), [[0.0, 4.0]], [0, 3]),
            "weight 0": (slope(lambda x, w: w * ct.sqrt(x)), [origin, [0, 1]], [0, inf]),
            "exp log": (slope(lambda x: ct.exp(ct.log(x))), [origin], [1, 1]),
            "gumbel": (slope(lambda x: ct.exp(-ct.exp(x))), [[800, 0]], [0, -1 / math.e]),
            "bump": (slope(lambda x: ct.exp(-1 / x**2)), [[0, 1]], [0, 2 / math.e]),
            "0^0": (slope(lambda p, x: x**p), [[0.0, 2.0], origin], origin),
            "sliced off": (slope(lambda x: (x * ct.log(x))[1:]), [[0.0, 1.0]], [0, 1]),
            "lagged data": (slope(lambda w, d: (w * d)[1:]), [2.0, gaps], 4.0),
            "some rows": (slope(lambda w, d: (d @ w)[[1, 2]]), [np.ones(24), rows], [2] * 24),
            "by mask": (slope(lambda w, d: (w * w * d)[~ct.isnan(d)]), [2.0, gaps], 16.0),
            "impossible state": (
                slope(lambda x: ct.logsumexp(ct.logsumexp(x, axis=1))),
                [[[-inf, -inf], origin]],
                [origin, [0.5, 0.5]],
            ),
            "custom rule": (slope(masked_root), [[0.0, -1.0, 4.0]], [0, 0, 0.25]),
        }
    )


def test_a_softmax_over_the_wrong_axis_is_left_alone():
    x = np.array([[0.0, 1.0], [2.0, 5.0]])
    check(lambda t: ct.exp(t) / ct.sum(ct.exp(t), axis=1), [x], np.exp(x) / np.exp(x).sum(axis=1))


def test_gradients_exist_at_awkward_points():
    def missing_rows(w, data):
        return ct.where(ct.isnan(data[:, 0]), 0, data @ w)

    def masked_product(w, data):
        return ct.where(ct.isnan(data[:, :1]), 0, data @ w)

    data = np.ones((40, 24))
    data[3] = nan
    check_table(
        {
            "where log": (
                slope(lambda x: ct.where(x > 0, ct.log(x), 0)),
                [[0.0, -1.0, 2.0]],
                [0, 0, 0.5],
            ),
            "where x log x''": (
                slope(lambda x: ct.where(x > 0, x * ct.log(x), 0), 2),
                [[0.0, -1.0, 2.0]],
                [0, 0, 0.5],
            ),
            "where exp": (
                slope(lambda x: ct.where(x < 9, ct.exp(x) * x, x)),
                [[0.0, 1e4]],
                [1, 1],
            ),
            "where sinc": (
                slope(lambda x: ct.where(x == 0, 1, ct.sin(x) / x)),
                [[0.0, math.pi]],
                [0, -1 / math.pi],
            ),
            "missing rows": (slope(missing_rows), [np.ones(24), data], [39.0] * 24),
            "missing rows, matrix": (
                slope(masked_product),
                [np.ones((24, 20)), data],
                np.full((24, 20), 39.0),
            ),
            "unused element": (slope(lambda x: ct.sqrt(x)[1:]), [[0.0, 4.0]], [0, 0.25]),
            "not chosen": (
                slope(lambda x: ct.maximum(ct.sqrt(x), 1)),
                [[0.0, 4.0]],
                [0, 0.25],
            ),
            "untaken branch": (
                slope(lambda x: (lambda r: ct.cond(x[0] > 0, lambda: r, lambda: x))(ct.sqrt(x))),
                [[0.0, 4.0]],
                [1, 1],
            ),
            "jacobian": (lambda x: ct.jacobian(ct.sqrt(x), x), [[0.0, 4.0]], [[inf, 0], [0, 0.25]]),
            "tied maxima": (slope(ct.max), [[2.0, 1.0, 2.0]], [0.5, 0, 0.5]),
            "kinks": (slope(lambda x: ct.relu(x) + ct.abs(x)), [[-1.0, 0.0, 1.0]], [-1, 0, 2]),
            "0^p": (slope(lambda p, x: x**p), [[2.0, 1.0], [0.0, math.e]], [0, math.e]),
            "x^p''": (
                slope(lambda x, p: x**p, 2),
                [[0.0] * 4, [0.0, 1.0, 2.0, 3.0]],
                [0, 0, 2, 0],
            ),
            "negative base": (slope(lambda x: x**3), [[-2.0, 0.0]], [12, 0]),
            "huge divisor": (
                slope(lambda y, x: x / y),
                [[1e200, 1e-160], [1e200, 1e-160]],
                [-1e-200, -1e160],
            ),
            "prod'''": (slope(ct.prod, 3), [[0.0, 0.0, 0.0]], [2, 2, 2]),
            "norm": (slope(ct.linalg.vector_norm), [[0.0, 0.0]], [0, 0]),
            "linear''": (slope(lambda x: 3 * x, 2), [[1.0, 2.0]], [0, 0]),
            "last set wins": (
                slope(lambda v, i: ct.zeros(2).at[i].set(v) * 3),
                [[1.0, 2.0, 3.0], np.array([0, 1, 0])],
                [0, 3, 3],
            ),
            "set over nan": (
                slope(lambda x: ct.sqrt(x).at[0].set(1.0)),
                [[-1.0, 4.0]],
                [0, 0.25],
            ),
        }
    )


def test_no_buffer_is_overwritten_while_it_is_read():
    x = np.arange(1.0, 1 + 37 * 37).reshape(37, 37)
    shifted = 2 * x
    shifted[:, 1:] += 2 * x[:, :-1]

    def aliased(t):
        y = 2 * t
        return [y + y.T, y[::-1] - y, y.at[:, 1:].add(y[:, :-1]), y - y[None, 0], t, t]

    check(aliased, [x], [2 * (x + x.T), 2 * (x[::-1] - x), shifted, 2 * (x - x[0]), x, x])


@pytest.mark.parametrize("size", [3, 40])
@pytest.mark.parametrize("mode", ["compile", "interpret"])
def test_updates_take_effect_together(size, mode):
    first = np.arange(size * size, dtype="float64").reshape(size, size)
    a, b, c = ct.shared(first), ct.shared(-first), ct.shared(first)
    old = ct.function([], [a, c], updates={a: b, b: a, c: c.T + c[::-1]}, mode=mode)()
    for found, wanted in zip(
        [*old, a.get_value(), b.get_value(), c.get_value()],
        [first, first, -first, first, first.T + first[::-1]],
        strict=True,
    ):
        np.testing.assert_array_equal(found, wanted)


def test_float32_sums_stay_accurate_along_every_axis():
    tenth = np.float32(0.1)
    shapes = {
        (3_000_000,): 0,
        (1_000_000, 2): 0,
        (300_000, 16): 0,
        (2, 1_000_000): 1,
        (2, 500_000, 3): 1,
    }
    for shape, axis in shapes.items():
        wanted = np.full(np.delete(shape, axis), tenth, "float32")
        check(
            lambda x, axis=axis: ct.mean(x, axis=axis),
            [np.full(shape, tenth)],
            wanted,
            rtol=1e-5,
            modes=["compile"],
        )
    steps = np.tile(np.float32([10_000, 10_001]), 50_000)
    check(ct.var, [steps], np.float32(0.25), rtol=1e-4, modes=["compile"])
    ones = np.ones(2_000_000, "float32")
    check(
        lambda a, b: a @ b, [ones, ones * tenth], np.float32(200_000), rtol=1e-5, modes=["compile"]
    )


def test_a_value_equals_its_own_maximum():
    rng = np.random.default_rng(0)
    a, b = rng.standard_normal((2, 50, 33)).astype("float32")

    def winners(p, q):
        score = p * q + 0.3 * p
        return ct.sum(score == ct.max(score, axis=1, keepdims=True), axis=1)

    check(winners, [a, b], np.ones(50, "int64"))


@pytest.mark.parametrize("mode", ["compile", "interpret"])
def test_requirements_outlive_the_operation_that_made_them(mode):
    x, y = ct.vector("x"), ct.vector("y")
    for result in (
        ct.grad(ct.sum(x + y), x),
        ct.vmap(lambda v: ct.grad(ct.sum(v + y), v))(x[None])[0],
    ):
        with pytest.raises(ct.ShapeError, match=r"test_compiler_traps.py:\d+: add: .*(2.*3|3.*2)"):
            ct.function([x, y], result, mode=mode)(np.ones(2), np.ones(3))


def test_a_gather_from_a_range_adds_what_it_looks_up():
    def picked(rows, columns):
        table = ct.broadcast_to(3 * ct.arange(40)[::2], (rows.shape[0], 20))
        return table[rows[:, None], columns], ct.arange(columns.shape[0])[rows]

    rows, columns = np.array([2, 0, 1]), np.arange(20)[::-1].copy()
    check(picked, [rows, columns], (np.tile(6 * columns, (3, 1)), rows))
