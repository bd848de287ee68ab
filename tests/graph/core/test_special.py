"""The elementary and special functions, against mpmath, SciPy and NumPy.

Run with `-s` to see the largest error of each.
"""

import itertools

import mpmath as mp
import numpy as np
import pytest
from helpers import assert_close, check, check_grad, check_vmap, evaluate
from scipy import special

import croton as ct

FLOATS = ["float32", "float64"]
inf, nan = np.inf, np.nan


def sigmoid(x):
    return 1 / (1 + mp.exp(-x))


def erfcinv(y):
    start = special.erfcinv(float(y))
    return mp.findroot(lambda x: mp.log(mp.erfc(x) / y), (start, start + 1e-9))


def erfcx(x):
    return mp.hyperu(0.5, 0.5, x * x) / mp.sqrt(mp.pi) if x > 1e3 else mp.exp(x * x) * mp.erfc(x)


def log_ndtr(x):
    if x > 0:
        return mp.log1p(-mp.ncdf(-min(x, 100)))
    return mp.log(erfcx(-x / mp.sqrt(2)) / 2) - x * x / 2


def log1mexp(x):
    return mp.log(-mp.expm1(x)) if x > -1 else mp.log1p(-mp.exp(x))


def tanh_gelu(x):
    return x * sigmoid(2 * mp.sqrt(2 / mp.pi) * (x + mp.mpf("0.044715") * x**3))


def betaln(a, b):
    return (mp.loggamma(a) + mp.loggamma(b) - mp.loggamma(a + b)).real


def polygamma(n):
    return lambda x: ct.polygamma(n, x), lambda x: mp.polygamma(n, x)


# name: (function, its exact value, domain, units in the last place allowed, points for derivatives)
WIDE = (-inf, inf)
POSITIVE = (0, inf)
UNARY = {
    "tan": (ct.tan, mp.tan, (-100, 100), 4, [-1.57, 1e-9, 0.3, 4]),
    "asin": (ct.asin, mp.asin, (-1, 1), 4, [-0.99999, 1e-9, 0.3]),
    "acos": (ct.acos, mp.acos, (-1, 1), 4, [-0.99999, 1e-9, 0.3]),
    "atan": (ct.atan, mp.atan, WIDE, 3, [-1e6, 1e-9, 0.3, 4]),
    "sinh": (ct.sinh, mp.sinh, (-711, 711), 4, [-50, 1e-9, 0.3]),
    "cosh": (ct.cosh, mp.cosh, (-711, 711), 4, [-50, 1e-9, 0.3]),
    "asinh": (ct.asinh, mp.asinh, WIDE, 3, [-1e6, 1e-9, 0.3, 4]),
    "acosh": (ct.acosh, mp.acosh, (1, inf), 3, [1.00001, 3, 1e6]),
    "atanh": (ct.atanh, mp.atanh, (-1, 1), 3, [-0.99999, 1e-9, 0.3]),
    "log2": (ct.log2, lambda x: mp.log(x, 2), POSITIVE, 1, [1e-6, 3, 1e6]),
    "log10": (ct.log10, mp.log10, POSITIVE, 2, [1e-6, 3, 1e6]),
    "exp2": (ct.exp2, lambda x: 2**x, (-1100, 1100), 1, [-50, 0.3]),
    "cbrt": (ct.cbrt, lambda x: mp.sign(x) * mp.cbrt(abs(x)), WIDE, 4, [-50, 1e-6]),
    "sigmoid": (ct.sigmoid, sigmoid, (-750, 750), 3, [-80, -45, 1e-9, 0.3, 45]),
    "logit": (ct.logit, lambda p: mp.log(p / (1 - p)), (0, 1), 3, [1e-9, 0.3, 0.99999]),
    "softplus": (ct.softplus, lambda x: mp.log1p(mp.exp(x)), (-750, 750), 3, [-45, 0.3, 45, 80]),
    "log_sigmoid": (ct.log_sigmoid, lambda x: -mp.log1p(mp.exp(-x)), (-750, 750), 3, [-45, 45]),
    "log1mexp": (ct.log1mexp, log1mexp, (-750, 0), 3, [-80, -0.7, -1e-9]),
    "erf": (ct.erf, mp.erf, (-30, 30), 3, [-8, 1e-9, 0.3]),
    "erfc": (ct.erfc, mp.erfc, (-30, 30), 8, [-8, 0.3, 8]),
    "erfcx": (ct.erfcx, erfcx, (-27, inf), 8, [-8, 0.3, 1.4, 1.6, 2.9, 3.1, 30, 1e6]),
    "erfinv": (ct.erfinv, mp.erfinv, (-1, 1), 8, [-0.99999, 1e-9, 0.3]),
    "erfcinv": (ct.erfcinv, erfcinv, (0, 2), 8, [1e-9, 0.3, 1.99]),
    "ndtr": (ct.ndtr, mp.ncdf, (-40, 40), 8, [-12, 0.3, 12]),
    "ndtri": (ct.ndtri, lambda p: -mp.sqrt(2) * erfcinv(2 * p), (0, 1), 8, [1e-9, 0.3, 0.999]),
    "log_ndtr": (ct.log_ndtr, log_ndtr, WIDE, 8, [-1e6, -30, -4.3, -4.2, -2.2, -2.1, 0.3, 12]),
    "gelu": (ct.gelu, lambda x: x * mp.ncdf(x), (-12, 40), 8, [-12, 0.3, 12]),
    "gamma": (ct.gamma, mp.gamma, (0, 172), 8, [-2.3, 1e-6, 3, 20]),
    "gammaln": (ct.gammaln, lambda x: mp.loggamma(x).real, POSITIVE, 8, [-7.3, 1e-6, 1, 3, 1e6]),
    "digamma": (ct.digamma, mp.digamma, POSITIVE, 8, [-7.3, -0.01, 1e-6, 1.46, 9, 1e6]),
    "polygamma 1": (*polygamma(1), (-20, inf), 8, [-2.3, 0.3, 50]),
    "polygamma 4": (*polygamma(4), POSITIVE, 12, [-2.3, 0.3, 50]),
    "polygamma 12": (*polygamma(12), (0, 1e20), 24, [0.3, 50]),
}


