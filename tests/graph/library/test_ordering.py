"""Running totals, sorting and ranks, against NumPy."""

import itertools

import numpy as np
import pytest
from helpers import check, check_grad, check_vmap, evaluate

import croton as ct

INTERPRET = ("interpret",)
AWKWARD = np.array([3, np.nan, -0.0, np.inf, 0, -2, np.nan, -np.inf, 3, 0, 1])
TOTALS = {
    ct.cumsum: np.cumsum,
    ct.cumprod: np.cumprod,
    ct.cummax: np.maximum.accumulate,
    ct.cummin: np.minimum.accumulate,
}


def stable_order(x, axis, descending):
    if not descending:
        return np.argsort(x, axis, kind="stable")
    return x.shape[axis] - 1 - np.flip(np.argsort(np.flip(x, axis), axis, kind="stable"), axis)


def test_running_totals(rng):
    cases = list(itertools.product(TOTALS, (0, -1)))
    x = rng.uniform(0.5, 1.5, (37, 11))
    x[:, 1] = np.resize(AWKWARD[2:], 37)
    with np.errstate(invalid="ignore"):
        expected = [TOTALS[f](x, axis) for f, axis in cases]
    check(lambda x: [f(x, axis) for f, axis in cases], [x], expected)


@pytest.mark.parametrize("dtype", ["bool", "int8", "uint16", "int64", "float16", "float32"])
@pytest.mark.parametrize("shape", [(2, 3, 2), (2, 0, 2), (0, 3, 2)])
def test_types_and_empty_shapes(rng, dtype, shape):
    x = rng.integers(-3, 4, shape).astype(dtype)
    expected = [f(x, 1) for f in (*TOTALS.values(), np.sort)] + [stable_order(x, 1, False)]
    functions = (*TOTALS, ct.sort, ct.argsort)
    check(lambda x: [f(x, 1) for f in functions], [x], expected, modes=INTERPRET)


def test_options_of_running_totals():
    x = np.array([[100, 100, -3], [2, 0, 5]], "int8")
    check(
        lambda x: [
            ct.cumulative_sum(x, axis=1, include_initial=True),
            ct.cumulative_prod(x, axis=0, include_initial=True),
            ct.cumsum(x, dtype="int8"),
            ct.cumsum(x[0, 0]),
        ],
        [x],
        [
            [[0, 100, 200, 197], [0, 2, 2, 7]],
            [[1, 1, 1], [100, 100, -3], [200, 0, -15]],
            np.cumsum(x, dtype="int8"),
            [100],
        ],
    )


def test_a_long_float32_sum_is_accurate_and_never_falls(rng, mode):
    x = (rng.random(1_000_000) * (rng.random(1_000_000) < 0.5)).astype("float32")
    totals = evaluate(ct.cumsum, x, mode=mode)
    np.testing.assert_allclose(totals, np.cumsum(x, dtype="float64"), rtol=3e-7)
    assert (np.diff(totals) >= 0).all()
    assert (np.diff(totals)[x[1:] == 0] == 0).all()


def test_cumprod_has_derivatives_at_zeros():
    x = np.array([[2.0, 0, 3, 0.5], [0, 1.5, 0, 2], [1, 2, 3, 4]])
    check_grad(lambda x: [ct.cumprod(x, 1), ct.cumprod(x, 0)], [x], order=3)


def test_unused_products_do_not_spoil_the_gradient():
    check(lambda x: ct.grad(ct.cumprod(x)[1], x), [[2, 3, np.inf, np.nan]], [3.0, 2, 0, 0])


def test_ties_share_the_gradient_of_cummax():
    check(lambda x: ct.grad(ct.sum(ct.cummax(x)), x), [[1.0, 3, 2, 3, 0, 4]], [1.0, 3, 0, 1, 0, 1])


def test_sorting_is_stable_with_nan_last(rng):
    x = rng.choice(AWKWARD, (3, 101))
    cases = list(itertools.product((0, 1), (False, True)))
    orders = [stable_order(x, *case) for case in cases]
    values = [np.take_along_axis(x, o, axis) for o, (axis, _) in zip(orders, cases, strict=True)]
    check(
        lambda x: [f(x, axis, descending=d) for f in (ct.argsort, ct.sort) for axis, d in cases],
        [x],
        orders + values,
    )


def test_sorting_every_short_length(rng, mode):
    x = ct.vector("x", "uint64")
    argsort = ct.function([x], ct.argsort(x), mode=mode)
    for length in range(70):
        values = rng.integers(-9, 9, length).astype("uint64")
        np.testing.assert_array_equal(argsort(values), stable_order(values, 0, False))


