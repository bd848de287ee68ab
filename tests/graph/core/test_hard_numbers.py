"""Values and derivatives that textbook arithmetic gets wrong, against mpmath or a closed form."""

import math

import mpmath
import numpy as np
import pytest
from helpers import assert_close, check, evaluate, slope

import croton as ct
from croton import nn

INF = math.inf


def arrays(*values, dtype="float64"):
    return [np.array(value, dtype) for value in values]


@pytest.mark.parametrize("table", [(3,), (3, 5), (40_000, 5)])
def test_many_additions_to_one_place(table, mode):
    count = 100_000 if table == (3,) else 15_000
    places = np.ones(count, "int64")
    places[::1000] = 2
    values = np.full((count, *table[1:]), 0.1, "float32")
    wanted = np.ones(table)
    np.add.at(wanted, places, values.astype("float64"))

    def sums(x, places, values):
        return [x.at[places].add(values), 1 + ct.grad(ct.sum(x[places] * values), x)]

    given = [np.ones(table, "float32"), places, values]
    check(sums, given, [wanted.astype("float32")] * 2, rtol=3e-7, modes=[mode])


def test_bincount_keeps_its_digits():
    given = [np.zeros(100_000, "int64"), np.full(100_000, 0.1, "float32")]
    check(lambda i, w: ct.bincount(i, weights=w, size=1), given, np.float32([1e4]), rtol=3e-7)


def by_scan(w, rows):
    return ct.sum(ct.scan(lambda c, x: (c, (w * x).astype("float32")), 0.0, rows)[1])


def as_a_carry(w, rows):
    return ct.sum(ct.scan(lambda c, x: (c, (c * x).astype("float32")), w, rows)[1])


def by_while(w, rows):
    def step(state):
        return state[0] + 1, state[1] + (w * rows[state[0]]).astype("float32")

    return ct.while_loop(lambda state: state[0] < 3000, step, (0, np.float32(0)))[1]


def by_mapped_branch(w, rows):
    each = ct.vmap(lambda x: ct.cond(x > 0, lambda: w * x, lambda: x))(rows)
    return ct.sum(each.astype("float32"))


@pytest.mark.parametrize("half", ["float16", "bfloat16"])
@pytest.mark.parametrize("cost", [by_scan, as_a_carry, by_while, by_mapped_branch])
def test_a_loop_sums_the_gradients_of_halves_in_float32(cost, half):
    total = slope(lambda w, rows: cost(w.astype(half), rows.astype(half)))
    check(total, arrays(1, np.ones(3000), dtype="float32"), np.float32(3000), rtol=2**-8)


def test_so_does_a_loop_that_is_written_out():
    def cost(w):
        half = w.astype("bfloat16")
        return sum((half * half).astype("float32") for _ in range(400))

    assert evaluate(slope(cost), np.float32(1)) == 800


LENGTHS = {
    "norm": ct.linalg.norm,
    "root": lambda x: ct.sqrt(ct.sum(x * x)),
    "dot": lambda x: ct.sqrt(x @ x),
    "hypot": lambda x: ct.hypot(x[0], x[1]),
    "abs": ct.abs,
}
SQUARES = {
    "factor first": lambda r: ct.exp(-0.5 * r * r),
    "scaled": lambda r: ct.exp(-2 * (r / 2) ** 2),
    "negated": lambda r: -r * (r / 2),
}
SMOOTH = {
    "cos": ct.cos,
    "matern": lambda r: (1 + r) * ct.exp(-r),
    "masked": lambda r: ct.where(r < 1, ct.cos(r), 0),
    "picked": lambda r: ct.cos(ct.stack([r, r]))[0],
}


def curvatures(fn):
    def each(x):
        forward = ct.jvp(slope(fn)(x), x, ct.ones_like(x))
        return [slope(fn, 2)(x), ct.diagonal(ct.hessian(ct.sum(fn(x)), x)), forward]

    return each


@pytest.mark.parametrize("length", LENGTHS)
@pytest.mark.parametrize("square", SQUARES)
def test_the_square_of_a_length_has_its_curvature_at_zero(length, square):
    fn = curvatures(lambda x: SQUARES[square](LENGTHS[length](x)))
    check(fn, [np.zeros(2)], [-np.ones(2)] * 3, static=[True])


