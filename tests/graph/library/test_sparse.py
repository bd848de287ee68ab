"""Sparse matrices, against SciPy's and against dense arrays."""

import subprocess
import sys

import numpy as np
import pytest
import scipy.sparse
from emitted import check_saved_and_emitted
from helpers import assert_close, check, check_grad, check_vmap, evaluate, inputs_like

import croton as ct
from croton import sparse

INTERPRET = ("interpret",)


def random_matrix(rng, shape, density=0.4):
    return scipy.sparse.csc_array(rng.normal(size=shape) * (rng.random(shape) < density))


def uneven_matrix(rng, side=900):
    """Its rows and columns range from empty to full, so that its products take several bands."""
    weights = 1 / np.arange(1, side + 1)
    density = 20 * np.add.outer(rng.permutation(weights), rng.permutation(weights)) - 0.08
    return random_matrix(rng, (side, side), density)


def computed(matrix):
    return matrix.to_scipy(ct.function([], matrix.values, mode="interpret")())


def assert_same(matrix, expected):
    found = computed(matrix)
    assert found.has_canonical_format
    assert_close(found.toarray(), expected, atol=1e-14)


@pytest.mark.parametrize("kind", ["csc", "csr", "coo", "lil", "dok", "bsr", "dia"])
def test_from_any_format(rng, kind):
    given = random_matrix(rng, (4, 6))
    for each in (given, scipy.sparse.csc_matrix(given)):
        assert_same(sparse.from_scipy(each.asformat(kind)), given.toarray())


def test_duplicates_are_added_and_explicit_zeros_stay():
    values, rows = np.array([1.0, 0, 2, 5]), np.array([2, 0, 2, 1])
    given = scipy.sparse.csc_array((values, rows, [0, 3, 3, 4]), (3, 3))
    listed = sparse.from_coordinates(values, rows, [0, 0, 0, 2], (3, 3))
    for a in (sparse.from_scipy(given), listed):
        assert (a.indices.tolist(), a.indptr.tolist()) == ([0, 2, 1], [0, 2, 2, 3])
        assert (a.shape, a.nnz, a.dtype) == ((3, 3), 3, ct.float64)
        assert computed(a).data.tolist() == [0, 3, 5]
    assert given.indices.tolist() == [2, 0, 2, 1]
    assert_same(sparse.from_coordinates([1.0, 2], [0, 1], [1, 0], (2, 2)), [[0, 1], [2, 0]])


def test_bad_arguments():
    eye = sparse.Matrix(1.0, [0, 1], [0, 1, 2], (2, 2))
    for message, attempt in {
        r"indices\[1\] is 2": lambda: sparse.Matrix(1, [0, 2], [0, 1, 2], (2, 2)),
        r"indices\[0\] is -1": lambda: sparse.Matrix(1, [-1], [0, 1], (2, 1)),
        "must be integers": lambda: sparse.Matrix(1, [0.0], [0, 1], (2, 1)),
        "one element more": lambda: sparse.Matrix(1, [0], [0, 1], (2, 2)),
        "must rise from 0": lambda: sparse.Matrix(1, [0, 1], [0, 2, 1, 2], (2, 3)),
        "column 1 must ascend": lambda: sparse.Matrix(1, [1, 1], [0, 0, 2], (2, 2)),
        "rows, not -1": lambda: sparse.Matrix(1, [], [0], (-1, 0)),
        "2 rows but 1 columns": lambda: sparse.from_coordinates(1, [0, 1], [0], (2, 2)),
        "each of the 2 entries": lambda: eye.with_values(np.ones(3)),
        "not ndarray": lambda: sparse.from_scipy(np.eye(2)),
        "needs 2 axes": lambda: sparse.from_scipy(scipy.sparse.coo_array([1, 2])),
        "computed values": lambda: eye.to_scipy(eye.values),
        r"cannot multiply sparse \[2, 2\] by \[3\]": lambda: eye @ np.ones(3),
        r"by sparse \[3, 3\]": lambda: eye @ scipy.sparse.eye_array(3),
        "must have one shape": lambda: eye + scipy.sparse.eye_array(3),
        "does not broadcast": lambda: eye * np.ones((2, 2, 2)),
        "positive number": lambda: eye**0,
    }.items():
        with pytest.raises(ct.Error, match=message):
            attempt()


