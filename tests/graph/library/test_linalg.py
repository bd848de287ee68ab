"""The values of croton.linalg, against NumPy and the factorisations' own definitions."""

import itertools

import numpy as np
import pytest
from helpers import check, check_vmap, evaluate

import croton as ct
from croton import linalg

INTERPRET = ("interpret",)
SHAPES = [(0, 0), (0, 3), (1, 1), (2, 2), (3, 3), (1, 4), (5, 3), (3, 5), (17, 17), (41, 23)]


def hard_matrices(rng, rows, columns):
    """A batch with repeated, tiny, huge and zero singular values."""
    plain = rng.normal(size=(rows, columns))
    grades = np.logspace(0, -25, columns)
    return np.stack(
        [
            *(plain * scale for scale in (1, 0, 1e30, 1e-30, grades, grades[::-1])),
            *(np.eye(rows, columns, k) for k in (-1, 0, 1)),
            np.ones((rows, columns)),
            np.sign(plain) * (abs(plain) > 1),
            1 / (1 + np.add.outer(np.arange(rows), np.arange(columns))),
        ]
    )


def for_any_size(fn, dtype, mode, arguments=1):
    inputs = [ct.tensor(f"x{i}", ("batch", None, None), dtype) for i in range(arguments)]
    return ct.function(inputs, fn(*inputs), mode=mode)


def assert_near(got, want, dtype):
    """Each item within a few roundings of its own largest element."""
    assert got.shape == want.shape
    largest = abs(want).max(tuple(range(1, want.ndim)), initial=0, keepdims=True)
    assert (abs(got - want) <= 100 * np.finfo(dtype).eps * largest).all()


def assert_orthonormal(q):
    gram = q.swapaxes(1, 2) @ q
    assert_near(gram, np.broadcast_to(np.eye(q.shape[2]), gram.shape), q.dtype)


@pytest.fixture(params=["float32", "float64"])
def dtype(request):
    return request.param


def test_qr_and_svd(rng, dtype, mode):
    def factors(a):
        reduced = [*linalg.qr(a), *linalg.svd(a, full_matrices=False)]
        return [*reduced, *linalg.qr(a, "complete"), *linalg.svd(a), linalg.svdvals(a)]

    f = for_any_size(factors, dtype, mode)
    for rows, columns in SHAPES:
        a = hard_matrices(rng, rows, columns).astype(dtype)
        *results, values = f(a)
        k = min(rows, columns)
        assert_near(values, np.linalg.svd(a.astype(float), compute_uv=False), dtype)
        for (q, r, u, s, vh), sides in (results[:5], (k, k)), (results[5:], (rows, columns)):
            assert (q.shape[2], u.shape[2], vh.shape[1]) == (sides[0], *sides)
            assert (r == np.triu(r)).all()
            assert_near(q @ r, a, dtype)
            assert_near(s, values, dtype)
            assert_near(u[..., :k] * s[:, None] @ vh[:, :k], a, dtype)
            for basis in (q, u, vh.swapaxes(1, 2)):
                assert_orthonormal(basis)


def test_eigh(rng, dtype, mode):
    f = for_any_size(lambda a: [*linalg.eigh(a), linalg.eigvalsh(a)], dtype, mode)
    for size in (0, 1, 2, 3, 9, 41):
        a = hard_matrices(rng, size, size).astype(dtype)
        symmetric = (a.astype(float) + a.swapaxes(1, 2)) / 2
        w, v, values = f(a)
        assert_near(values, np.linalg.eigvalsh(symmetric), dtype)
        assert_near(w, values, dtype)
        assert_near(v * w[:, None] @ v.swapaxes(1, 2), symmetric, dtype)
        assert_orthonormal(v)


