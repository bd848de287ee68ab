"""Sparse Jacobians and Hessians against dense ones, and their patterns against known ones."""

import numpy as np
import pytest

import croton as ct

SIZE = 12


def stored(matrix):
    pattern = np.zeros(matrix.shape, bool)
    pattern[matrix.indices, np.repeat(np.arange(matrix.shape[1]), np.diff(matrix.indptr))] = True
    return pattern


def compare(matrix, dense, x, points, mode="interpret"):
    """Checks the values, and gives where the dense matrix is not 0 at some point."""
    f = ct.function([x], [matrix.to_dense(), dense.reshape(matrix.shape)], mode=mode)
    seen = np.zeros(matrix.shape, bool)
    for point in points:
        got, expected = f(point)
        np.testing.assert_allclose(got, expected, rtol=1e-10, atol=1e-12)
        seen |= expected != 0
    assert not (seen & ~stored(matrix)).any()
    return seen


def random_step(rng, a, b):
    order = rng.permutation(SIZE)
    picks = rng.integers(0, SIZE, SIZE)
    table = rng.normal(size=(SIZE, SIZE)) * (rng.random((SIZE, SIZE)) < 0.12)
    cut = int(rng.integers(1, SIZE))
    steps = [
        lambda: ct.sin(a) * b,
        lambda: a / (2 + ct.cos(b)),
        lambda: a[order] + b,
        lambda: ct.tanh(a[picks]),
        lambda: ct.zeros(SIZE, "float64").at[picks].add(a * b),
        lambda: a.at[order[:cut]].set(b[:cut] ** 2),
        lambda: ct.tanh(table @ a),
        lambda: ct.concat([a[cut:], b[:cut][::-1]]),
        lambda: ct.where(order < cut, a, b),
        lambda: ct.where(a > b, a, ct.roll(b, 1)),
        lambda: (a.reshape(3, 4) * b.reshape(4, 3).T.sum(axis=1, keepdims=True)).ravel(),
        lambda: ct.cross(a.reshape(4, 3), b.reshape(4, 3)).ravel(),
        lambda: ct.softmax(a.reshape(6, 2)).ravel(),
        lambda: a * b[cut],
        lambda: a.at[cut].set(ct.sum(ct.sin(b))),
        lambda: ct.stop_gradient(a) * b,
        lambda: ct.cond(a[0] > 0, lambda: a * b, lambda: b[::-1]),
        lambda: a[ct.argmax(b[:3])] * b,
        lambda: ct.scan(lambda c, r: (ct.sin(r), c * r), b[:3], a.reshape(4, 3))[1].ravel(),
        lambda: ct.linalg.solve(
            ct.tanh(a).reshape(3, 2, 2) + 3 * np.eye(2), b.reshape(3, 2, 2)
        ).ravel(),
    ]
    return steps[rng.integers(len(steps))]()


@pytest.mark.parametrize("seed", range(60))
def test_random_programs_agree_with_dense_derivatives(seed):
    rng = np.random.default_rng(seed)
    x = ct.tensor("x", (2 * SIZE,))
    values = [x[:SIZE], x[SIZE:]]
    for _ in range(rng.integers(1, 5)):
        values.append(random_step(rng, values[-1], values[rng.integers(len(values))]))
    y, points = values[-1], rng.normal(size=(3, 2 * SIZE))
    cost = ct.sum(ct.sin(y))
    mode = "interpret" if seed % 6 else "compile"
    compare(ct.sparse.jacobian(y, x), ct.jacobian(y, x), x, points, mode)
    compare(ct.sparse.hessian(cost, x), ct.hessian(cost, x), x, points, mode)
    compare(ct.sparse.hessian(cost, x, upper=True), ct.triu(ct.hessian(cost, x)), x, points)


def pendulum(z):
    return ct.stack([z[0] + 0.1 * z[1], z[1] + 0.1 * (z[2] - ct.sin(z[0]))])


def gaps(w):
    stages = w[:-2].reshape(-1, 3)
    return ct.vmap(pendulum)(stages) - ct.concat([stages[1:, :2], w[None, -2:]])


def rollout(w):
    def step(state, row):
        return row[:2], pendulum(ct.concat([state, row[2:]])) * row[:2]

    return ct.scan(step, w[:2], w[2:].reshape(-1, 3))[1]