@pytest.mark.parametrize("length", LENGTHS)
@pytest.mark.parametrize("outer", SMOOTH)
def test_any_other_curvature_there_is_true_or_nan(length, outer):
    for got in evaluate(curvatures(lambda x: SMOOTH[outer](LENGTHS[length](x))), np.zeros(2)):
        assert (np.isnan(got) | (got == -1)).all(), got


def test_a_masked_length_of_zero_does_not_spoil_a_hessian():
    def cost(x):
        gaps = ct.linalg.norm(x[:, None] - x[None, :], axis=-1)
        return ct.sum(ct.where(np.eye(2) == 0, gaps**3, 0))

    assert np.isfinite(evaluate(lambda x: ct.hessian(cost(x), x), np.eye(2))).all()


# Each applies a function to a vector inside a loop or a branch.
BODIES = [
    lambda fn, x: ct.scan(lambda carry, row: (carry, fn(row)), 0.0, x)[1],
    lambda fn, x: ct.scan(lambda carry, _: (fn(carry), None), x, length=1)[0],
    lambda fn, x: ct.scan(lambda carry, _: (carry + fn(x), None), 0.0, length=1)[0],
    lambda fn, x: ct.while_loop(lambda _: ct.constant(True), fn, x, max_steps=1),
    lambda fn, x: ct.cond(ct.sum(x) >= 0, lambda: fn(x), lambda: x),
]


@pytest.mark.parametrize("way", BODIES)
def test_an_unused_root_of_zero_in_a_body_does_no_harm(way):
    got = evaluate(
        slope(lambda x: way(ct.sqrt, x)[1] + way(ct.sin, ct.sqrt(x))[1]), np.array([0.0, 4])
    )
    assert_close(got, np.array([0, (1 + math.cos(2)) / 4]))


def test_the_square_of_the_largest_size_has_no_wrong_curvature():
    got = evaluate(slope(lambda x: ct.linalg.vector_norm(x, ord=INF) ** 2, 2), np.zeros(1))
    assert np.isnan(got) or got == 2


def test_results_in_range_survive_terms_that_are_not():
    huge = np.float32([3e20, 5e20])
    assert_close(evaluate(ct.std, huge), np.float32(1e20))
    clipped = evaluate(lambda g: ct.solvers.clip_by_norm([g], 1.0)[0], np.float32([2.4e38, 3.2e38]))
    assert_close(clipped, np.float32([0.6, 0.8]))
    lanes = np.float32([1e-22, 1e19, *[1] * 62] * 2)
    assert_close(evaluate(ct.prod, lanes, mode="compile"), np.float32(1e-6), atol=0)

    def forms(a, b):
        return [
            (ct.exp(a) + ct.exp(b)) * ct.exp(-a),
            10**a / 10**b,
            ct.log(-ct.ndtr(b / 20) + ct.ndtr(a / 20)),
        ]

    with mpmath.workdps(400):
        interval = float(mpmath.log(mpmath.ncdf(40) - mpmath.ncdf(mpmath.mpf(799) / 20)))
    got = evaluate(forms, np.array(800.0), np.array(799.0))
    assert_close(np.array(got), np.array([1 + 1 / math.e, 10, interval]))


@pytest.mark.parametrize("density", [lambda e, d: e / ct.sqrt(d), lambda e, d: d**-0.5 * e])
def test_a_mixture_of_normals_whose_determinants_underflow(density):
    def likelihood(a):
        return ct.log(ct.sum(density(0.5 * ct.exp(-a[:, 0, 1]), ct.linalg.det(a))))

    covariances = np.stack([np.eye(20, dtype="float32") / 1024] * 2)
    assert_close(evaluate(likelihood, covariances), np.float32(100 * math.log(2)))
    assert_close(evaluate(slope(likelihood), covariances)[0, 1, 1], np.float32(-256))


@pytest.mark.parametrize("way", BODIES)
def test_a_tensor_inside_a_body_cannot_be_replaced(way):
    x, inside = ct.vector("x"), []
    y = way(lambda z: inside.append(ct.exp(z)) or inside[-1], x)
    with pytest.raises(ct.Error, match="made inside a loop or a branch"):
        ct.replace(y, {inside[-1]: inside[-1] + 1})