def products(a, left, right):
    return [a @ right[0, :, 0], a @ right, left[0] @ a, left @ a, a.T @ left.T, right.mT @ a.T]


@pytest.mark.parametrize("shape", [(5, 7), (0, 3), (3, 0)])
def test_products(rng, shape):
    given = random_matrix(rng, shape)
    dense = [rng.normal(size=(3, shape[0])), rng.normal(size=(2, shape[1], 9))]
    check(
        lambda values, *x: products(sparse.from_scipy(given).with_values(values), *x),
        [given.data, *dense],
        products(given.toarray(), *dense),
        atol=1e-14,
        static=[not given.nnz],
    )


def test_uneven_rows_keep_infinities_to_themselves(rng):
    given = abs(uneven_matrix(rng))
    given.data[0] = np.inf
    x = rng.uniform(1, 2, (900, 3))
    x[0, 1] = np.inf
    a = sparse.from_scipy(given)
    expected = [given @ x, x[:, 1] @ given]
    check(lambda x: [a @ x, x[:, 1] @ a], [x], expected, static=[True])
    assert not np.isnan(expected[0]).any()


def test_code_does_not_grow_with_the_pattern(rng):
    def source_length(given):
        x = ct.tensor("x", given.shape[1:])
        return len(ct.function([x], sparse.from_scipy(given) @ x, mode="interpret").source())

    given = uneven_matrix(rng)
    assert source_length(scipy.sparse.block_diag([given] * 8)) < 2 * source_length(given)


def test_constant_values_are_reordered_once(rng):
    given, x = random_matrix(rng, (150, 150)), ct.tensor("x", (8, 150))
    f = ct.function([x], x @ sparse.from_scipy(given))
    operand = rng.normal(size=x.shape)
    assert_close(f(operand), operand @ given, atol=1e-13)
    if f.device == "cpu":
        assert "prepared0" in f.explain()


@pytest.mark.parametrize(
    ("own", "other"),
    [
        ("int32", "int8"),
        ("bool", "float32"),
        ("bool", "bool"),
        ("float16", "float16"),
        ("complex128", "float64"),
        ("float32", "complex64"),
    ],
)
def test_types(own, other):
    dense = np.array([[1, 0, 2], [3, 4, 0]])
    dense = (dense * (1 + 2j) if "complex" in own else dense).astype(own)
    x = np.array([1j, 2, 0] if "complex" in other else [1, 2, 0]).astype(other)
    a = sparse.from_coordinates(dense[dense != 0], *dense.nonzero(), dense.shape)
    check(
        lambda x: [a @ x, (a * x).to_dense(), (a @ a.T).diagonal(), a.sum(0), (a * 2).values[0]],
        [x],
        [dense @ x, dense * x, (dense @ dense.T).diagonal(), dense.sum(0), dense[0, 0] * 2],
        modes=INTERPRET,
        static=[True],
    )


def test_elementwise(rng):
    one, other = random_matrix(rng, (5, 4)), random_matrix(rng, (5, 4))
    a, b = sparse.from_scipy(one), sparse.from_scipy(other)
    p, q, x = one.toarray(), other.toarray(), rng.normal(size=(5, 4))
    for found, expected in [
        (a + b, p + q),
        (a - other, p - q),
        (a * b, p * q),
        (a + a * 2, 3 * p),
        (x * a, x * p),
        (ct.constant(x[0]) * a, x[0] * p),
        (a / x[:, :1], p / x[:, :1]),
        (a * x[:1, :1], p * x[0, 0]),
        (-(abs(a) ** 0.5), -(abs(p) ** 0.5)),
        (a.map(ct.cos), np.cos(p) * (p != 0)),
        (a.T.with_values(1.0), 1.0 * (p.T != 0)),
        (a.T.T, p),
        (a @ b.T, p @ q.T),
    ]:
        assert_same(found, expected)
    assert (a + b).nnz == np.count_nonzero(p + q)
    assert (a * b).nnz == np.count_nonzero(p * q)
    check(lambda x: [x + a, x - a, a - 1], [x], [x + p, x - p, p - 1], modes=INTERPRET)