def rotated(w):
    s, c, zero = ct.sin(w[0]), ct.cos(w[0]), ct.zeros((), "float64")
    rows = [[c, -s, zero], [s, c, zero], [zero, zero, zero + 1]]
    return ct.stack([ct.stack(row) for row in rows]) @ w[1:4]


def halved_until_small(w):
    return ct.while_loop(lambda v: ct.max(abs(v)) > 0.1, lambda v: ct.sin(v) / 2, w)


PROGRAMS = {
    "shooting": gaps,
    "scanned": rollout,
    "stencil": lambda w: w[2:] * w[:-2] - ct.exp(w[1:-1]),
    "full row": lambda w: ct.concat([ct.sin(w), ct.sum(w**3)[None]]),
    "full column": lambda w: ct.sin(w[1:] * w[0]),
    "stacked zeros": rotated,
    "triangle": lambda w: ct.tril(ct.outer(w[:4], w[4:8])),
    "while": halved_until_small,
}


@pytest.mark.parametrize("name", PROGRAMS)
def test_patterns_are_exact(name):
    w = ct.tensor("w", (32,))
    y, points = PROGRAMS[name](w), np.random.default_rng(0).normal(size=(2, 32))
    matrix = ct.sparse.jacobian(y, w)
    assert (compare(matrix, ct.jacobian(y, w), w, points) == stored(matrix)).all()
    if name != "while":
        cost = ct.sum(ct.sin(y))
        matrix = ct.sparse.hessian(cost, w)
        assert (compare(matrix, ct.hessian(cost, w), w, points) == stored(matrix)).all()


def test_a_full_row_and_column_take_few_directions():
    size = 100_000
    x = ct.tensor("x", (size,))
    matrix = ct.sparse.hessian(ct.sum((x[1:] * x[0]) ** 2), x, upper=True)
    assert matrix.nnz == 2 * size - 1
    point = np.random.default_rng(0).normal(size=size)
    values = ct.function([x], matrix.values)(point)
    np.testing.assert_allclose(values[0], 2 * np.sum(point[1:] ** 2))
    np.testing.assert_allclose(values[1::2], 4 * point[0] * point[1:])
    np.testing.assert_allclose(values[2::2], 2 * point[0] ** 2)


def test_a_shared_value_of_zero_stays_in_the_pattern():
    x, weights = ct.tensor("x", (3,)), ct.shared(np.zeros((2, 3)))
    f = ct.function([x], ct.sparse.jacobian(weights @ x, x).to_dense())
    weights.set_value(np.ones((2, 3)))
    np.testing.assert_array_equal(f(np.ones(3)), np.ones((2, 3)))


def test_values_have_gradients():
    x = ct.tensor("x", (4,))
    gradient = ct.grad(ct.sum(ct.sparse.jacobian(x**3, x).values), x)
    np.testing.assert_allclose(ct.function([x], gradient)(np.arange(4.0)), 6 * np.arange(4.0))


@pytest.mark.parametrize("shape", [(), (0,), (2, 0), (2, 3)])
@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_shapes_are_flattened(shape, dtype):
    x = ct.tensor("x", shape, dtype)
    matrix = ct.sparse.jacobian(2 * x, x)
    result = ct.function([x], matrix.to_dense())(np.ones(shape, dtype))
    np.testing.assert_array_equal(result, 2 * np.eye(int(np.prod(shape)), dtype=dtype), strict=True)


def test_a_linear_cost_has_no_entries():
    x = ct.tensor("x", (3,))
    assert ct.sparse.hessian(ct.sum(2 * x), x).nnz == 0


def test_mistakes_are_named():
    x, any_length = ct.tensor("x", (3,)), ct.tensor("v", ("n",))
    with pytest.raises(ct.ShapeError, match="sizes that are known now"):
        ct.sparse.jacobian(any_length * 2, any_length)
    with pytest.raises(ct.DTypeError, match="real floats"):
        ct.sparse.jacobian(x > 0, x)
    with pytest.raises(ct.ShapeError, match="must be a scalar"):
        ct.sparse.hessian(x, x)
    with pytest.raises(ct.Error, match="does not depend"):
        ct.sparse.jacobian(ct.sum(any_length), x)