def test_top_k_begins_the_sort(rng):
    x = rng.choice(AWKWARD, (80, 2))
    cases = list(itertools.product((0, 25, 70), (False, True)))
    orders = [stable_order(x, 0, largest)[:k] for k, largest in cases]
    check(
        lambda x: [part for k, large in cases for part in ct.top_k(x, k, 0, largest=large)],
        [x],
        [part for order in orders for part in (np.take_along_axis(x, order, 0), order)],
    )


def test_searchsorted():
    table, order = np.sort(AWKWARD), np.argsort(AWKWARD)
    values = np.append(AWKWARD, 0.5).reshape(3, 4)
    check(
        lambda t, v, raw, order: [
            ct.searchsorted(t, v),
            ct.searchsorted(t, v, side="right"),
            ct.searchsorted(raw, v, sorter=order),
            ct.searchsorted(t[:0], v),
            ct.searchsorted(np.array([1, 127], "int8"), 1000),
        ],
        [table, values, AWKWARD, order],
        [np.searchsorted(table, values, side) for side in ("left", "right", "left")]
        + [np.zeros((3, 4), int), 2],
    )


@pytest.mark.parametrize("values", [AWKWARD[1:].reshape(2, 5), np.zeros((0, 2)), np.array(4)])
def test_unique(values):
    distinct, first, inverse, counts = np.unique(values, True, True, True, equal_nan=False)
    inverse = inverse.reshape(values.shape)
    check(
        lambda x: [*ct.unique_all(x), *ct.unique_counts(x), *ct.unique_inverse(x)],
        [values],
        [distinct, first, inverse, counts, distinct, counts, distinct, inverse],
        modes=("interpret", "compile") if values.size > 1 else INTERPRET,
    )


@pytest.mark.parametrize("method", ["linear", "lower", "higher", "nearest", "midpoint"])
@pytest.mark.parametrize("axis", [None, 1, (2, 0)])
def test_quantile(rng, method, axis):
    x, q = rng.normal(size=(3, 4, 5)), np.array([0, 0.3, 0.5, 1])
    check(
        lambda x, q: [ct.quantile(x, q, axis, method=method, keepdims=k) for k in (False, True)],
        [x, q],
        [np.quantile(x, q, axis, method=method, keepdims=k) for k in (False, True)],
        modes=INTERPRET,
    )


def test_median_of_awkward_rows():
    inf, nan = np.inf, np.nan
    x = [[4, 1, 2, 3], [1, nan, 2, 3], [inf, inf, inf, 0], [1e308, 1e308, -1e308, -1e308]]
    check(
        lambda x: [ct.median(x, 1), ct.median(x[:, :0], 1), ct.median(x[2, 1:] * -1)],
        [x],
        [[2.5, nan, inf, 0], [nan] * 4, -inf],
    )


def ordered(x):
    return [
        ct.cumsum(x, 0),
        ct.cummin(x, 1),
        ct.sort(x, 0),
        ct.top_k(x, 2).values,
        ct.quantile(x, 0.3, 1),
    ]


def test_derivatives(rng):
    check_grad(lambda x: [y**2 for y in ordered(x)], [rng.normal(size=(3, 4))], order=2)
    check_grad(ct.unique_values, [rng.normal(size=4)], modes=INTERPRET)


def test_vmap(rng):
    check_vmap(ordered, [rng.normal(size=(3, 2, 4))], in_axes=1)
    tables, values = np.sort(rng.normal(size=(3, 5))), rng.normal(size=(3, 2))
    check_vmap(ct.searchsorted, [tables, values], modes=INTERPRET)
    check_vmap(ct.searchsorted, [tables[0], values], in_axes=(None, 0), modes=INTERPRET)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (ct.cumulative_sum, r"cumulative_sum: needs an axis for float64\[2, 3\]"),
        (lambda x: ct.sort(x, 2), "sort: axis 2 is out of range"),
        (lambda x: ct.top_k(x, 4), "top_k: cannot take 4"),
        (lambda x: ct.top_k(x, -1), "top_k: cannot take -1"),
        (lambda x: ct.searchsorted(x, 1), "searchsorted: searches a vector"),
        (lambda x: ct.searchsorted(x[0], 1, side="up"), "searchsorted: the side"),
        (lambda x: ct.quantile(x, 1.5), "quantile: q must lie in"),
        (lambda x: ct.quantile(x, 0.5, method="best"), "quantile: the method"),
    ],
)
def test_refusals(call, message):
    with pytest.raises(ct.Error, match=rf"test_ordering.py:\d+: {message}"):
        call(ct.tensor("x", (2, 3)))


def test_refusals_at_run_time(mode):
    x = ct.vector("x")
    f = ct.function([x], ct.quantile(ct.top_k(x, 3).values, x[0]), mode=mode)
    with pytest.raises(ct.ShapeError, match="cannot take 3"):
        f([1.0, 2.0])
    with pytest.raises(ct.Error, match="q must lie in"):
        f([2.0, 1.0, 0.0])