def test_systems(rng, dtype, mode):
    flags = list(itertools.product((False, True), repeat=2))

    def solutions(a, b):
        factor = linalg.cholesky(a @ a.mT)
        return [
            linalg.solve(a, b),
            linalg.inv(a),
            factor,
            linalg.cho_solve(factor, b),
            *(linalg.solve_triangular(factor + factor.mT, b, lower=p, trans=q) for p, q in flags),
        ]

    f = for_any_size(solutions, dtype, mode, arguments=2)
    for size, columns in (0, 2), (1, 1), (3, 0), (3, 2), (9, 1), (21, 3), (43, 37), (18, 150):
        # Well conditioned, but in need of pivoting.
        a = np.linalg.qr(rng.normal(size=(2, size, size)))[0] * rng.uniform(1, 2, size)
        b = rng.normal(size=(2, size, columns))
        gram = a @ a.swapaxes(1, 2)
        factor = np.linalg.cholesky(gram)
        triangle = factor + factor * np.eye(size)
        expected = [np.linalg.solve(a, b), np.linalg.inv(a), factor, np.linalg.solve(gram, b)]
        expected += [
            np.linalg.solve(triangle if p != q else triangle.swapaxes(1, 2), b) for p, q in flags
        ]
        for got, want in zip(f(a.astype(dtype), b.astype(dtype)), expected, strict=True):
            assert_near(got, want, dtype)


def test_static_sizes_and_broadcasting(rng):
    a, b = rng.normal(size=(2, 1, 3, 3)), rng.normal(size=(4, 3, 2))
    gram = a @ a.swapaxes(2, 3)
    upper = np.linalg.cholesky(gram).swapaxes(2, 3)
    table = {
        "both batches": (lambda a, b: linalg.solve(a, b), np.linalg.solve(a, b)),
        "one matrix": (lambda a, b: linalg.solve(a[0, 0], b), np.linalg.solve(a[0, 0], b)),
        "vector": (lambda a, b: linalg.solve(a, b[0, :, 0]), np.linalg.solve(a, b)[:, :1, :, 0]),
        "upper": (lambda a, b: linalg.cholesky(a @ a.mT, upper=True), upper),
        "cho": (lambda a, b: linalg.cho_solve(upper, b, upper=True), np.linalg.solve(gram, b)),
        "unit": (
            lambda a, b: linalg.solve_triangular(a, b, unit_diagonal=True),
            np.linalg.solve(np.triu(a, 1) + np.eye(3), b),
        ),
        "det": (lambda a, b: linalg.det(a), np.linalg.det(a)),
        "sign": (lambda a, b: linalg.slogdet(a).sign, np.linalg.slogdet(a)[0]),
        "log": (lambda a, b: linalg.slogdet(a).logabsdet, np.linalg.slogdet(a)[1]),
        "r": (lambda a, b: linalg.qr(b).R, np.linalg.qr(b)[1]),
        "trace": (lambda a, b: linalg.trace(b, offset=-1), np.trace(b, -1, 1, 2)),
        "diagonal": (lambda a, b: linalg.diagonal(b), np.diagonal(b, 0, 1, 2)),
    }
    for n in (0, 1, 6, -3):
        table[n] = (lambda a, b, n=n: linalg.matrix_power(a, n), np.linalg.matrix_power(a, n))
    check(
        lambda a, b: {name: fn(a, b) for name, (fn, _) in table.items()},
        [a, b],
        {name: want for name, (_, want) in table.items()},
        rtol=1e-9,
        static=(True,),
    )


def test_determinants_do_not_overflow_on_the_way():
    diagonals = [[1e200, 1e200, -1e-200, 1e-200], [1e300] * 4, [1e-320, 1, 1, 1], [1, 0, 1, -1]]
    check(
        lambda a: [linalg.det(a), *linalg.slogdet(a), linalg.det(a[:, :0, :0])],
        [[np.diag(d) for d in diagonals]],
        [
            [-1, np.inf, 1e-320, 0],
            [-1.0, 1, 1, 0],
            [0, 4 * np.log(1e300), np.log(1e-320), -np.inf],
            np.ones(4),
        ],
        atol=1e-15,
        modes=INTERPRET,
    )


def test_no_answer_is_nan_for_that_item_alone(mode):
    good = np.array([[2.0, 1], [1, 2]])
    a = np.stack([good, [[1, 2], [2, 4]], [[1, np.nan], [np.nan, 1]], np.full((2, 2), np.inf)])

    def results(a):
        return [linalg.inv(a), linalg.cholesky(a), *linalg.eigh(a), *linalg.svd(a), linalg.pinv(a)]

    for index, result in enumerate(evaluate(results, a, mode=mode)):
        first_bad = 1 if index < 2 else 2
        assert np.isfinite(result[:first_bad]).all()
        assert np.isnan(result[first_bad:]).all()


