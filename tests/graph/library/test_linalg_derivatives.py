"""The derivatives of croton.linalg, against finite differences and closed forms."""

import numpy as np
import pytest
from helpers import check, check_grad, evaluate

import croton as ct
from croton import linalg

INTERPRET = ("interpret",)

SYSTEMS = {
    "solve": linalg.solve,
    "triangular": lambda a, b: [
        linalg.solve_triangular(a, b),
        linalg.solve_triangular(a, b, lower=True, trans=True),
        linalg.solve_triangular(a, b, trans=True, unit_diagonal=True),
    ],
    "cholesky": lambda a, b: [linalg.cholesky(a), linalg.cho_solve(a, b, upper=True)],
    "inverse": lambda a, b: [linalg.inv(a), linalg.matrix_power(a, -2)],
    "determinant": lambda a, b: [linalg.det(a / 4), linalg.slogdet(a).logabsdet],
    "eigh": lambda a, b: [*linalg.eigh(a), linalg.eigvalsh(a)],
}
RECTANGULAR = {
    "qr": lambda a: [*linalg.qr(a), *linalg.qr(a, "complete")],
    "svd": lambda a: [*linalg.svd(a, full_matrices=False), linalg.svdvals(a), *linalg.svd(a)],
    "pinv": lambda a: [linalg.pinv(a), linalg.lstsq(a, ct.sin(a[:, 0])).solution],
    "norm": lambda a: (
        [linalg.norm(a, order) for order in ("fro", "nuc", 2, 1)]
        + [linalg.norm(a, order, 0) for order in (3, -1.5, np.inf)]
    ),
}


@pytest.mark.parametrize("static", [True, False])
@pytest.mark.parametrize("name", SYSTEMS)
def test_square_matrices(rng, name, static):
    a = rng.uniform(-1, 1, (2, 4, 4)) + np.diag([3.0, 4, 5, 6])
    check_grad(SYSTEMS[name], [a, rng.normal(size=(4, 2))], order=2, modes=INTERPRET, static=static)


@pytest.mark.parametrize("static", [True, False])
@pytest.mark.parametrize("shape", [(3, 3), (4, 3), (3, 4)])
@pytest.mark.parametrize("name", RECTANGULAR)
def test_any_matrices(rng, name, shape, static):
    a = rng.uniform(-1, 1, shape) + 2 * np.eye(*shape) * np.arange(1, shape[1] + 1)
    check_grad(RECTANGULAR[name], [a], order=2, modes=INTERPRET, static=static)


def test_compiled(rng):
    def results(a):
        factors = [linalg.cholesky(a), linalg.qr(a).Q, linalg.eigh(a)[1], linalg.svd(a).U]
        return sum(factors) + linalg.inv(a) * linalg.det(a)

    check_grad(results, [rng.uniform(-1, 1, (5, 5)) + np.diag([3.0, 4, 5, 6, 7])], rtol=1e-5)


@pytest.mark.parametrize("static", [True, False])
@pytest.mark.parametrize("size", [1, 2, 3, 4, 5])
@pytest.mark.parametrize("deficit", [0, 1, 2])
def test_det_of_singular_matrices(rng, size, deficit, static):
    a = rng.integers(-2, 3, (size, size)) + 3 * np.eye(size)
    a[:, :deficit] = 0
    order = 3 if deficit == 0 or (static and size <= 3) else 2
    check_grad(linalg.det, [a], order=order, atol=1e-6, modes=INTERPRET, static=static)


def test_cofactors_of_a_singular_matrix_are_exact():
    a = np.diag([2.0, 0, 3, 5])[[1, 0, 2, 3]]
    check(lambda a: ct.grad(linalg.det(a), a), [a], -30 * np.outer(np.eye(4)[0], np.eye(4)[1]))


def test_the_hessian_of_det_at_the_identity():
    eye = np.eye(4)
    expected = np.einsum("ij,kl->ijkl", eye, eye) - np.einsum("il,jk->ijkl", eye, eye)
    check(lambda a: ct.hessian(linalg.det(a), a), [eye], expected, atol=1e-14, modes=INTERPRET)


def polar(a):
    u, _, vh = linalg.svd(a, full_matrices=False)
    return u @ vh


def projector(vectors):
    return vectors @ vectors.mT