@pytest.mark.parametrize(
    ("fn", "limit"),
    [
        (lambda x: ct.cos(ct.sqrt(x))[0], -0.5),
        (lambda x: ct.cos(x**0.5)[np.array([0])], -0.5),
        (lambda x: ct.where(x < 1, ct.cos(ct.sqrt(x)), 0), -0.5),
        (lambda x: ct.cbrt(x * x * x)[0], 1),
        (lambda x: ct.cos(ct.checkpoint(ct.sqrt)(x))[0], -0.5),
        *[(lambda x, way=way: ct.cos(way(ct.sqrt, x))[0], -0.5) for way in BODIES],
        *[(lambda x, way=way: way(ct.cos, ct.sqrt(x))[0], -0.5) for way in BODIES],
        *[(lambda x, way=way: way(lambda z: ct.cos(ct.sqrt(z)), x)[0], -0.5) for way in BODIES],
        *[(lambda x, way=way: way(ct.cbrt, x * x * x)[0], 1) for way in BODIES],
        *[(lambda x, way=way: ct.cbrt(way(lambda z: z * z * z, x))[0], 1) for way in BODIES],
        (lambda x: ct.max(ct.cos(ct.sqrt(x))), -0.5),
        (lambda x: ct.tanh(ct.log(x) / 2)[0], 2),
        (lambda x: ct.atan(1 / x)[0], -1),
        (lambda x: (ct.sqrt(x)[:, None] @ ct.sqrt(x)[None] + ct.sqrt(x) @ ct.sqrt(x))[0, 0], 2),
        (lambda x: ct.maximum(ct.sin(ct.sqrt(x)) * ct.tan(ct.sqrt(x)), -1)[:1], 1),
    ],
)
def test_a_factor_that_is_zero_by_chance_does_not_win(fn, limit, mode):
    got = evaluate(slope(fn), np.array([0.0, 4.0]), mode=mode)
    assert np.isnan(got[0]) or got[0] == limit
    forward = evaluate(lambda x: ct.jvp(ct.sum(fn(x)), x, np.eye(2)[0]), np.array([0.0, 4.0]))
    assert np.isnan(forward) or forward == limit
    unused = evaluate(slope(lambda x: fn(x[::-1])), np.array([0.0, 0.25]), mode=mode)
    assert np.isfinite(unused[1])


@pytest.mark.parametrize("gap", [0, 1e-15, 1e-13, 1e-11, 1e-9, 1e-7, 1e-5])
@pytest.mark.parametrize("kind", ["eigh", "svd"])
def test_a_matrix_function_near_a_tie_is_true_or_nan(rng, gap, kind):
    q = np.linalg.qr(rng.normal(size=(3, 3)))[0]
    values, weights = np.array([2, 2 + gap, 5]), rng.normal(size=(3, 3))
    weights += weights.T

    def cost(a):
        if kind == "eigh":
            w, v = ct.linalg.eigh(a)
            return weights * ((v * w * w) @ v.T)
        u, s, vt = ct.linalg.svd(a)
        return weights * ((u * s) @ vt @ a)

    a = (q * values) @ q.T
    got = evaluate(slope(cost), a)
    if gap >= 1e-7 or not np.isnan(got).all():
        assert_close(got, weights @ a + a @ weights, rtol=0, atol=2e-6)


@pytest.mark.parametrize("gap", [0, 1e-10, 1e-7, 1e-6, 1e-3])
def test_so_is_the_curvature_of_a_projector(rng, gap):
    q = np.linalg.qr(rng.normal(size=(3, 3)))[0]
    weights, direction = rng.normal(size=(2, 3, 3))

    def curvatures(a):
        v = ct.linalg.eigh(a)[1]
        projectors = v[:, :2] @ v[:, :2].T, -v[:, 2:] @ v[:, 2:].T
        return [ct.grad(ct.sum(direction * ct.grad(ct.sum(weights * p), a)), a) for p in projectors]

    a = (q * [2, 2 + gap, 5]) @ q.T
    got, wanted = evaluate(curvatures, a)
    if gap > 1e-5 or not np.isnan(got).all():
        assert np.isfinite(got).all()
        assert_close(got, wanted, rtol=0, atol=1e-7)


