"""Statistics and numerical helpers, against NumPy."""

import numpy as np
import pytest
from helpers import check
from tables import INTERPRET, Table, check_refusals, modes_for, sample

import croton as ct

ROWS = """
    xp.allclose(x, x + 1e-9)
    xp.allclose(x, x + 1)
    xp.isin(x, x[1])
    xp.isin(a, b, invert=True)
    xp.select([x > 1, x > 0], [x, 2 * x], 3)
    xp.nanmax(x, axis=0)
    xp.nanmin(x, keepdims=True)
    xp.ptp(x, axis=-1)
    xp.cov(x)  ==>  np.cov(x).astype(real)
    xp.cov(x, rowvar=False, ddof=0)  ==>  np.cov(x.T, ddof=0).astype(real)
    xp.cov(a)  ==>  np.cov(a).astype(real)
    xp.corrcoef(x)  ==>  np.corrcoef(x).astype(real)
    xp.logcumsumexp(x, axis=0)  ==>  np.logaddexp.accumulate(x.astype(real), axis=0)
    xp.trapezoid(x, dx=0.5, axis=0)  ==>  (x[1:] + x[:-1]).sum(0, real) / 4
    xp.trapezoid(x, a)  ==>  ((x[:, 1:] + x[:, :-1]) * np.diff(a)).sum(1, real) / 2
    xp.polyval(b, x)
    xp.convolve(a, b)
    xp.convolve(a, b, "same")
    xp.convolve(b, a, "same")
    xp.convolve(a, b[1:], "same")
    xp.convolve(a, b, "valid")
    xp.convolve(b, a, "valid")
"""


def table(dtype="float64"):
    shapes = {"x": (3, 5), "a": (5,), "b": (4,)}
    arrays = {name: sample(shape, dtype) for name, shape in shapes.items()}
    return Table(ROWS, {"real": dtype if "float" in dtype else "float64"}, **arrays)


@pytest.mark.parametrize("dtype", ["int32", "float32", "float64"])
def test_values(dtype):
    table(dtype).check_values(
        modes_for(dtype, ["float32"]), atol=1e-6 * (dtype == "float32") + 1e-14
    )


def test_derivatives():
    table().check_derivatives()


def test_batches():
    table().check_batches(atol=1e-14)


def test_gaps_and_extremes():
    x = np.array([[np.nan, np.nan], [np.nan, -np.inf], [0.0, 2.0]])
    rows = """
        xp.nanmax(x, axis=1)
        xp.nanmin(x, axis=1)
        xp.isin(x, x)
        xp.isin(x, x[:0])
        xp.argwhere(x > -1)
        xp.flatnonzero(x)
        xp.polyval(x[0, :0], x[2])
    """
    Table(rows, x=x).check_values(INTERPRET)
    check(ct.logcumsumexp, [[-np.inf, -900.0, 900.0]], [-np.inf, -900, 900], modes=INTERPRET)


def test_refusals():
    rows = """
        xp.cov(x[None])  ==>  ShapeError cov: needs a vector or a matrix
        xp.select([x > 0], [x, x])  ==>  ShapeError select: one choice per condition
        xp.polyval(x, x)  ==>  ShapeError polyval: must be a vector
        xp.convolve(x[0], x[0, :0])  ==>  ShapeError convolve: empty
        xp.convolve(x[0], x[0], "wide")  ==>  Error convolve: the mode must be
    """
    check_refusals(rows, x=np.ones((2, 3)))


def test_a_large_covariance_is_made_of_mirrored_blocks(rng):
    x = rng.normal(size=(771, 3))
    check(ct.cov, [x], np.cov(x), atol=1e-14, modes=("compile",), static=(True,))