REPEATED = {
    "sum of a function of eigenvalues": lambda a: ct.sum(ct.exp(linalg.eigvalsh(a))),
    "the same through eigh": lambda a: ct.sum(ct.exp(linalg.eigh(a).eigenvalues)),
    "nuclear norm": lambda a: linalg.matrix_norm(a, ord="nuc"),
    "singular values through svd": lambda a: ct.sum(linalg.svd(a).S ** 3),
    "the lone eigenpair": lambda a: (lambda w, v: w[2] * v[:, 2] ** 2)(*linalg.eigh(a)),
    "the lone singular pair": lambda a: (lambda u, s, _: s[0] * u[:, 0] ** 2)(*linalg.svd(a)),
    "the repeated eigenspace": lambda a: projector(linalg.eigh(a).eigenvectors[:, :2]),
    "polar factor": polar,
    "pinv": linalg.pinv,
}


@pytest.mark.parametrize("name", REPEATED)
def test_repeated_values(name):
    check_grad(REPEATED[name], [np.diag([1.0, 3, 1])], modes=INTERPRET)


def test_an_unknown_limit_is_not_passed_off_as_zero():
    def gradient(a):
        w, v = linalg.eigh(a)
        return ct.grad(ct.sum((v * ct.log(w)) @ v.mT), a)

    got = evaluate(gradient, np.eye(2))
    assert np.isnan(got).any() or np.allclose(got, 1)


def test_second_order_at_repeated_values():
    def extremes(a):
        return [linalg.eigvalsh(a)[-1], linalg.matrix_norm(a, ord=2)]

    check_grad(extremes, [np.diag([1.0, 3, 1])], order=2, modes=INTERPRET)
    got = evaluate(lambda a: ct.hessian(ct.sum((linalg.eigvalsh(a) - 1) ** 2), a), np.eye(2))
    assert np.isnan(got[0, 1, 0, 1]) or np.isclose(got[0, 1, 0, 1], 1)


def test_the_complement_of_a_tall_matrix(rng):
    def complements(a):
        return [projector(q[:, 2:]) for q in (linalg.qr(a, "complete").Q, linalg.svd(a).U)]

    check_grad(complements, [rng.normal(size=(5, 2))], modes=INTERPRET)


def test_norms_have_gradient_zero_at_zero():
    def gradients(x):
        norms = [linalg.norm(x, order) for order in ("fro", "nuc", 2, 1)]
        norms += [linalg.vector_norm(x, ord=order) for order in (1, 3, 0.5, np.inf)]
        return [ct.grad(norm, x) for norm in norms]

    check(gradients, [np.zeros((2, 3))], [np.zeros((2, 3))] * 8, modes=INTERPRET)


def test_the_gradient_of_a_norm_at_any_scale():
    x = np.outer([1e300, 1e-300], [3, 0, -4])
    check(lambda x: ct.grad(ct.sum(linalg.norm(x, axis=1)), x), [x], [[0.6, 0, -0.8]] * 2)


@pytest.mark.parametrize(
    "cost",
    [
        lambda a: ct.sum(linalg.cholesky(a), axis=(1, 2)),
        lambda a: ct.sum(linalg.inv(a), axis=(1, 2)),
        lambda a: linalg.slogdet(a).logabsdet,
    ],
)
def test_a_masked_failure_adds_nothing(cost):
    def gradient(a):
        costs = cost(a)
        return ct.grad(ct.sum(ct.where(ct.isfinite(costs), costs, 0)), a)

    got = evaluate(gradient, [np.eye(2), np.zeros((2, 2))])
    assert (got[1] == 0).all()
    np.testing.assert_array_equal(got[:1], evaluate(gradient, [np.eye(2)]))


def test_forward_mode(rng):
    a, direction = rng.normal(size=(2, 4, 4)) + np.diag([3.0, 5, 7, 9])

    def results(a):
        return [linalg.inv(a), linalg.det(a), *linalg.eigh(a), *linalg.svd(a), *linalg.qr(a)]

    above, below = (evaluate(results, a + step * direction) for step in (1e-6, -1e-6))
    check(
        lambda a: [ct.jvp(y, a, direction) for y in results(a)],
        [a],
        [(p - q) / 2e-6 for p, q in zip(above, below, strict=True)],
        rtol=1e-6,
        atol=1e-7,
        modes=INTERPRET,
    )
