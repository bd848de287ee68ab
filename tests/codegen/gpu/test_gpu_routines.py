"""Scans, sorts and factorisations on a GPU, at sizes just past the limits of each schedule."""

import numpy as np
import pytest
from on_gpu import agrees, needs_device, whole

import croton as ct
from croton import linalg

pytestmark = needs_device

INTEGERS = [np.int8, np.int16, np.int32, np.int64, np.uint8, np.uint16, np.uint32, np.uint64]


def totals(x):
    return {
        "sum": ct.cumsum(x, axis=1),
        "max": ct.cummax(x, axis=1),
        "min of integers": ct.cummin(x.astype(ct.int16), axis=1),
        "wrapping product": ct.cumprod(2 * x.astype(ct.int32) + 1, axis=1),
        "upward sum": ct.grad(ct.sum(ct.cumsum(x, axis=1) * x), x),
    }


@pytest.mark.parametrize(
    "shape",
    [(300, 5, 1), (1, 67, 9), (9, 131, 1), (2, 1030, 3), (1, 17000, 1), (1, 4200, 8)],
    ids=["short", "thread chunks", "warps", "blocks", "block chunks", "many chunks"],
)
def test_running_totals(rng, shape):
    agrees(totals, (whole(rng, *shape),))


@pytest.mark.parametrize("columns", [1, None])
def test_running_totals_of_run_time_sizes(rng, columns):
    lengths = [(2, 3), (0, 5), (3, 0), (1, 1), (2, 2051), (1, 1121)]
    cases = [(whole(rng, *sizes, columns or 3),) for sizes in lengths]
    agrees(totals, *cases, static=[(None, None, columns)])


def test_totals_keep_nan_infinity_and_zero(rng):
    x = rng.uniform(0.99, 1.01, (5, 2100)).astype(np.float32)
    x[0, 1500], x[1, 700], x[1, 1900], x[4] = np.nan, np.inf, -np.inf, -0.0
    # Parts of these products overflow, and no running product does.
    x[2, 3], x[2, 1200:1210] = 0, 1e30
    x[3, 0], x[3, 1200:1202] = 1e-35, 1e30

    def each(x):
        sums = ct.cumsum(x, axis=1)
        return [sums, ct.signbit(sums[4, :9]), ct.cumprod(x, axis=1), ct.cummin(x, axis=1)]

    agrees(each, (x,), static=False, rtol=1e-4)


def test_a_long_sum_does_not_drift():
    x = np.full((20000, 8), 0.1, np.float32)
    got = agrees(lambda x: ct.cumsum(x, axis=0), (x,))(x)[0]
    np.testing.assert_allclose(np.asarray(got), np.cumsum(x, 0, np.float64), rtol=1.2e-7)


@pytest.mark.parametrize("shape", [(2100, 1), (70, 9)])
def test_recurrences(rng, shape):
    x = rng.uniform(0.9, 1.1, shape)
    x[-20, 0] = 0

    def slopes(x):
        product = ct.grad(ct.sum(ct.cumprod(x, axis=0)), x)
        ties = ct.grad(ct.sum(ct.cummax(ct.round(x * 30) + x * 0, axis=0) * x), x)
        return [product, ties, ct.grad(ct.sum(ct.cummax(x, axis=0)), x), ct.grad(product.sum(), x)]

    agrees(slopes, (x,), static=[(None, shape[1])], rtol=1e-10)


def orders(x):
    return {
        "ascending": ct.argsort(x),
        "descending": ct.argsort(x, descending=True),
        "largest": ct.top_k(x, 3)[1],
        "smallest": ct.top_k(x, 1, largest=False)[1],
    }


def with_ties(rng, *shape, dtype=np.float32):
    choices = [np.nan, -np.nan, np.inf, -np.inf, 0.0, -0.0, *rng.normal(size=40)]
    return rng.choice(choices, shape).astype(dtype)


def test_sorting_is_stable_at_every_length(rng):
    shapes = [(3, 5), (700, 3), (0, 9), (3, 1025), (1, 2048), (2, 2049), (1, 8200)]
    agrees(orders, *[(with_ties(rng, *shape),) for shape in shapes], static=False)


def test_sorting_static_and_empty_rows(rng):
    agrees(orders, (with_ties(rng, 2, 4100, dtype=np.float64),))
    agrees(ct.argsort, *[(with_ties(rng, 2, n),) for n in (4, 0, 1)], static=False)
    agrees(lambda x: ct.top_k(x, 64)[1], (with_ties(rng, 4100),))


def test_selecting_values_and_many_places(rng):
    def selected(x):
        return [ct.sort(x, descending=True), ct.quantile(x, np.array([0.1, 0.5]), axis=1)]

    agrees(selected, *[(whole(rng, *shape),) for shape in [(3, 5), (2, 2100)]], static=False)
    agrees(lambda x: ct.top_k(x, 2100)[1], (with_ties(rng, 8500),))


def test_nonzero_of_one_chunk_and_of_several(rng):
    masks = [rng.random(n) < share for n, share in [(0, 1), (70, 0.5), (9000, 0), (9000, 0.3)]]
    agrees(ct.flatnonzero, *[(mask,) for mask in masks], static=False)


def test_every_integer_type_is_ordered_and_summed(rng):
    arrays = [rng.integers(np.iinfo(t).min, np.iinfo(t).max, 40, t, True) for t in INTEGERS]
    for array in arrays:
        array[:2] = np.iinfo(array.dtype).max, np.iinfo(array.dtype).min

    def each(*tensors):
        return [
            y
            for x in tensors
            for y in (ct.argsort(x), ct.searchsorted(ct.sort(x), x), ct.cumsum(x, dtype=x.dtype))
        ]

    agrees(each, tuple(arrays))


