"""The matrix exponential and functions of symmetric matrices, against SciPy and mpmath."""

import mpmath
import numpy as np
import pytest
import scipy.linalg
from emitted import check_saved_and_emitted
from helpers import check, check_grad, check_vmap, evaluate, inputs_like

import croton as ct
from croton import linalg

INTERPRET = ("interpret",)


def exact_expm(a):
    with mpmath.workdps(60):
        return np.array(mpmath.expm(mpmath.matrix(a.tolist())).tolist(), float)


def plain_series(a):
    """In extended precision, since SciPy's own error reaches hundreds of roundings."""
    term = total = np.broadcast_to(np.eye(a.shape[-1], dtype=np.longdouble), a.shape)
    for k in range(1, 50):
        term = term @ a / (4 * k)
        total = total + term
    return np.linalg.matrix_power(total, 4)


def assert_near(got, want, tolerance):
    """Each matrix, beside its own largest element."""
    assert got.shape == want.shape
    assert (abs(got - want) <= tolerance * abs(want).max((-2, -1), keepdims=True, initial=0)).all()


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_expm_of_any_size_and_norm(rng, dtype, mode):
    x = ct.tensor("x", ("batch", "n", "n"), dtype)
    f = ct.function([x], linalg.expm(x), mode=mode)
    scales = np.array([0, 1e-20, 1e-3, 0.7, 1.3, 9])[:, None, None]
    for n in (0, 1, 2, 3, 7, 13, 34):
        a = (scales * rng.normal(size=(6, n, n)) / max(n, 1) ** 0.5).astype(dtype)
        assert_near(f(a), plain_series(a), 40 * np.finfo(dtype).eps)


def test_expm_keeps_the_digits_of_every_element(mode):
    hard = [
        [[-1e9, 0], [1, -1e-3]],  # A slow mode beside a fast one.
        [[-1e18, 1e18], [0, -1]],
        [[1, 1e12], [0, -1]],  # Far from normal.
        [[0, 1e200], [0, 0]],
        [[-80, 3], [2, -70]],  # Decayed.
        [[-49, 24], [-64, 31]],
        [[1e-200, 1e-200], [0, 0]],
    ]
    a = np.array(hard, float)
    check(linalg.expm, [a], np.stack(list(map(exact_expm, a))), rtol=2e-13, modes=[mode])


def test_expm_of_a_bad_matrix_spoils_only_its_own(mode):
    def results(a):
        first = linalg.expm(a)
        return [first, ct.grad(ct.sum(ct.where(ct.isnan(first), 0, first)), a)]

    a = np.array([[[np.inf]], [[np.nan]], [[1.0]], [[-1e308]]])
    expected = [np.reshape(x, a.shape) for x in ([np.nan, np.nan, np.e, 0], [0, 0, np.e, 0])]
    check(results, [a], expected, modes=[mode], static=[True])


@pytest.mark.parametrize(("n", "scale"), [(2, 0), (2, 4), (3, 1), (14, 0.5)])
def test_expm_gradient(rng, n, scale):
    a, seed = scale * rng.normal(size=(n, n)), rng.normal(size=(n, n))
    for mode in ("interpret", "compile"):
        got = evaluate(lambda a: ct.vjp(linalg.expm(a), a, seed), a, mode=mode)
        assert_near(got, scipy.linalg.expm_frechet(a.T, seed)[1], 1e-13)


def test_expm_higher_derivatives(rng):
    a = np.stack([rng.normal(size=(3, 3)), np.zeros((3, 3))])
    check_grad(linalg.expm, [a], order=4, modes=INTERPRET, static=False)
    check_grad(linalg.expm, [a[:, :2, :2]], order=2, modes=["compile"])


def with_eigenvalues(rng, values):
    basis = np.linalg.qr(rng.normal(size=(values.shape[-1],) * 2)).Q
    return basis * values[..., None, :] @ basis.T


def test_symmetric_functions(rng):
    def results(a):
        named = linalg.sqrtm_symmetric, linalg.inv_sqrtm_symmetric, linalg.logm_symmetric
        return [*(fn(a) for fn in named), linalg.funm_symmetric(a, ct.cos)]

    a = with_eigenvalues(rng, np.array([0.1, 1, 1, 3]))
    root = scipy.linalg.sqrtm(a)
    expected = [root, np.linalg.inv(root), scipy.linalg.logm(a), scipy.linalg.cosm(a)]
    skew = np.triu(np.ones((4, 4))) - np.tril(np.ones((4, 4)))
    check(results, [a + skew], expected, atol=1e-13, static=[False])


