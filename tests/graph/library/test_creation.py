"""Functions that make tensors from shapes and ranges."""

import pytest
from tables import DTYPES, INTERPRET, Table, check_refusals, modes_for, sample

TYPED = """
    xp.zeros(x.shape, dtype=x.dtype)
    xp.ones((2, x.shape[1]), dtype=x.dtype)
    xp.empty(x.shape, dtype=x.dtype)  ==>  np.zeros_like(x)
    xp.full(x.shape, 1, dtype=x.dtype)
    xp.full((2, *v.shape), v)
    xp.zeros_like(x)
    xp.ones_like(x, dtype="int16")
    xp.empty_like(x)  ==>  np.zeros_like(x)
    xp.full_like(x, 1)
    xp.eye(x.shape[0], dtype=x.dtype)
    xp.eye(*x.shape, k=1, dtype=x.dtype)
    xp.identity(x.shape[1], dtype=x.dtype)
    xp.tri(*x.shape, k=-1, dtype=x.dtype)
"""
FROM_VALUES = """
    xp.tril(x)
    xp.tril(xp.stack([x, x]), k=1)
    xp.triu(x, k=-1)
    xp.triu(x, k=9)
    xp.diag(x)
    xp.diag(x, k=2)
    xp.diag(x, k=-7)
    xp.diag(v)
    xp.diag(v, k=-2)
    xp.diag(v, k=1)
    xp.meshgrid(v, v[1:], v[:2])
    xp.meshgrid(v, v[1:], indexing="ij")
    xp.meshgrid(v)
"""
SMOOTH = FROM_VALUES + "xp.linspace(v, v[0] * v, 5)\nxp.full_like(x, v[1])"
RANGES = """
    xp.zeros(())
    xp.zeros((0, 0))
    xp.full((2,), 3)
    xp.full((2,), 0.5)
    xp.full((2,), True)
    xp.arange(5)
    xp.arange(-3)
    xp.arange(2, 11, 3)
    xp.arange(5, -4, -2)
    xp.arange(4, dtype="float32")
    xp.arange(0.5, 3)
    xp.arange(1, 0, -0.3)
    xp.arange(0, 1, 0.1)
    xp.arange(v.shape[0])
    xp.arange(2, v.shape[0], 2)
    xp.arange(v.shape[0], 1, -3)
    xp.arange(1.0, v.shape[0] + 1)
    xp.linspace(0, 1, 0)
    xp.linspace(2, 3, 1)
    xp.linspace(0.1, 0.7, v.shape[0])
    xp.linspace(0, 1, v.shape[0], endpoint=False)
    xp.linspace(-5, 5, 4, dtype="int32")
    xp.linspace(v, 9.0, 3)
"""


@pytest.mark.parametrize("dtype", DTYPES)
def test_values(dtype):
    table = Table(TYPED + FROM_VALUES, x=sample((3, 4), dtype), v=sample(4, dtype))
    table.check_values(modes_for(dtype, ["float32"]))


@pytest.mark.parametrize("shape", [(0, 3), (3, 0), (1, 1)])
def test_small_shapes(shape):
    Table(TYPED + FROM_VALUES, x=sample(shape), v=sample(shape[0])).check_values(INTERPRET)


@pytest.mark.parametrize("length", [0, 1, 2, 7])
def test_ranges(length):
    Table(RANGES, v=sample(length)).check_values(modes_for(length, [7]))


@pytest.mark.parametrize("dtype", ["int8", "int64"])
def test_one_hot(dtype):
    rows = """
        xp.one_hot(i, 3)  ==>  (i[..., None] == np.arange(3)) * 1.0
        xp.one_hot(i, 300, dtype="bool")  ==>  i[..., None] == np.arange(300)
        xp.one_hot(i, i.shape[1], axis=1)  ==>  (i[:, None] == np.arange(5)[:, None]) * 1.0
        xp.one_hot(i[0, 0], 0)  ==>  np.zeros(0)
    """
    table = Table(rows, i=sample((2, 5), dtype))
    table.check_values(modes_for(dtype, ["int64"]))
    table.check_batches()


def test_derivatives():
    Table(SMOOTH, x=sample((3, 4)), v=sample(4)).check_derivatives()


def test_batches():
    Table(SMOOTH, x=sample((3, 4)), v=sample(4)).check_batches()


def test_refusals():
    rows = """
        xp.zeros((2, -1))  ==>  ShapeError zeros: [2, -1]
        xp.full((2,), v)  ==>  ShapeError full: [3] to [2]
        xp.full((2,), 300, dtype="int8")  ==>  DTypeError full: 300
        xp.arange(0, 5, 0)  ==>  ShapeError arange: step must not be 0
        xp.arange(0, np.inf)  ==>  ShapeError arange: from 0 to inf
        xp.arange(0.5, xp.vector("w").shape[0])  ==>  ShapeError arange: not 0.5
        xp.linspace(0, 1, -2)  ==>  ShapeError linspace: -2
        xp.eye(-1)  ==>  ShapeError eye: -1
        xp.tril(v)  ==>  ShapeError tril: float64[3]
        xp.diag(v[0])  ==>  ShapeError diag: float64[]
        xp.meshgrid(v, indexing="yx")  ==>  Error meshgrid: 'yx'
        xp.one_hot(v, 3)  ==>  DTypeError one_hot: float64[3]
    """
    check_refusals(rows, v=sample(3))


def test_a_size_that_turns_out_negative():
    rows = "xp.ones((v.shape[0] - 5,))  ==>  ShapeError ones: negative"
    check_refusals(rows, at_run_time=True, v=sample(3))
