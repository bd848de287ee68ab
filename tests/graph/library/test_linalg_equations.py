"""LU, tridiagonal systems, Lyapunov equations and block_diag, against SciPy."""

import numpy as np
import pytest
import scipy.linalg
from emitted import check_saved_and_emitted
from helpers import assert_close, check, check_grad, check_vmap, evaluate, inputs_like

import croton as ct
from croton import linalg

INTERPRET = ("interpret",)


def test_lu(rng, mode):
    x = ct.tensor("x", ("batch", "m", "n"))
    results = [*linalg.lu(x), linalg.lu(x, p_indices=True).P, *linalg.lu_factor(x)]
    f = ct.function([x], results, mode=mode)
    for shape in [(1, 1), (4, 4), (6, 3), (3, 6), (60, 60)]:
        a = rng.normal(size=(2, *shape))
        for item, *got in zip(a, *f(a), strict=True):
            indices = scipy.linalg.lu(item, p_indices=True)[0]
            want = [*scipy.linalg.lu(item), indices, *scipy.linalg.lu_factor(item)]
            for one, other in zip(got, want, strict=True):
                np.testing.assert_allclose(one, other, atol=1e-12)
    assert [x.shape[1:] for x in f(np.zeros((1, 2, 0)))[:3]] == [(2, 2), (2, 0), (0, 0)]
    p, lower, upper, *_ = f(np.ones((1, 3, 3)))
    assert (p @ lower @ upper == 1).all()


@pytest.mark.parametrize("shape", [(2, 3, 3), (4, 2), (2, 4)])
@pytest.mark.parametrize("static", [True, False])
def test_lu_derivatives(rng, shape, static):
    a = rng.normal(size=shape)
    check_grad(lambda a: linalg.lu(a)[1:], [a], order=2, rtol=1e-5, modes=INTERPRET, static=static)


def both_solves(lu, pivots, b):
    return [linalg.lu_solve((lu, pivots), b, trans) for trans in (0, 1)]


@pytest.mark.parametrize(("batch", "right"), [((), (4,)), ((3,), (4,)), ((3,), (2, 1, 4, 2))])
def test_lu_solve_takes_scipys_factors(rng, batch, right):
    a, b = rng.normal(size=(*batch, 4, 4)), rng.normal(size=right)
    arrays = [*scipy.linalg.lu_factor(a), b]
    expected = [np.linalg.solve(a, b), np.linalg.solve(a.mT, b)]
    check(both_solves, arrays, expected, atol=1e-12, static=[not batch])
    check_grad(both_solves, arrays, rtol=1e-5, modes=INTERPRET)


def test_lu_solve_checks_its_pivots(mode):
    pivots = ct.tensor("pivots", (None,), "int32")
    f = ct.function([pivots], linalg.lu_solve((np.eye(2), pivots), np.ones(2)), mode=mode)
    for bad in ([0, 2], [-1, 1]):
        with pytest.raises(ct.Error, match="a pivot must be the number of a row"):
            f(np.array(bad, "int32"))
    with pytest.raises(ct.ShapeError, match="do not go with factors"):
        f(np.zeros(3, "int32"))
    with pytest.raises(ct.DTypeError, match="pivots"):
        linalg.lu_solve((np.eye(2), np.zeros(2)), np.ones(2))


def diagonals(rng, n, batch=()):
    return [rng.normal(size=(*batch, max(length, 0))) for length in (n - 1, n, n - 1)]


def test_solve_tridiagonal(rng, mode):
    inputs = [ct.vector("l"), ct.matrix("d"), ct.vector("u"), ct.matrix("b")]
    f = ct.function(inputs, linalg.solve_tridiagonal(*inputs), mode=mode)
    for n, columns in [(0, 2), (1, 1), (2, 3), (6, 0), (6, 1), (40, 11)]:
        lower, _, upper = diagonals(rng, n)
        # A main diagonal of zeros needs every swap.
        main = rng.normal(size=(2, n)) * [[1], [n % 2]]
        b = rng.normal(size=(n, columns))
        dense = [(np.diag(lower, -1) + np.diag(upper, 1))[:n, :n] + np.diag(d) for d in main]
        assert_close(f(lower, main, upper, b), np.linalg.solve(dense, b), rtol=1e-9)
    singular, regular = f([1, 0], [[1, 1, 1], [2, 1, 1]], [1, 0], np.ones((3, 1)))
    assert np.isnan(singular).all()
    assert regular.tolist() == [[0], [1], [1]]
    with pytest.raises(ct.ShapeError, match="upper diagonal must be one shorter"):
        f([1], [[1, 2]], [1, 2], np.ones((2, 1)))


