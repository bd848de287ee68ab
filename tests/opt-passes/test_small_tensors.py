"""Programs of small vectors and matrices, dissolved into scalars, against the interpreter."""

import numpy as np
import pytest

import croton as ct


def rotation(angle, axis):
    s, c, zero = ct.sin(angle), ct.cos(angle), ct.zeros((), "float64")
    rows = [[c, -s, zero], [s, c, zero], [zero, zero, zero + 1]]
    return ct.roll(ct.stack([ct.stack(row) for row in rows]), (axis, axis), (0, 1))


def random_step(rng, x, m, v):
    table = rng.normal(size=(3, 3)) * (rng.random((3, 3)) < 0.5)
    angle, i = x[rng.integers(6)], int(rng.integers(3))
    r = rotation(angle, i)
    steps = [
        lambda: (r @ m, r.T @ v),
        lambda: (m - table @ r, ct.cross(v, r @ table[i]) + v),
        lambda: (m.T * r + np.eye(3), ct.tanh(m @ v)),
        lambda: (ct.concat([r[:1], m[::-1][1:]]), v.at[i].set(angle)),
        lambda: (m.at[:, i].add(v), ct.sum(r, axis=0) * v[np.array([2, 0, 0])]),
        lambda: (ct.where(r > 0, m, -r), r.reshape(9)[::3] - v),
        lambda: (r, ct.linalg.cho_solve(ct.linalg.cholesky(m @ m.T + np.eye(3)), v)),
    ]
    return steps[rng.integers(len(steps))]()


def random_program(seed, x):
    rng = np.random.default_rng(seed)
    m, v = ct.outer(x[:3], x[3:]), x[3:]
    for _ in range(10):
        m, v = random_step(rng, x, m, v)
    return m @ v


FORMS = {
    "values": lambda fn, x: fn(x[0]),
    "jacobian": lambda fn, x: ct.jacobian(fn(x[0]), x),
    "stages": lambda fn, x: ct.vmap(fn)(x),
}


@pytest.mark.parametrize("form", FORMS)
def test_dissolved_programs_agree_with_the_interpreter(form):
    x = ct.tensor("x", (5, 6))
    point = np.random.default_rng(0).normal(size=(5, 6))
    dissolved = 0
    for seed in range(8):
        y = FORMS[form](lambda row, seed=seed: random_program(seed, row), x)
        f = ct.function([x], y)
        expected = ct.function([x], y, mode="interpret")(point)
        np.testing.assert_allclose(f(point), expected, rtol=1e-10, atol=1e-12)
        dissolved += "dissolve" in f.explain()
    assert dissolved >= 4


def test_a_small_matrix_that_is_not_positive_still_gives_nan():
    x = ct.tensor("x", (6,))
    v = random_program(0, x)
    f = ct.function([x], ct.linalg.cholesky(ct.outer(v, v) + x[0] * np.eye(3)))
    assert "dissolve" in f.explain()
    assert np.isfinite(f(np.ones(6))).all()
    assert np.isnan(f(-np.ones(6))).all()


@pytest.mark.parametrize("bad", [np.nan, np.inf])
def test_zeros_do_not_hide_what_is_not_finite(bad):
    x, u = ct.tensor("x", (6,)), ct.tensor("u", (3,))
    outputs = [random_program(0, x), rotation(x[0], 0) @ u, np.diag([1.0, 0, 2]) @ u]
    f = ct.function([x, u], outputs)
    assert "dissolve" in f.explain()
    _, turned, scaled = f(np.ones(6), [1, 1, bad])
    np.testing.assert_array_equal(turned, [np.nan, np.nan, bad])
    np.testing.assert_array_equal(scaled, [np.nan, np.nan, bad])
