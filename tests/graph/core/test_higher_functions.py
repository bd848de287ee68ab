"""The incomplete gamma and beta, Bessel and hypergeometric functions, against mpmath and SciPy."""

import itertools

import mpmath as mp
import numpy as np
import pytest
from emitted import check_saved_and_emitted
from helpers import MODES, assert_close, check, check_vmap, evaluate, inputs_like
from higher_functions import EXACT, REGIONS, Draws, compiled, errors_in
from scipy import special

import croton as ct

inf, nan = np.inf, np.nan
ARITY = {name: len(region.draw(Draws(1))) for region in REGIONS for name in region.names.split()}


@pytest.mark.parametrize("name", EXACT)
def test_accuracy(name):
    for region in REGIONS:
        if name in region.names.split():
            errors = errors_in(region, name, 10)
            assert errors
            assert not {point: e for point, e in errors.items() if not e <= region.allowed}


@pytest.mark.parametrize("name", [name for name in EXACT if hasattr(special, name)])
def test_poles_and_the_ends_of_domains(name):
    values = [-inf, -2.25, -2, -1, 0, 0.375, 1, 2, 3, inf, nan]
    points = np.array(list(itertools.product(values, repeat=ARITY[name]))).T
    *parameters, x = points
    if name == "hyp2f1":
        # SciPy's own answers depend on its branch where c is a pole, and beyond x = 1.
        is_pole = (points[2] <= 0) & (points[2] == np.floor(points[2]))
        points = points[:, np.isfinite(points).all(axis=0) & ~is_pole & (x <= 1)]
    elif name.endswith("inv") or name[:2] in ("iv", "kv", "jv", "yv"):
        points = points[:, np.isfinite(parameters).all(axis=0)]
    with np.errstate(all="ignore"):
        wanted = getattr(special, name)(*points)
    for f in compiled(getattr(ct, name), len(points)):
        assert_close(f(*points.copy()), wanted, rtol=1e-11, atol=1e-14)


def test_logarithms_at_the_ends_of_domains():
    x = np.array([-1, 0, 1, inf, nan])
    with np.errstate(all="ignore"):
        for name in [name for name in EXACT if name.startswith("log_")]:
            orders = [1.5] * (ARITY[name] - 1)
            wanted = np.log(getattr(special, name[4:])(*orders, x))
            assert_close(evaluate(getattr(ct, name), *orders, x), wanted, name)


def test_hyp2f1_at_poles_and_beyond_one():
    cases = [(1, 2, -2, 0.5), (1, 2, -2, 0), (-1, 2, -2, 0.5), (-3, 2, -2, 0.5), (1, 1, 3, 2)]
    cases += [(-3, 2.5, 1.5, 7), (3, 1, 2, 3), (2, 3, 40, 1), (-40, 42, 1.5, 0.9)]
    points = np.array(cases, float).T
    wanted = special.hyp2f1(*points)
    wanted[-1] = float(mp.hyp2f1(*cases[-1]))
    assert_close(evaluate(ct.hyp2f1, *points), wanted)


# A point for each method, and whole parameters, at which series and fractions end early.
POINTS = {
    "gammainc": [(0.3, 0.2), (1, 1), (3, 2), (3, 9), (30, 21), (500, 520)],
    "log_gammaincc": [(1e-4, 0.5), (2, 1), (2, 5000)],
    "log_gammainc": [(200, 1e-3), (2, 9)],
    "betainc": [(0.3, 4, 0.1), (2, 2, 0.3), (3, 1, 0.9), (20, 9, 0.6), (500, 700, 0.4)],
    "log_betaincc": [(1e-4, 0.5, 0.2), (2, 3000, 0.7)],
    "ive": [(0, 2), (-1, 0.7), (-2.5, 3), (3, 60)],
    "log_kv": [(0, 0.5), (-2, 9), (300, 2)],
    "jv": [(0, 1), (-2, 1), (1, 8), (9.5, 4), (60, 55), (2, 90), (200, 70)],
    "yv": [(0, 1), (0.5, 2), (3, 20)],
    "i1e": [(-3,), (40,)],
    "j0": [(0,), (-9,)],
    "j1": [(0,), (9,)],
    "hyp2f1": [(1, 1, 2, 0.95), (-2, 1.5, 3, 0.9), (2, 1.5, 2, -4), (0.3, 0.8, 1.7, 0)],
}