def test_searching(rng):
    def places(tables, values):
        def search(table, row):
            return [ct.searchsorted(table, row, side=side) for side in ("left", "right")]

        return ct.vmap(search)(tables, values)

    sizes = [(2, 37, 300), (2, 0, 4), (2, 5, 0), (0, 3, 3)]
    cases = [(np.sort(with_ties(rng, b, n)), with_ties(rng, b, m)) for b, n, m in sizes]
    agrees(places, *cases, static=[("b", "n"), ("b", "m")])


def test_lengths_that_depend_on_data(rng):
    def each(x):
        kept, few = x[x > 0], x[:40][x[:40] > 0]
        square = ct.outer(few, few) + ct.diag(few)
        return [ct.argsort(kept), ct.cumsum(kept), linalg.inv(square), linalg.svdvals(square)]

    x = whole(rng, 4700, dtype=np.float64)
    agrees(each, (x,), (-abs(x),), (abs(x) + 1,), atol=1e-12)


def systems(a, b):
    positive = a @ a.mT + ct.eye(a.shape[-1], dtype=a.dtype)
    lower = linalg.cholesky(positive)
    return {
        "cholesky": lower,
        "not positive": linalg.cholesky(a),
        "solve": linalg.solve(a, b),
        "transposed solve": ct.grad(ct.sum(linalg.solve(a, b)), b),
        "both triangles": linalg.cho_solve(lower, b),
        "det": linalg.det(a),
        "log det": linalg.slogdet(a)[1],
        "cofactors": ct.grad(ct.sum(linalg.det(a)), a),
    }


def system(rng, items, size, columns):
    a = rng.normal(size=(items, size, size))
    a[1:2, :, size // 2 :] = 0
    a[2:3, size // 2 :, :1] = np.nan
    return a, rng.normal(size=(items, size, columns))


@pytest.mark.parametrize(
    "sizes",
    [(260, 4, 3), (9, 7, 9), (3, 35, 1), (3, 78, 2)],
    ids=["thread", "warp", "block", "bands"],
)
def test_systems(rng, sizes):
    agrees(systems, system(rng, *sizes), rtol=1e-7, atol=1e-9)


def test_systems_of_run_time_sizes(rng):
    cases = [
        system(rng, *sizes)
        for sizes in [
            (3, 9, 10),
            (1, 33, 1),
            (1, 64, 1),
            (0, 2, 2),
            (2, 0, 2),
            (1, 2, 0),
            (1, 1, 1),
        ]
    ]
    agrees(systems, *cases, static=[("b", "n", "n"), ("b", "n", "k")], rtol=1e-8, atol=1e-10)


def test_rows_longer_than_a_block(rng):
    a = np.eye(260) + rng.normal(size=(260, 260)) / 100
    agrees(lambda a, b: linalg.solve_triangular(a, b), (a, rng.normal(size=260)), atol=1e-12)
    agrees(spectra, (rng.normal(size=(1, 3, 260)),), atol=1e-12)


def test_a_determinant_beyond_the_range_of_its_parts():
    a = np.diag(np.float32([1e30] * 3 + [1e-30] * 3 + [-2]))
    agrees(lambda a: [linalg.det(a), *linalg.slogdet(a * 1e-4)], (a,))


def spectra(a):
    gram = a @ a.mT if a.shape[-1] == 260 else a.mT @ a + ct.diag(ct.arange(a.shape[-1]) + 0.0)
    return [
        *linalg.qr(a),
        *linalg.svd(a, full_matrices=False),
        linalg.svdvals(a.mT),
        *linalg.eigh(gram),
        linalg.eigvalsh(-gram),
    ]


@pytest.mark.parametrize(
    "shape",
    [(260, 4, 3), (9, 5, 8), (3, 35, 19), (1, 9, 700)],
    ids=["thread", "warp", "block", "scratch"],
)
def test_spectra(rng, shape):
    a = rng.normal(size=shape)
    a[1:2, 0, 0] = np.inf
    agrees(spectra if shape[-1] < 100 else lambda a: spectra(a.mT), (a,), atol=1e-9)


def test_spectra_of_run_time_sizes(rng):
    def each(a):
        return [*spectra(a), *linalg.qr(a, mode="complete"), *linalg.svd(a)]

    shapes = [(2, 6, 4), (1, 3, 5), (0, 2, 2), (2, 0, 3), (2, 3, 0), (1, 1, 1)]
    agrees(each, *[(rng.normal(size=shape),) for shape in shapes], static=False, atol=1e-10)


@pytest.mark.parametrize("size", [4, 6])
def test_ties_zeros_and_extreme_scales(rng, size):
    shifted = np.eye(size, k=1)
    ties = np.diag([2.0] * (size - 1) + [1.0])
    usual = rng.normal(size=(size, size))
    a = np.float32([0 * ties, ties, shifted, shifted.T, usual * 1e30, usual * 1e-30])
    scales = np.float32([1, 1, 1, 1, 1e-30, 1e30])[:, None]

    def each(a):
        (u, s, vh), (w, v), (q, r) = linalg.svd(a), linalg.eigh(a), linalg.qr(a)
        return [u, s * scales, vh, w * scales, v, q, r * scales[..., None]]

    agrees(each, (a,), atol=2e-5)