def test_sums_and_diagonals(rng):
    def results(a):
        diagonals = [a.diagonal(offset) for offset in (-9, -2, 0, 1, 5, 6)]
        return [a.sum(), a.sum(0), a.sum(-1), a.T.sum(0), *diagonals]

    given = random_matrix(rng, (4, 6))
    a = sparse.from_scipy(given)
    expected = results(given.toarray())
    check(lambda v: results(a.with_values(v)), [given.data], expected, atol=1e-15, static=[True])


def test_a_large_product_of_two(rng):
    one, other = uneven_matrix(rng, 200), random_matrix(rng, (200, 150), 0.02)
    found = sparse.from_scipy(one) @ other
    assert found.nnz == (one @ other).nnz
    assert_same(found, (one @ other).toarray())


@pytest.fixture
def model(rng):
    """A function that uses every operation, and its arguments."""
    one, other = (sparse.from_scipy(random_matrix(rng, (4, 5))) for _ in range(2))

    def results(values, x):
        a = one.with_values(values)
        mixed = ((a + other) * x.T).T @ (a * other - a)
        return [ct.sin(a @ x), ct.sin(x.T[0] @ a.T), mixed.to_dense(), mixed.sum(0), a.diagonal()]

    return results, [rng.normal(size=one.nnz), rng.normal(size=(5, 4))]


def test_derivatives(model):
    check_grad(*model, order=3, rtol=1e-5, modes=INTERPRET)
    check_grad(*model, modes=["compile"])


def test_gradients_and_tangents_need_no_scatter(rng):
    given = random_matrix(rng, (30, 20))

    def results(values, x):
        y = sparse.from_scipy(given).with_values(values) @ x
        return [*ct.grad(ct.sum(y * y) / 2, [values, x]), ct.jvp(y, x, x)]

    arrays = [given.data, rng.normal(size=20)]
    y = given @ arrays[1]
    columns, rows = given.T.nonzero()
    check(results, arrays, [y[rows] * arrays[1][columns], given.T @ y, y], static=[True])
    inputs = inputs_like(arrays)
    assert "scatter" not in ct.function(inputs, results(*inputs)).explain()


@pytest.mark.parametrize("in_axes", [(0, None), (None, 0)])
def test_vmap(model, in_axes):
    fn, arrays = model
    batches = [a if axis is None else [a, 2 * a] for a, axis in zip(arrays, in_axes, strict=True)]

    def with_gradient(values, x):
        results = fn(values, x)
        return [*results, *ct.grad(ct.sum(results[0]), [values, x])]

    check_vmap(with_gradient, batches, in_axes=in_axes, atol=1e-14, modes=INTERPRET)


def test_in_a_loop(rng):
    given, x = random_matrix(rng, (40, 40), 0.5) / 4, rng.normal(size=40)

    def power(x):
        a = sparse.from_scipy(given)
        return [ct.scan(lambda y, _: (a @ y, ()), x, length=3)[0], a @ x]

    cubed, once = evaluate(power, x, mode="compile")
    assert_close(cubed, given @ (given @ once), atol=1e-13)


def test_saved_and_emitted(model, tmp_path):
    fn, arrays = model
    inputs = inputs_like(arrays)
    results = fn(*inputs)
    f = ct.function(inputs, [*results, *ct.grad(ct.sum(results[0]), inputs)], mode="interpret")
    check_saved_and_emitted(tmp_path, f, arrays)


def test_scipy_is_not_imported():
    code = "import croton, sys; croton.sparse.Matrix(1, [0], [0, 1], (1, 1)); print(*sys.modules)"
    assert "scipy" not in subprocess.check_output([sys.executable, "-c", code], text=True).split()