def with_hessian(fn):
    def both(*xs):
        slopes = ct.grad(ct.sum(fn(*xs)), list(xs))
        return [*slopes, *(h for slope in slopes for h in ct.grad(ct.sum(slope), list(xs)))]

    return both


@pytest.mark.parametrize("name", POINTS)
@mp.workdps(60)
def test_first_and_second_derivatives(name):
    units = np.eye(ARITY[name], dtype=int)
    orders = [*units, *(u + v for u in units for v in units)]
    exact = {
        order: [
            float(mp.diff(EXACT[name], point, order, h=mp.mpf(10) ** -15, direction=0))
            for point in POINTS[name]
        ]
        for order in {tuple(each.tolist()) for each in orders}
    }
    modes = MODES if name in ("gammainc", "ive", "j0") else ["interpret"]
    for f in compiled(with_hessian(getattr(ct, name)), ARITY[name], modes):
        for got, order in zip(f(*np.array(POINTS[name], float).T.copy()), orders, strict=True):
            assert_close(got, exact[tuple(order)], order, rtol=1e-9, atol=1e-15)


@pytest.mark.parametrize("name", ["gammainc", "gammaincc", "betainc", "betaincc"])
def test_an_inverse_undoes_its_function_to_second_order(name):
    def round_trip(*xs):
        return getattr(ct, name)(*xs[:-1], getattr(ct, name + "inv")(*xs))

    shapes = [[0.4, 3, 50], [2, 0.7, 9]][: ARITY[name] - 1]
    results = evaluate(with_hessian(round_trip), *shapes, [0.1, 0.5, 0.99])
    wanted = np.zeros_like(results)
    wanted[len(shapes)] = 1
    assert_close(np.array(results), wanted, atol=1e-9)


def test_slopes_at_zero():
    def slopes(a, x):
        results = [ct.gammainc(a, x), ct.log_gammaincc(a, x), ct.betainc(a, 3, x), ct.jv(a, x)]
        return [slope for y in results for slope in ct.grad(ct.sum(y), [a, x])]

    flat = [0, 0, 0]
    wanted = [flat, [inf, 1, 0], flat, [-inf, -1, 0], flat, [inf, 3, 0], flat, [inf, 0.5, 0]]
    assert_close(np.array(evaluate(slopes, [0.5, 1, 2], np.zeros(3))), wanted)


@mp.workdps(40)
def test_logarithms_are_stabilised():
    forms = {
        "log_gammaincc": lambda a, x: ct.log(ct.gammaincc(a, x)),
        "log_gammaincc, by log1p": lambda a, x: ct.log1p(-ct.gammainc(a, x)),
        "log_gammaincc, from 1": lambda a, x: ct.log(1 - ct.gammainc(a, x)),
        "log_gammaincc, by log1mexp": lambda a, x: ct.log1mexp(ct.log(ct.gammainc(a, x))),
        "log_gammainc": lambda a, x: ct.log(ct.gammainc(x, a)),
        "log_betainc": lambda a, x: ct.log(ct.betainc(x, a, 0.25)),
        "log_betaincc, from 1": lambda a, x: ct.log(1 - ct.betainc(a, x, 0.75)),
        "i0": lambda _, x: ct.log(2 * ct.i0(x)),
        "log_iv": lambda a, x: ct.log(ct.iv(a, x)),
        "log_kv": lambda a, x: ct.log(ct.kv(a, x)),
        "interval": lambda a, x: ct.log(ct.gammaincc(a, x) - ct.gammaincc(a, x + 1)),
    }
    exact = {
        "log_gammainc": lambda a, x: EXACT["log_gammainc"](x, a),
        "log_betainc": lambda a, x: EXACT["log_betainc"](x, a, mp.mpf(0.25)),
        "log_betaincc": lambda a, x: EXACT["log_betaincc"](a, x, mp.mpf(0.75)),
        "i0": lambda _, x: mp.log(2 * mp.besseli(0, x)),
        "interval": lambda a, x: mp.log(EXACT["gammaincc"](a, x) - EXACT["gammaincc"](a, x + 1)),
    }
    for title, form in forms.items():
        fn = (EXACT | exact)[title.partition(",")[0]]
        got = evaluate(lambda a, x, f=form: [f(a, x), ct.grad(f(a, x), x)], 2.5, 2000.0)
        wanted = mp.diffs(lambda x, fn=fn: fn(mp.mpf(2.5), x), 2000, 1)
        assert_close(np.array(got), [float(each) for each in wanted], title, rtol=1e-11)