@pytest.mark.parametrize(("n", "right"), [(1, (1,)), (4, (4,)), (4, (3, 1, 4, 2))])
def test_tridiagonal_derivatives(rng, n, right):
    arrays = [*diagonals(rng, n, (2,)), rng.normal(size=right)]
    check_grad(linalg.solve_tridiagonal, arrays, order=2, rtol=1e-5, modes=INTERPRET, static=n > 1)


def both_equations(a, q):
    return [linalg.solve_continuous_lyapunov(a, q), linalg.solve_discrete_lyapunov(a, q)]


def awkward_matrices(rng, n):
    """Unstable, defective, graded, and one on which the usual shifts make no progress."""
    plain, eye = rng.normal(size=(n, n)), np.eye(n)
    basis = np.linalg.qr(plain).Q
    jordan = np.eye(n, k=-1) - eye / 2
    grades = np.logspace(0, -12, n)
    cycle = np.roll(eye, 1, 0) + 3 * eye
    return np.stack(
        [plain, plain + plain.T, 3 * eye, basis @ jordan @ basis.T, plain * grades + 2 * eye, cycle]
    )


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_lyapunov_residuals(rng, dtype, mode):
    inputs = [ct.tensor("a", ("batch", "n", "n"), dtype), ct.tensor("q", ("n", "n"), dtype)]
    f = ct.function(inputs, both_equations(*inputs), mode=mode)
    assert f(np.zeros((1, 0, 0), dtype), np.zeros((0, 0), dtype))[0].shape == (1, 0, 0)
    for n in (1, 2, 3, 4, 9, 30):
        a, q = awkward_matrices(rng, n).astype(dtype), rng.normal(size=(n, n)).astype(dtype)
        x, y = (result.astype(float) for result in f(a, q))
        size = np.linalg.matrix_norm
        bound = 30 * np.finfo(dtype).eps
        assert (size(a @ x + x @ a.mT - q) <= bound * size(a) * size(x)).all()
        assert (size(a @ y @ a.mT + q - y) <= bound * (size(a) ** 2 + 1) * size(y)).all()


def test_lyapunov_conventions_are_scipys(rng):
    a, q = rng.normal(size=(2, 5, 5))
    peers = scipy.linalg.solve_continuous_lyapunov, scipy.linalg.solve_discrete_lyapunov
    check(both_equations, [a, q], [peer(a, q) for peer in peers], rtol=1e-9, modes=INTERPRET)


def test_lyapunov_without_a_solution():
    a = np.array([np.diag([1.0, -1]), np.full((2, 2), np.inf), np.eye(2) / 2])
    for x in evaluate(both_equations, a, np.eye(2)):
        assert np.isnan(x).all((1, 2)).tolist() == [True, True, False]
    with pytest.raises(ct.ShapeError, match="cannot solve"):
        both_equations(np.eye(2), np.eye(3))


def test_lyapunov_derivatives(rng):
    a = rng.normal(size=(2, 4, 4)) / 8 - np.eye(4) / 3
    check_grad(both_equations, [a, rng.normal(size=(4, 4))], order=3, rtol=1e-5, modes=INTERPRET)


def test_block_diag(rng):
    blocks = [rng.normal(size=(2, 3)), np.arange(2), np.zeros((0, 1)), np.float32(4)]
    check(linalg.block_diag, blocks, scipy.linalg.block_diag(*blocks))
    a, b = rng.normal(size=(3, 2, 2)), rng.normal(size=(1, 2))
    expected = np.stack([scipy.linalg.block_diag(item, b) for item in a])
    check(linalg.block_diag, [a, b], expected, modes=INTERPRET)
    check_grad(linalg.block_diag, [a, b], modes=INTERPRET)


def values_and_gradients(a, b):
    results = [
        *both_solves(*linalg.lu_factor(a), b),
        *both_equations(a, b),
        linalg.solve_tridiagonal(a[0, 1:], a[1], a[2, 1:], b),
    ]
    return [*results, *ct.grad(sum(ct.sum(ct.sin(x)) for x in results), [a, b])]


@pytest.mark.parametrize("in_axes", [(0, 0), (None, 0)])
def test_vmap(rng, in_axes):
    arrays = [rng.normal(size=(3, 3) if axis is None else (2, 3, 3)) for axis in in_axes]
    check_vmap(values_and_gradients, arrays, in_axes=in_axes, rtol=1e-9, modes=INTERPRET)


def test_saved_and_emitted(rng, tmp_path):
    arrays = list(rng.normal(size=(2, 5, 5)) + 4 * np.eye(5)[::-1])
    inputs = inputs_like(arrays)
    f = ct.function(inputs, values_and_gradients(*inputs), mode="interpret")
    check_saved_and_emitted(tmp_path, f, arrays, tolerance=1e-8)