def test_dependent_columns_have_no_derivative_through_qr(rng):
    a = rng.normal(size=(4, 3)) * [1, 1e-30, 1]
    gradient = slope(lambda a: ct.linalg.qr(a).Q ** 3)
    assert np.isfinite(evaluate(gradient, a)).all()
    a[:, 1] = a[:, 0] / 3
    assert np.isnan(evaluate(gradient, a)).all()


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("count", [4, 64, 1000])
def test_a_product_does_not_overflow_in_one_lane(dtype, count):
    large = 2.0 ** (100 if dtype == "float32" else 900)
    rows = np.array([[large, -1 / large] * (count // 2), [0] + [large] * (count - 1)], dtype)
    check(lambda x: ct.prod(x, axis=1), [rows], np.array([1, 0], dtype), modes=["compile"])
    got = evaluate(slope(ct.prod), rows[1], mode="compile")
    assert got[0] == INF and not got[1:].any()


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_equal_products_cancel(rng, dtype):
    def differences(a, b, s):
        return [
            a * a - b * b,
            a**2 - b**2,
            a * b + -b * a,
            (2 * a) * (2 * b) - 4 * a * b,
            a[0] * a[0] - s * s,
            ct.linalg.cross(a, 2 * b),
            ct.sqrt(a * a + b * b - 2 * a * b),
            ct.sqrt(a * a - 2 * a * b + b * b),
        ]

    x = rng.uniform(0.1, 1, (50, 3)).astype(dtype)
    x[0] = x[0, 0]
    for static in (True, False):
        results = evaluate(differences, x, x, x[0, 0], mode="compile", static=static)
        assert not any(result.any() for result in results)


CDFS = {
    "ndtr": (ct.ndtr, mpmath.ncdf),
    "sigmoid": (ct.sigmoid, lambda z: 1 / (1 + mpmath.exp(-z))),
    "erf": (ct.erf, mpmath.erf),
    "erfc": (lambda z: ct.erfc(-z), lambda z: mpmath.erfc(-z)),
    "half erf": (lambda z: 0.5 * (1 + ct.erf(z / 3)), lambda z: (1 + mpmath.erf(z / 3)) / 2),
    "tanh": (ct.tanh, mpmath.tanh),
}


@pytest.mark.parametrize("name", CDFS)
def test_intervals_in_both_tails(name):
    ours, exact = CDFS[name]
    low, high = arrays([40, -41, 9, -0.3, 45, -INF, -INF], [41, -40, 9.5, 0.1, INF, -45, INF])

    def value(scale, low, high):
        return ct.log(ours(high / scale) - ours(low / scale))

    def truth(scale, i):
        return mpmath.log(exact(high[i] / scale) - exact(low[i] / scale))

    with mpmath.workdps(1200):
        step, one = mpmath.mpf(10) ** -40, mpmath.mpf(1)
        values = [truth(one, i) for i in range(7)]
        slopes = [(truth(one + step, i) - values[i]) / step for i in range(7)]
    wanted = [np.array(column, float) for column in (values, slopes)]
    given = [np.ones(7), low, high]
    check(lambda *x: [value(*x), slope(value)(*x)], given, wanted, rtol=1e-11, static=[True])


def test_other_spellings_of_an_interval():
    def results(a, b):
        mass = ct.ndtr(b) - ct.ndtr(a)
        return [
            ct.log(ct.where(a > 0, mass, 1)),
            ct.log(ct.prod(ct.broadcast_to(mass, (2,)))) / 2,
            ct.log10(mass) * math.log(10),
            ct.log((1 - ct.exp(-b)) - (1 - ct.exp(-a))),
        ]

    normal = float(mpmath.log(mpmath.ncdf(-40) - mpmath.ncdf(-41)))
    check(results, arrays(40, 41), arrays(*[normal] * 3, -40 + math.log1p(-1 / math.e)))


def test_a_truncated_density_far_above_its_mean():
    def density(x):
        return ct.exp(-x * x / 2) / math.sqrt(2 * math.pi) / (ct.ndtr(x + 1) - ct.ndtr(x))

    wanted = mpmath.npdf(40) / (mpmath.ncdf(-40) - mpmath.ncdf(-41))
    check(density, arrays(40), np.float64(wanted), rtol=1e-11)


SCORES = np.array([1, 2, -INF])
SHARES = np.exp([0.5, 1]) / np.exp([0.5, 1]).sum()
MEAN_SCORE = SHARES @ [1, 2]
LOGS = np.log([1.0, 2, 4])
# Each is a function, its arguments, and its gradient for the first.
GRADIENTS = {
    "temperature": (lambda t, s: ct.logsumexp(s / t), [2, SCORES], -MEAN_SCORE / 4),
    "sharpness": (lambda b, s: ct.log_softmax(b * s)[0], [0.5, SCORES], 1 - MEAN_SCORE),
    "cut point": (lambda p, c: ct.sigmoid(p[0] * (c - p[1])), [[1, 0], [0, INF]], [0, -0.25]),
    "pair of scores": (lambda t, s: ct.logaddexp(s / t, 0), [1, [0, -INF]], 0),
    "truncation": (
        lambda s, a: ct.log1mexp(ct.log_ndtr(a / s) - ct.log_ndtr(1 / s)),
        [2, [-INF]],
        0,
    ),
    "survival": (lambda r, t: ct.exp(-r * t), [2, [0, INF]], 0),
    "weibull": (lambda s, t: ct.exp(-((t / s[0]) ** s[1])), [[2, 1.5], [INF]], [0, 0]),
    "curvature of a power": (slope(lambda p, x: x**p), [0.4, [0, 1]], 0),
    "root of data": (lambda g, x: ct.sqrt(g * x), [4, [0, 1]], 0.25),
    "power of a quotient": (lambda k, x: (x / k) ** 0.5, [4, [0, 1]], -1 / 16),
    "root of a product": (lambda w, x: (x @ w) ** 0.5, [[2, 2], [[0, 0], [1, 1]]], [0.25, 0.25]),
    "fitted power": (lambda p, x: (p[0] * x) ** p[1], [[1, 0.5], [0, 1]], [0.5, 0]),
    "data times a power": (lambda x, w: w * x**0.4, [[0, 1], [0, 1]], [0, 0.4]),
    "pair of weights": (
        lambda w, x: ct.logaddexp(ct.log(w) + x[0], ct.log(1 - w) + x[1]),
        [0, LOGS],
        -0.5,
    ),
    "written mixture": (
        lambda w, x: ct.log(ct.sum(ct.exp(x + ct.log(w)))),
        [[0, 0.5, 0.5], LOGS],
        [1 / 3, 2 / 3, 4 / 3],
    ),
    "mixtures": (
        lambda w, x: ct.logsumexp(ct.log(w) + ct.stack([x, x - 900]) - 1, axis=1),
        [[0, 0.5, 0.5], LOGS],
        [2 / 3, 4 / 3, 8 / 3],
    ),
    "masked mixture": (
        lambda w, x: ct.logsumexp(ct.where(x > -5, ct.log(w) + x, -INF)),
        [[0, 0.5, 0.5], LOGS],
        [1 / 3, 2 / 3, 4 / 3],
    ),
    "stacked mixture": (
        lambda w, x: ct.logsumexp(ct.stack([ct.log(w[k]) + x[k] for k in range(3)])),
        [[0, 0.5, 0.5], LOGS],
        [1 / 3, 2 / 3, 4 / 3],
    ),
    "responsibility": (
        lambda w, x: ct.softmax(ct.log(w) + x)[0],
        [[0, 0.5, 0.5], LOGS],
        [1 / 3, 0, 0],
    ),
}


@pytest.mark.parametrize("name", GRADIENTS)
def test_gradients_beside_infinite_bounds_and_zero_weights(name):
    fn, given, wanted = GRADIENTS[name]
    check(slope(fn), arrays(*given), np.array(wanted, float), rtol=1e-11, atol=1e-15, static=[True])


def test_a_negative_weight_has_no_logarithm():
    assert np.isnan(evaluate(lambda w: ct.logsumexp(ct.log(w) + LOGS), np.array([-0.1, 1, 1])))


@pytest.mark.parametrize(
    ("fn", "times", "plus"),
    [
        (lambda d: ct.log(ct.sqrt(d)), 0.5, 0),
        (lambda d: ct.log(d**-1.5), -1.5, 0),
        (lambda d: ct.log(3 / abs(d)), -1, math.log(3)),
        (lambda d: ct.log(d * d / ct.sqrt(d)), 1.5, 0),
        (lambda d: ct.log(ct.exp(-200 + 0 * d) / ct.sqrt(4 * d)), -0.5, -200 - math.log(2)),
    ],
)
def test_logarithms_of_what_is_built_on_a_determinant(fn, times, plus):
    def value(a):
        return fn(ct.linalg.det(a))

    a = np.eye(20, dtype="float32") / 1024
    wanted = [np.float32(plus - times * 20 * math.log(1024)), times * 1024**2 * a]
    check(lambda a: [value(a), slope(value)(a)], [a], wanted, static=[True])


def test_the_root_of_a_negative_determinant_has_no_logarithm():
    assert np.isnan(evaluate(lambda a: ct.log(ct.sqrt(ct.linalg.det(a)) ** 4), -np.eye(3)))


@pytest.mark.parametrize(
    ("fn", "value", "gradient"),
    [
        (lambda a, b, w: w * ct.exp(a) * ct.exp(-b), -2 * math.e, -2 * math.e),
        (lambda a, b, w: ct.exp(a) * w / (ct.exp(b) * 4), -math.e / 2, -math.e / 2),
        (lambda a, b, w: ct.exp(a) ** 2 * ct.exp(-2 * b), math.e**2, 2 * math.e**2),
        (lambda a, b, w: -ct.exp(a) * ct.exp(-b), -math.e, -math.e),
        (lambda a, b, w: ct.exp(a) / (ct.exp(b) - 1), math.e, math.e),
        (lambda a, b, w: ct.exp(a) * ct.sigmoid(-b), math.e, math.e),
        (lambda a, b, w: (ct.exp(a) - ct.exp(b)) / ct.exp(b), math.e - 1, math.e),
    ],
)
def test_products_and_quotients_of_exponentials(fn, value, gradient):
    check(lambda *x: [fn(*x), slope(fn)(*x)], arrays(800, 799, -2), arrays(value, gradient))


def test_the_tails_of_tanh():
    def tails(x):
        return [1 - ct.tanh(x), ct.tanh(x) - 1, 1 + ct.tanh(-x), ct.log1p(-ct.tanh(x))]

    x = np.array([1e-20, 0.5, -3, 30, 300])
    with mpmath.workdps(400):
        rest = [1 - mpmath.tanh(mpmath.mpf(value)) for value in x]
        logs = np.array([mpmath.log(value) for value in rest], float)
    rest = np.array(rest, float)
    check(tails, [x], [rest, -rest, rest, logs])


@pytest.mark.parametrize(("half", "bits"), [("float16", 11), ("bfloat16", 8)])
def test_a_cast_to_a_half_rounds_once(half, bits):
    least = ct.finfo(half).smallest_normal * 2.0 ** (1 - bits)
    step = 2.0 ** (1 - bits)
    x = np.array([1 + step / 2, -1 - step / 2, 1 + 1.5 * step, least / 2, 1 + step / 2, INF])
    x *= 1 + np.array([1, 1, -1, 1, 0, 0]) * 2.0**-40
    wanted = np.array([1 + step, -1 - step, 1 + step, least, 1, INF])
    check(lambda x: x.astype(half).astype("float64"), [x], wanted, rtol=0)
    assert_close(np.asarray(ct.Array(x, half).astype("float64")), wanted, rtol=0)


def test_so_does_one_of_a_large_integer():
    given = [np.array([2**30 + 2**22 + 1])]
    check(lambda i: i.astype("bfloat16").astype("int64"), given, np.array([2**30 + 2**23]))


@pytest.mark.parametrize("value", [54321.9, 1e10 / 3, 1e25 / 3])
def test_normalising_a_constant_gives_zero(value, mode):
    layers = [nn.LayerNorm(77), nn.GroupNorm(1, 3), nn.BatchNorm(3), nn.InstanceNorm(3)]

    def results(x):
        return [*(layer(x, training=True) for layer in layers), ct.var(x), ct.std(x, axis=2)]

    for got in evaluate(results, np.full((10, 3, 77), value, "float32"), mode=mode):
        assert not got.any()


@pytest.mark.parametrize(("dtype", "size"), [("float32", 2.0**100), ("float64", 2.0**900)])
def test_normalising_large_values(rng, dtype, size):
    options = {"dtype": dtype, "eps": 1e-30}
    layers = [nn.LayerNorm(7, **options), nn.RMSNorm(7, **options), nn.GroupNorm(1, 3, **options)]
    layers += [nn.BatchNorm(3, **options), nn.InstanceNorm(3, **options)]

    def results(x, unit):
        ys = [layer(x, training=True) for layer in layers]
        return ys + [ct.grad(ct.sum(y**3), x) * unit for y in ys]

    x, one = arrays(rng.normal(size=(2, 3, 7)), 1, dtype=dtype)
    wanted = evaluate(results, x, one)
    check(results, arrays(x * size, size, dtype=dtype), wanted, atol=100 * np.finfo(dtype).eps)


@pytest.mark.parametrize("size", [1e30, 1e-30])
def test_lengths_of_gradients_and_weights_stay_in_range(size):
    layer = nn.Linear.from_params(np.float32([[3 * size, 4 * size]]))
    nn.weight_norm(layer)

    def results(a, b):
        return [ct.solvers.global_norm([a, b]), layer(ct.ones(2, dtype="float32"))[0]]

    given = arrays([3 * size], [0, 4 * size], dtype="float32")
    check(results, given, arrays(5 * size, 7 * size, dtype="float32"))


@pytest.mark.parametrize("bad", [math.nan, INF])
@pytest.mark.parametrize("kind", ["bool", "float", "causal", "padding"])
def test_attention_ignores_what_is_masked(rng, bad, kind):
    layer = nn.MultiheadAttention(4, 2, batch_first=True, dtype="float64")
    allowed = np.array([True, True, False])

    def attend(query, key, value):
        if kind == "padding":
            return layer(query, key, value, key_padding_mask=~allowed[None])[0]
        masks = {"bool": allowed, "float": np.where(allowed, 0, -INF), "causal": None}
        options = {"attn_mask": masks[kind], "is_causal": kind == "causal"}
        return nn.scaled_dot_product_attention(query, key, value, **options)

    def results(*given):
        y = attend(*given)
        return [y, ct.grad(ct.sum(y * y), given[0])]

    query, key, value = rng.normal(size=(1, 2, 4)), *rng.normal(size=(2, 1, 3, 4))
    wanted = evaluate(results, query, key, value)
    key[0, 2, 1] = value[0, 2, 0] = bad
    check(results, [query, key, value], wanted, atol=1e-15, static=[True])


def test_a_size_that_does_not_fit_a_narrow_integer_is_refused(mode):
    i, table = ct.vector("i", "uint8"), ct.vector("table")
    n = table.shape[0]
    for index, error in [(i % n, ct.ShapeError), (i % n**2, ct.Error)]:
        f = ct.function([i, table], index, mode=mode)
        assert f(np.uint8([5]), np.zeros(7)).tolist() == [5]
        with pytest.raises(error, match="does not fit in uint8"):
            f(np.uint8([5]), np.zeros(300))


def test_signed_and_unsigned_integers_compare_exactly():
    unsigned, signed = np.uint64([2**63 - 1, 2**64 - 1, 7]), np.int64([-1, 7, 2**63 - 2])

    def results(u, s):
        return [ct.isin(u, s), ct.isin(s, u), ct.searchsorted(s, u), ct.searchsorted(ct.sort(u), s)]

    wanted = [[False, False, True], [False, True, False], [3, 3, 1], [0, 0, 1]]
    check(results, [unsigned, signed], [np.array(row) for row in wanted])


def test_the_logarithm_of_a_picked_interval_is_stable_and_taken_once(rng):
    cuts, scores = ct.tensor("cuts", (3,)), ct.tensor("scores", (40,))
    grades = ct.tensor("grades", (40,), "int64")
    below = ct.sigmoid(cuts - scores[:, None])
    totals = ct.concat([ct.zeros((40, 1)), below, ct.ones((40, 1))], axis=1)
    shares = totals[:, 1:] - totals[:, :-1]
    logp = ct.log(shares[ct.arange(40), grades])
    f = ct.function([cuts, scores, grades], [logp, *ct.grad(logp.sum(), [cuts, scores])])
    assert "[40, 4]" not in f.explain()

    at, score, grade = np.array([-1, 0.5, 2]), np.linspace(-90, 90, 40), rng.integers(-4, 4, 40)
    ends = np.array([-np.inf, *at, np.inf])
    low, high = ends[:-1][grade] - score, ends[1:][grade] - score
    gap = ends[:-1][grade] - ends[1:][grade]
    expected = -np.logaddexp(0, -high) - np.logaddexp(0, low) + np.log(-np.expm1(gap))
    by_high = np.exp(-np.logaddexp(0, high)) + 1 / np.expm1(-gap)
    by_low = -np.exp(-np.logaddexp(0, -low)) - 1 / np.expm1(-gap)
    by_ends = np.bincount(grade % 4, by_low, 5) + np.bincount(grade % 4 + 1, by_high, 5)
    wanted = expected, by_ends[1:-1], -by_low - by_high
    for found, each in zip(f(at, score, grade), wanted, strict=True):
        np.testing.assert_allclose(found, each, rtol=1e-9, atol=1e-12)
