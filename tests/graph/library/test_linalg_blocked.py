"""The blocked forms of croton.linalg's routines, at sizes on both sides of their edges."""

import hashlib
import itertools

import numpy as np
import pytest
import scipy.linalg
from devices import run_python
from emitted import driver_results, write_driver

import croton as ct
from croton import linalg

pytestmark = pytest.mark.parametrize("dtype", ["float32", "float64"])


def function_of(fn, dtype, arguments=1, **options):
    inputs = [ct.tensor(f"x{i}", ("batch", f"m{i}", f"n{i}"), dtype) for i in range(arguments)]
    return ct.function(inputs, fn(*inputs), **options)


def orthonormal(rng, rows, columns):
    return np.linalg.qr(rng.normal(size=(rows, columns)))[0]


def hard_matrices(rng, rows, columns):
    """A batch. Those made from values are symmetric if they are square."""
    count, index = min(rows, columns), np.arange(columns)
    u = orthonormal(rng, rows, count)
    v = u if rows == columns else orthonormal(rng, columns, count)
    plain, grades = rng.normal(size=(rows, columns)), np.logspace(0, -25, columns)
    steps = np.arange(count)
    values = [steps % 3, 1 + 1e-13 * steps, 1 + 1e-6 * steps, np.logspace(0, -18, count), steps < 3]
    diagonals = [
        (1, 0),
        (0, 1),
        (1, 1e-6 * rng.random(columns)),
        (abs(index - columns // 2), 2),  # Wilkinson's, whose eigenvalues come in close pairs.
        (abs(index % 21 - 10), np.where(index % 21 == 0, 1e-7, 2)),
        10 ** rng.uniform(-12, 0, (2, columns)),
        (rng.random(columns) < 0.5, 10 ** rng.uniform(-7, 0, columns)),
    ]
    return np.stack(
        [
            *(plain * scale for scale in (1, 0, 1e30, 1e-30, grades, grades[::-1])),
            *(u * s @ v.T for s in values),
            *(np.eye(rows, columns) * d + np.eye(rows, columns, 1) * e for d, e in diagonals),
            np.ones((rows, columns)),
        ]
    )


def some_matrices(rng, rows, columns, dtype):
    """Large ones are costly to check, so there are fewer of them."""
    return hard_matrices(rng, rows, columns)[:: 1 if rows * columns < 50_000 else 7].astype(dtype)


def assert_near(got, want, dtype, scale=None):
    """Within a few roundings for each row or column, of each item's `scale` or largest element."""
    assert got.shape == want.shape
    error = abs(got - want).reshape(len(want), -1).max(1)
    if scale is None:
        scale = abs(want).reshape(len(want), -1).max(1)
    assert (error <= 4 * max(want.shape) * np.finfo(dtype).eps * scale).all()


def assert_orthonormal(q):
    gram = q.mT.astype(float) @ q
    assert abs(gram - np.eye(q.shape[2])).max() < max(q.shape) * np.finfo(q.dtype).eps


def assert_signs_are_fixed(vectors):
    large = abs(vectors) >= 0.61 * abs(vectors).max(1, keepdims=True)
    assert (np.take_along_axis(vectors, large.argmax(1, keepdims=True), 1) > 0).all()


def shapes_for(mode, shapes):
    return shapes if mode == "compile" else shapes[:2]


def test_qr(rng, dtype, mode):
    f = function_of(lambda a: [*linalg.qr(a), *linalg.qr(a, "complete")], dtype, mode=mode)
    for shape in shapes_for(mode, [(73, 73), (50, 161), (141, 129), (400, 385), (800, 25)]):
        a = some_matrices(rng, *shape, dtype)
        results = f(a)
        for q, r in results[:2], results[2:]:
            assert (r == np.triu(r)).all()
            assert_near(q.astype(float) @ r, a, dtype)
            assert_orthonormal(q)
        assert_near(results[1][:1], np.linalg.qr(a[:1].astype(float))[1], dtype)


def test_eigh(rng, dtype, mode):
    f = function_of(lambda a: [*linalg.eigh(a), linalg.eigvalsh(a)], dtype, mode=mode)
    for size in shapes_for(mode, [85, 98, 129, 391]):
        a = some_matrices(rng, size, size, dtype)
        symmetric = (a.astype(float) + a.mT) / 2
        expected = np.linalg.eigvalsh(symmetric)
        w, v, values = f(a)
        assert (np.diff(w) >= 0).all()
        assert_near(w, expected, dtype)
        assert_near(values, expected, dtype)
        assert_near(v * w[:, None].astype(float) @ v.mT, symmetric, dtype, abs(expected).max(1))
        assert_orthonormal(v)
        assert_signs_are_fixed(v)


def test_svd(rng, dtype, mode):
    def factors(a):
        return [*linalg.svd(a, full_matrices=False), *linalg.svd(a), linalg.svdvals(a)]

    f = function_of(factors, dtype, mode=mode)
    shapes = [(77, 77), (59, 130), (113, 113), (164, 110), (110, 165), (389, 401), (800, 24)]
    for shape in shapes_for(mode, shapes):
        a, count = some_matrices(rng, *shape, dtype), min(shape)
        expected = np.linalg.svd(a.astype(float), compute_uv=False)
        *results, values = f(a)
        assert_near(values, expected, dtype)
        for u, s, vh in results[:3], results[3:]:
            assert (np.diff(s) <= 0).all()
            assert_near(s, expected, dtype)
            product = u[..., :count] * s[:, None].astype(float) @ vh[:, :count]
            assert_near(product, a, dtype, expected[:, 0])
            assert_orthonormal(u)
            assert_orthonormal(vh.mT)
            assert_signs_are_fixed(u[..., :count])


def test_systems(rng, dtype, mode):
    flags = list(itertools.product((False, True), repeat=3))

    def solutions(a, b):
        triangle = a / 16 + ct.eye(a.shape[-1], dtype=dtype) * 2
        x = linalg.solve(a, b)
        return [
            x,
            ct.vjp(x, b, b),
            linalg.cholesky(a @ a.mT + (a - a.mT)),
            *(
                linalg.solve_triangular(triangle, b, lower=p, trans=q, unit_diagonal=r)
                for p, q, r in flags
            ),
        ]

    f = function_of(solutions, dtype, arguments=2, mode=mode)
    sizes = [(53, 800), (113, 171), (5, 90_000), (193, 57), (401, 19), (1030, 3)]
    for size, columns in shapes_for(mode, sizes):
        # Well conditioned, but in need of pivoting.
        a = orthonormal(rng, size, size) * rng.uniform(1, 2, size)
        b = rng.normal(size=(size, columns))
        triangle = a / 16 + np.eye(size) * 2
        expected = [np.linalg.solve(a, b), np.linalg.solve(a.T, b), np.linalg.cholesky(a @ a.T)]
        expected += [
            scipy.linalg.solve_triangular(triangle, b, lower=p, trans=int(q), unit_diagonal=r)
            for p, q, r in flags
        ]
        for got, want in zip(
            f(a[None].astype(dtype), b[None].astype(dtype)), expected, strict=True
        ):
            assert abs(got[0] - want).max() < (50 + size) * np.finfo(dtype).eps * abs(want).max()


def test_determinants(rng, dtype, mode):
    f = function_of(lambda a: [linalg.det(a), ct.grad(ct.sum(linalg.det(a)), a)], dtype, mode=mode)
    a = orthonormal(rng, 131, 131)[None]
    determinant, cofactors = f(a.astype(dtype))
    assert_near(cofactors, np.linalg.det(a) * a, dtype, 1)
    np.testing.assert_allclose(determinant, np.linalg.det(a), 300 * np.finfo(dtype).eps)


def everything(a):
    square = a[:, : a.shape[-1]]
    definite = square + ct.eye(a.shape[-1], dtype=a.dtype) * 100
    return [
        linalg.cholesky(definite),
        linalg.inv(square),
        linalg.solve_triangular(definite, square),
        *linalg.qr(a),
        *linalg.eigh(square),
        *linalg.svd(a, full_matrices=False),
    ]


def test_no_answer_is_nan_for_that_item_alone(rng, dtype):
    f = function_of(everything, dtype)
    a = rng.normal(size=(6, 130, 130)).astype(dtype)
    a[1, 129, 3], a[2, 77, 77], a[3, 129, 129], a[4, :, 100] = np.nan, -np.inf, -100, 0
    failures = [[1, 2, 3], [4], [3], None, None, *[[1, 2]] * 5]
    for result, failed in zip(f(a), failures, strict=True):
        assert np.isfinite(result[[0, 5]]).all()
        assert failed is None or np.isnan(result[failed]).all()


def test_cholesky_at_the_ends_of_the_range(dtype):
    f = function_of(linalg.cholesky, dtype)
    ends = np.array([np.finfo(dtype).max, np.finfo(dtype).smallest_subnormal])
    a = ends[:, None, None] * np.eye(120, dtype=dtype)
    np.testing.assert_array_equal(f(a), np.sqrt(a))


def print_bits(dtype):
    """A batch goes to the threads by items, and one matrix by blocks."""
    f = function_of(everything, dtype)
    a = np.random.default_rng(0).normal(size=(2, 610, 403)).astype(dtype)
    for items in (1, 2):
        print(hashlib.sha256(b"".join(result[0].tobytes() for result in f(a[:items]))).hexdigest())


def test_bits_depend_on_neither_threads_nor_the_batch(dtype):
    script = f"import test_linalg_blocked; test_linalg_blocked.print_bits({dtype!r})"
    printed = " ".join(run_python(script, CROTON_THREADS=count) for count in (1, 2, 7)).split()
    assert printed == printed[:1] * 6


def test_small_matrices_leave_the_blocked_code_out(dtype):
    a = ct.tensor("a", (1000, 40, 40), dtype)
    assert "ct_multiply_strided" not in ct.function([a], everything(a)).source()


@pytest.mark.parametrize(
    ("compiler", "lanes"), [("gcc", 8), ("clang", 16), ("tcc", 1), ("g++", 4), ("sanitized", 4)]
)
def test_emitted(rng, dtype, compiler, lanes, tmp_path):
    f = function_of(everything, dtype)
    a = rng.normal(size=(1, 200, 131)).astype(dtype)
    expected = f(a) * 2
    write_driver(tmp_path, f, [a], f(a))
    results = driver_results(tmp_path, compiler, expected, f"-DCT_LANES={lanes}")
    for got, want in zip(results, expected, strict=True):
        assert_near(got, want, dtype, 100 * abs(want).max())