@pytest.mark.parametrize("shape", [(5, 3), (3, 5), (4, 4)])
def test_deficient_rank(rng, shape):
    a = rng.normal(size=(shape[0], 2)) @ rng.normal(size=(2, shape[1]))
    b = rng.normal(size=shape[0])
    x, _, rank, s = np.linalg.lstsq(a, b, rcond=None)
    check(
        lambda a, b: [linalg.pinv(a), *linalg.lstsq(a, b), linalg.matrix_rank(a, rtol=0.999)],
        [a, b],
        [np.linalg.pinv(a, 1e-12), x, np.sum((a @ x - b) ** 2), int(rank), s, 1],
        atol=1e-13,
        modes=INTERPRET,
    )


def test_norms(rng):
    x = rng.normal(size=(2, 3, 4))
    cases = [(None, None), *((order, 1) for order in (0, 1, 2, 3, 0.5, -2, np.inf, -np.inf))]
    cases += [(order, (2, 0)) for order in ("fro", "nuc", 1, -1, 2, -2, np.inf, -np.inf)]
    cases = list(itertools.product(cases, (False, True)))
    check(
        lambda x: [linalg.norm(x, *case, keep) for case, keep in cases],
        [x],
        [np.linalg.norm(x, *case, keep) for case, keep in cases],
        modes=INTERPRET,
    )


def test_norms_neither_overflow_nor_underflow(dtype):
    info = np.finfo(dtype)
    scales = np.array([info.max / 8, 1, info.tiny, 0, np.inf, np.nan], dtype)
    check(
        lambda x: [linalg.vector_norm(x, axis=1, ord=order) for order in (2, 3, -1)],
        [scales[:, None] * np.array([3, -4], dtype)],
        [scales * factor for factor in (5, 91 ** (1 / 3), 12 / 7)],
        static=(True,),
    )


def test_result_types():
    for given, wanted in ("int32", "float64"), ("bool", "float64"), ("float16", "float16"):
        a = np.array([[1, 1], [0, 1]], given)
        check(
            lambda a: [linalg.inv(a), linalg.det(a), linalg.norm(a, 1)],
            [a],
            [np.array(value, wanted) for value in ([[1, -1], [0, 1]], 1, 2)],
            modes=INTERPRET,
        )


@pytest.mark.parametrize("in_axes", [(0, 0), (None, 0), (0, None)])
def test_vmap(rng, in_axes):
    def results(a, b):
        solved = [f(a, b) for f in (linalg.solve, linalg.solve_triangular, linalg.cho_solve)]
        factors = [linalg.cholesky(a @ a.mT), *linalg.qr(b), *linalg.eigh(a), *linalg.svd(b)]
        return solved + factors + [linalg.det(a), linalg.pinv(b), linalg.norm(b, axis=-1)]

    arrays = [rng.normal(size=(3, 2, 4, 4)), rng.normal(size=(3, 2, 4, 2))]
    arrays = [a if axis == 0 else a[0] for a, axis in zip(arrays, in_axes, strict=True)]
    check_vmap(results, arrays, in_axes=in_axes, atol=1e-12, modes=INTERPRET, static=(True, False))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (linalg.inv, r"inv: needs square matrices, not \[2, 3\]"),
        (linalg.eigh, "eigh: needs square"),
        (lambda x: linalg.det(x[0]), "det: needs at least 2 axes"),
        (lambda x: linalg.solve(x[:, :2], x[0]), r"solve: cannot solve \[2, 2\] for \[3\]"),
        (lambda x: linalg.qr(x, "raw"), "qr: the mode"),
        (lambda x: linalg.norm(x, 3), "norm: a matrix's order"),
        (lambda x: linalg.norm(x[0], "fro"), "norm: a vector's order"),
    ],
)
def test_refusals(call, message):
    with pytest.raises(ct.Error, match=rf"test_linalg.py:\d+: {message}"):
        call(ct.tensor("x", (2, 3)))


def test_a_matrix_must_be_square_at_run_time(mode):
    with pytest.raises(ct.ShapeError, match="det: needs square"):
        evaluate(linalg.det, np.ones((2, 3)), mode=mode, static=False)