def sample(domain, dtype, count=300):
    """Points of every magnitude, more of moderate size, and some that crowd the domain's ends."""
    rng = np.random.default_rng(0)
    limits = np.finfo(dtype)
    low, high = domain
    sizes = 2.0 ** rng.uniform(limits.minexp, limits.maxexp - 1, count // 3)
    gaps = 2.0 ** rng.uniform(-limits.nmant, 0, count // 6)
    spans = [rng.uniform(max(low, -span), min(high, span), count // 3) for span in (3, 12, 900)]
    points = np.concatenate([sizes, -sizes, low + gaps, high - gaps, *spans]).astype(dtype)
    return points[(low < points) & (points < high)]


def units_off(got, exact):
    """The largest error, in units in the last place, where the exact value is a normal number."""
    limits = np.finfo(got.dtype)
    pairs = zip(got.tolist(), exact, strict=True)
    errors = [
        float(abs(value - want) / mp.ldexp(1, mp.frexp(want)[1] - 1 - int(limits.nmant)))
        for value, want in pairs
        if float(limits.smallest_normal) <= abs(want) <= float(limits.max)
    ]
    assert len(errors) > len(got) / 8
    return np.max(errors)


def evaluate_each(functions, points, mode):
    """Every function at its own points, with one compilation."""
    return evaluate(
        lambda *xs: {name: fn(x) for (name, fn), x in zip(functions.items(), xs, strict=True)},
        *(points[name] for name in functions),
        mode=mode,
    )


@pytest.mark.parametrize("dtype", FLOATS)
@mp.workdps(40)
def test_accuracy(dtype):
    functions = {name: row[0] for name, row in UNARY.items()}
    points = {name: sample(row[2], dtype) for name, row in UNARY.items()}
    results = [evaluate_each(functions, points, mode) for mode in ("interpret", "compile")]
    too_large = {}
    for name, (_, exact, _, allowed, _) in UNARY.items():
        wanted = [exact(mp.mpf(x)) for x in points[name].tolist()]
        error = np.max([units_off(result[name], wanted) for result in results])
        print(f"{name:14} {dtype} {error:.1f}")
        if not error <= allowed:
            too_large[name] = error
    assert not too_large


def derivatives(fn, x, order):
    results = [fn(x)]
    for _ in range(order):
        results.append(ct.grad(ct.sum(results[-1]), x))
    return ct.stack(results[1:], axis=1)


@pytest.mark.parametrize(("dtype", "rtol"), [("float32", 2e-4), ("float64", 1e-10)])
@mp.workdps(40)
def test_three_derivatives_in_the_tails(dtype, rtol):
    functions = {name: lambda x, fn=row[0]: derivatives(fn, x, 3) for name, row in UNARY.items()}
    points = {name: np.array(row[4], dtype) for name, row in UNARY.items()}
    modes = ("interpret", "compile") if dtype == "float64" else ("interpret",)
    results = [evaluate_each(functions, points, mode) for mode in modes]
    for name, row in UNARY.items():
        wanted = [list(mp.diffs(row[1], mp.mpf(x), 3))[1:] for x in points[name].tolist()]
        for result in results:
            assert_close(result[name], np.array(wanted, float).astype(dtype), name, rtol)


def awkward(dtype):
    limits = np.finfo(dtype)
    values = np.array([0, limits.smallest_normal, 0.5, 1, 2, 3, 2.5, 1e5, limits.max, inf], dtype)
    return np.concatenate([values, -values, [nan]], dtype=dtype)


REFERENCES = {
    **{name: getattr(np, name) for name in list(UNARY)[:13]},
    **{name: getattr(special, name) for name in list(UNARY)[13:] if hasattr(special, name)},
    "sigmoid": special.expit,
    "log_sigmoid": special.log_expit,
    "log1mexp": lambda x: np.where(x > -1, np.log(-np.expm1(x)), np.log1p(-np.exp(x))),
    "polygamma 1": lambda x: special.polygamma(1, np.where(x == -1e5, -1, x)),
    "polygamma 4": lambda x: special.polygamma(4, np.where(x == -1e5, -1, x)),
}


@pytest.mark.parametrize("dtype", FLOATS)
def test_poles_infinities_and_nan(dtype, mode):
    x = awkward(dtype)
    results = evaluate(lambda x: {name: UNARY[name][0](x) for name in REFERENCES}, x, mode=mode)
    for name, reference in REFERENCES.items():
        with np.errstate(all="ignore"):
            wanted = reference(x.astype("float64")).astype(dtype)
        assert_close(results[name], wanted, name, atol=np.finfo(dtype).smallest_normal)
    for name in ["tan", "asin", "atan", "sinh", "asinh", "atanh", "cbrt", "erf", "erfinv"]:
        assert list(np.signbit(results[name][x == 0])) == [False, True], name


BINARY = {
    "atan2": np.arctan2,
    "hypot": np.hypot,
    "fmod": np.fmod,
    "logaddexp": np.logaddexp,
    "xlogy": special.xlogy,
    "xlog1py": special.xlog1py,
}


def pairs(values):
    return np.array(list(itertools.product(values, repeat=2)), values.dtype).T.copy()


@pytest.mark.parametrize("dtype", FLOATS)
def test_two_operands(dtype, rng):
    a, b = pairs(np.concatenate([awkward(dtype), rng.normal(0, 9, 20)], dtype=dtype))
    with np.errstate(all="ignore"):
        wanted = {name: reference(a, b) for name, reference in BINARY.items()}

    def each(a, b):
        return {name: getattr(ct, name)(a, b) for name in BINARY}

    check(each, [a, b], wanted, static=[False], atol=np.finfo(dtype).smallest_normal)


def test_nextafter_is_exact(rng, mode):
    arrays = []
    for dtype, bits in [("float16", "uint16"), ("float32", "uint32"), ("float64", "uint64")]:
        limits = np.finfo(dtype)
        powers = np.ldexp(1.0, np.arange(limits.minexp - limits.nmant, limits.maxexp)).astype(dtype)
        anything = rng.integers(0, np.iinfo(bits).max, 2000, bits).view(dtype)
        arrays.append(np.concatenate([powers, -powers, anything, [0, inf, -inf]], dtype=dtype))
    targets = [inf, -inf, 0.0, 1.0, nan]
    with np.errstate(all="ignore"):
        wanted = [np.nextafter(x, target) for x in arrays for target in targets]

    def each(*xs):
        return [ct.nextafter(x, target) for x in xs for target in targets]

    check(each, arrays, wanted, rtol=0, modes=[mode], static=[False])


def test_integer_fmod_has_the_sign_of_the_dividend():
    signed = pairs(np.array([-128, -7, -1, 0, 1, 3, 127], "int8"))
    unsigned = pairs(np.array([0, 3, 7, 2**63, 2**64 - 1], "uint64"))
    with np.errstate(all="ignore"):
        wanted = [np.fmod(*signed), np.fmod(*unsigned)]
    check(lambda a, b, c, d: [ct.fmod(a, b), ct.fmod(c, d)], [*signed, *unsigned], wanted)


@mp.workdps(40)
def test_negative_arguments_of_the_gamma_family(rng, mode):
    x = np.concatenate([rng.uniform(-30, 0, 40), [-1e-30, -3 + 1e-12, -1000.3]])
    orders = [1, 2, 3, 7]
    results = evaluate(
        lambda x: [ct.gammaln(x), ct.digamma(x), *(ct.polygamma(n, x) for n in orders)],
        x,
        mode=mode,
    )
    exact = [UNARY["gammaln"][1], mp.digamma, *(polygamma(n)[1] for n in orders)]
    for got, fn in zip(results, exact, strict=True):
        # The reflection formulas subtract, so near a zero only the absolute error is small.
        assert_close(got, [float(fn(mp.mpf(v))) for v in x], rtol=1e-14, atol=1e-13)


def test_polygamma_with_a_tensor_of_orders():
    n, x = pairs(np.array([-1, 0, 0.25, 1, 2, 5, 30, 80]))
    with np.errstate(all="ignore"):
        wanted = np.where((n < 0) | (n % 1 != 0), nan, special.polygamma(n, x))
    check(ct.polygamma, [n, x], wanted, static=[False])


@pytest.mark.parametrize("dtype", FLOATS)
@mp.workdps(80)
def test_betaln_does_not_cancel(dtype, mode):
    a, b = pairs(np.array([1e-20, 0.3, 2.5, 7.9, 8.1, 300, 1e9, 1e25], dtype))

    def with_slope(a, b):
        return [ct.betaln(a, b), ct.grad(ct.sum(ct.betaln(a, b)), a)]

    value, slope = evaluate(with_slope, a, b, mode=mode)
    exact = [(mp.mpf(p), mp.mpf(q)) for p, q in zip(a.tolist(), b.tolist(), strict=True)]
    eps = np.finfo(dtype).eps
    assert_close(value, [float(betaln(p, q)) for p, q in exact], rtol=16 * eps, atol=16 * eps)
    slopes = np.array([float(mp.digamma(p) - mp.digamma(p + q)) for p, q in exact])
    assert_close(slope[b > 0.1], slopes[b > 0.1].tolist(), rtol=500 * eps)


def test_betaln_at_poles_and_negative_arguments():
    a = np.array([inf, 0, 0, -0.5, -2.5, -0.3, nan])
    b = np.array([1, 1, 0.5, 0.5, 20, -1.4, 1])
    check(ct.betaln, [a, b], special.betaln(a, b), modes=["interpret"])


def test_derivatives_of_two_operands(rng):
    def each(a, b):
        names = [*BINARY, "betaln"]
        return {name: getattr(ct, name)(a, b) for name in names} | {"waves": ct.sin(a) * ct.cos(b)}

    a = np.array([0.3, 2.0, 9.5, 30.0, 1.1])
    b = np.array([1.7, 0.7, 20.0, 0.9, 0.5])
    check_grad(each, [a, b], order=2)
    check_vmap(each, [rng.uniform(1, 9, (3, 5)), b], in_axes=(0, None))


def test_derivatives_at_awkward_points(mode):
    def slopes(fn, a, b):
        a, b = ct.constant(np.array(a, float)), ct.constant(np.array(b, float))
        first = ct.grad(ct.sum(fn(a, b)), [a, b])
        return [*first, *ct.grad(ct.sum(first[0]), [a, b])]

    def values(*arguments):
        return np.array(ct.function([], slopes(*arguments), mode=mode)()).T

    ties = values(ct.logaddexp, [3, -inf, -inf], [3, -inf, 1])
    assert_close(ties, [[0.5, 0.5, 0.25, -0.25], [0.5, 0.5, 0, 0], [0, 1, 0, 0]])
    assert_close(values(ct.xlogy, [0], [2]), [[np.log(2), 0, 0, 0.5]])
    assert values(ct.xlogy, [0], [0])[0, 1] == 0
    lengths = values(ct.hypot, [3e200, 1], [4e200, 1e-9])
    assert_close(lengths, [[0.6, 0.8, 1.28e-201, -0.96e-201], [1, 1e-9, 1e-18, -1e-9]])
    assert_close(values(ct.hypot, [0], [0])[0, :2], [0, 0])
    assert_close(values(ct.atan2, [3e200], [4e200])[0, :2], [1.6e-201, -1.2e-201])


def test_options_and_other_types():
    x = np.array([-9.0, -0.4, 0.0, 2.0, 800.0])
    tanh_form = [float(tanh_gelu(mp.mpf(v))) for v in x]
    check(
        lambda x: [ct.softplus(x, beta=1024), ct.gelu(x, approximate=True), ct.expit(x)],
        [x],
        [np.logaddexp(0, 1024 * x) / 1024, tanh_form, special.expit(x)],
        static=[True],
    )
    whole, half = np.array([1, 2, 200], "uint32"), np.array([-3, 0.1, 2], "float16")
    check(
        lambda n, h: [ct.log_sigmoid(n), ct.gammaln(n), ct.erfc(h)],
        [whole, half],
        [special.log_expit(1.0 * whole), special.gammaln(whole), special.erfc(half).astype("f2")],
        static=[True],
    )
    with pytest.raises(ct.Error, match="softplus: beta must be finite and not 0"):
        ct.softplus(ct.vector("x"), beta=0)


def test_under_vmap(rng):
    def each(x):
        return {
            name: row[0](x + (name == "acosh") - (name == "log1mexp"))
            for name, row in UNARY.items()
        }

    check_vmap(each, [rng.uniform(0.1, 0.9, (2, 3))], modes=["interpret"])