def test_the_root_of_a_singular_matrix(rng):
    a = with_eigenvalues(rng, np.array([[0, 0, 0, 0, 0, 2.0], [-1e-6, 1, 1, 1, 1, 1]]))
    root, indefinite = evaluate(linalg.sqrtm_symmetric, a)
    assert_near(root @ root, a[0], 1e-14)
    assert np.isnan(indefinite).all()


GAPS = np.array([0, *10.0 ** np.arange(-16, 0.5, 0.5)])


def two_derivatives(fn, first, second):
    def results(a):
        gradient = ct.grad(ct.sum(fn(a) * first), a)
        return [gradient, ct.jvp(gradient, a, ct.broadcast_to(second, a.shape))]

    return results


@pytest.mark.parametrize("centre", [0, 1])
def test_derivatives_at_any_gap(rng, mode, centre):
    """The blocks of the exponential of a block bidiagonal matrix are its derivatives."""
    values = np.stack([centre + 0 * GAPS, centre + GAPS, centre - GAPS / 3, 2 + 0 * GAPS], -1)
    a = with_eigenvalues(rng, values)
    g, h = (x + x.T for x in rng.normal(size=(2, 4, 4)))

    def blocks(a, g, h):
        return scipy.linalg.expm(np.block([[a, g, 0 * a], [0 * a, a, h], [0 * a, 0 * a, a]]))

    results = two_derivatives(lambda a: linalg.funm_symmetric(a, lambda w: ct.exp(w) - 1), g, h)
    first, second = evaluate(results, a, mode=mode)
    assert_near(first, np.stack([blocks(x, g, h)[:4, 4:8] for x in a]), 1e-12)
    assert_near(second, np.stack([(blocks(x, g, h) + blocks(x, h, g))[:4, 8:] for x in a]), 1e-9)


@pytest.mark.parametrize(("dtype", "tolerance"), [("float32", 1e-4), ("float64", 1e-11)])
@pytest.mark.parametrize("unit", [1e-8, 1, 1e8])
def test_the_gradient_of_a_root_solves_its_equation(rng, unit, dtype, tolerance):
    values = unit * np.stack([1 + 0 * GAPS, 1 + GAPS, 0.1 + 0 * GAPS, 0.1 + GAPS / 10], -1)
    a, seed = with_eigenvalues(rng, values).astype(dtype), np.ones((4, 4), dtype) + np.eye(4)
    got = evaluate(lambda a: ct.grad(ct.sum(linalg.sqrtm_symmetric(a) * seed), a), a)
    roots = [scipy.linalg.sqrtm(x.astype(float)) for x in a]
    assert_near(got, np.stack([scipy.linalg.solve_sylvester(x, x, seed) for x in roots]), tolerance)


def test_derivatives_at_the_identity_and_at_opposite_eigenvalues():
    def results(a):
        return [linalg.logm_symmetric(a + 2 * np.eye(3)), linalg.funm_symmetric(a, ct.cos)]

    a = np.stack([np.eye(3), np.diag([-1.0, -1, 1])])
    check_grad(results, [a], order=2, modes=INTERPRET, static=False)


def test_a_third_derivative_is_nan():
    def third(t):
        y = linalg.logm_symmetric(t * np.diag([1.0, 2]))[0, 0]
        return ct.grad(ct.grad(ct.grad(y, t), t), t)

    assert np.isnan(evaluate(third, 1.0))


def test_a_function_may_use_other_tensors(rng):
    def power(a, exponent, count):
        return linalg.funm_symmetric(a, lambda w: count * w**exponent)

    a = with_eigenvalues(rng, np.array([0.5, 1, 3]))
    check_grad(power, [a, 2.0, 3], order=2, modes=INTERPRET)
    check_grad(power, [np.eye(3), 0.3, 3], modes=INTERPRET)
    check_vmap(power, [a, np.array([-1, 0.5]), 3], in_axes=(None, 0, None), modes=INTERPRET)
    with pytest.raises(ct.ShapeError, match="must give a scalar"):
        power(a, np.ones(3), 1)


def values_and_gradient(a):
    results = [linalg.expm(a), linalg.logm_symmetric(a)]
    return [*results, ct.grad(ct.sum(results[0] * results[1]), a)]


def test_vmap(rng):
    a = with_eigenvalues(rng, rng.uniform(1, 2, (3, 2)))
    check_vmap(values_and_gradient, [a], modes=INTERPRET)


def test_saved_and_emitted(rng, tmp_path):
    a = with_eigenvalues(rng, rng.uniform(1, 2, (2, 3)))
    (x,) = inputs_like([a])
    f = ct.function([x], values_and_gradient(x), mode="interpret")
    check_saved_and_emitted(tmp_path, f, [a], "tcc")