def censored(a, x):
    cost = ct.sum(ct.log(ct.gammaincc(a, x)))
    return [cost, *ct.grad(cost, [a, x])]


def test_a_value_and_its_gradient_take_one_run():
    inputs = [ct.scalar("a"), ct.vector("x")]
    assert ct.function(inputs, censored(*inputs)).source().count("void ct_traced_") == 1


def test_a_result_does_not_depend_on_its_neighbours(rng):
    a, x = np.exp(rng.uniform(-3, 8, (2, 1003)))
    x[::7] = nan
    (f,) = compiled(ct.log_gammaincc, 2, ["compile"])
    order = rng.permutation(len(a))
    np.testing.assert_array_equal(f(a[order], x[order]), f(a, x)[order])
    assert f(a[:0], x[:0]).shape == (0,)


def test_huge_parameters_take_bounded_time():
    big = np.array([1e20, 1e100, 1e300])
    assert_close(evaluate(ct.gammainc, big, big), [0.5] * 3, rtol=1e-10)
    assert_close(evaluate(ct.betainc, big, big, 0.5), [0.5] * 3, rtol=1e-10)
    assert_close(evaluate(ct.gammaincinv, big, 0.5), big, rtol=2e-13)
    assert_close(evaluate(ct.ive, 3.0, big), (2 * np.pi * big) ** -0.5)
    # At the turning point, J is cbrt(2 / (9 v)) / gamma(2 / 3) to within v^(-4/3).
    assert_close(evaluate(ct.jv, 1e10, 1e10), np.cbrt(2 / 9e10) / special.gamma(2 / 3), rtol=1e-8)
    assert np.isnan(evaluate(ct.jv, big, big)).all()
    assert np.isnan(evaluate(ct.hyp2f1, 1e9 + 0.5, -1e9 - 0.25, 2.0, 0.9))


def test_types_broadcasting_and_vmap(rng):
    a, x = np.array([[1], [4]], "int32"), rng.uniform(0.1, 0.9, 5)
    single, half = x.astype("float32"), x.astype("float16")
    check(
        lambda a, x, single, half: [ct.gammainc(a, x), ct.betainc(2, 3, single), ct.i0(half)],
        [a, x, single, half],
        [special.gammainc(a, x), special.betainc(2, 3, single).astype("f4"), np.i0(half)],
        static=[True],
    )
    check_vmap(censored, [rng.uniform(1, 3, 4), x], in_axes=(0, None))


def test_derivatives_stop_at_order_six():
    x = ct.scalar("x")
    y = ct.j0(x)
    for _ in range(6):
        y = ct.grad(y, x)
    assert_close(ct.function([x], y, mode="interpret")(0.0), -5 / 16)
    with pytest.raises(ct.Error, match="j0 has derivatives only up to order 6"):
        ct.grad(y, x)


def test_saved_and_emitted(tmp_path):
    arguments = [np.array([0.4, 2, 9, 60, 500]), np.array([0.2, 0.9, 0.5, 0.7, 0.4])]
    a, x = inputs_like(arguments)
    results = [getattr(ct, name)(*[a, a + 1, 2 * a, x][-arity:]) for name, arity in ARITY.items()]
    check_saved_and_emitted(
        tmp_path, ct.function([a, x], results, mode="interpret"), arguments, "tcc"
    )
    f = ct.function([a, x], censored(a, 9 * x), mode="interpret")
    check_saved_and_emitted(tmp_path, f, arguments, "gcc")
