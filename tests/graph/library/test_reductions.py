"""Sums, extremes and statistics."""

import numpy as np
import pytest
from helpers import check
from tables import DTYPES, INTERPRET, Table, check_refusals, modes_for, sample

import croton as ct

AXES = ["", "axis=0", "axis=-1, keepdims=True", "axis=(2, 0)", "axis=()", "keepdims=True"]
TOTALS = "sum prod nansum all any count_nonzero"
STATISTICS = "mean nanmean average var std"
EXTREMES = "max min argmax argmin"
OTHERS = """
    xp.sum(x * x, dtype="float32")
    xp.prod(x, axis=1, dtype="int8")
    xp.trace(x)
    xp.trace(x, offset=-1, axis1=2, axis2=1)
    xp.var(x, axis=1, correction=1)
    xp.std(x, axis=(0, 1), correction=0.5, keepdims=True)
"""
WEIGHTED = """
    xp.average(x, weights=x * x)
    xp.average(x, axis=1, weights=x[0, :, 0] ** 2, keepdims=True)
    xp.average(x, axis=(2, 0), weights=xp.transpose(x[:, 0]) ** 2)
    xp.logsumexp(x)  ==>  np.log(np.sum(np.exp(x)))
    xp.logsumexp(x, axis=(2, 0), keepdims=True)  ==>  np.log(np.exp(x).sum((2, 0), keepdims=True))
"""


def calls(names, options=AXES):
    return "".join(
        f"xp.{name}(x, {option})\n"
        for name in names.split()
        for option in options
        if not (name.startswith("arg") and "(" in option)
    )


EVERYTHING = f"{TOTALS} {STATISTICS} {EXTREMES}"


@pytest.mark.parametrize("dtype", DTYPES)
def test_values(dtype):
    x = sample((2, 3, 4), dtype)
    # NumPy rounds float16 at every step, and sums cancel.
    tolerances = {"float16": {"rtol": 5e-3, "atol": 5e-3}, "float32": {"atol": 2e-6}}
    tolerances = tolerances.get(dtype, {"atol": 1e-14})
    Table(calls(EVERYTHING) + OTHERS, x=x).check_values(INTERPRET, **tolerances)
    if "compile" in modes_for(dtype):
        Table(calls(EVERYTHING, AXES[1:3]), x=x).check_values(["compile"], **tolerances)


def test_weights_and_logsumexp():
    Table(WEIGHTED, x=sample((2, 3, 4))).check_values()


def test_nan_infinities_and_ties():
    nan, inf = np.nan, np.inf
    x = [[1, nan, 5, nan], [nan] * 4, [inf, 2, -inf, inf], [-inf] * 4, [0, 3, 3, -0.0]]
    Table(calls(EVERYTHING, ["axis=1"]), x=x).check_values()
    Table(calls(EVERYTHING, ["axis=0", ""]), x=x).check_values(INTERPRET)


def test_logsumexp_does_not_overflow():
    x = [[1000.0, 1000.0], [-np.inf, -np.inf], [np.inf, 0.0], [-1000.0, -np.inf]]
    check(lambda x: ct.logsumexp(x, axis=1), [x], [1000 + np.log(2), -np.inf, np.inf, -1000])


def test_empty_tensors():
    rows = calls(TOTALS + " mean nanmean var std") + calls(EXTREMES, ["axis=-1", "axis=1"])
    rows += "xp.logsumexp(x, axis=0)  ==>  np.full((2, 3), -np.inf)"
    Table(rows, x=sample((0, 2, 3))).check_values(INTERPRET)


def test_0d_tensors():
    Table(calls(EVERYTHING, ["", "keepdims=True"]), x=2.5).check_values(INTERPRET)


def test_too_few_elements_for_the_correction():
    Table("xp.var(x, correction=3)\nxp.var(x[:1], correction=1)", x=[1.0, 2.0]).check_values(
        INTERPRET
    )


def test_halves_do_not_overflow_on_the_way():
    rows = """
        xp.mean(x)  ==>  np.float16(2000)
        xp.std(x)  ==>  np.float16(1000)
        xp.average(x, weights=x)  ==>  np.float16(2500)
    """
    Table(rows, x=np.tile(np.array([1000, 3000], "float16"), 40_000)).check_values(INTERPRET)


def smooth_table():
    rows = calls("sum prod nansum mean nanmean var std max min", AXES[1:4]) + WEIGHTED
    return Table(rows + "xp.trace(x)", x=sample((2, 3, 2)))


def test_derivatives():
    smooth_table().check_derivatives()


def test_ties_share_the_gradient():
    check(lambda x: ct.grad(ct.max(x), x), [[3.0, 1.0, 3.0]], [0.5, 0, 0.5], modes=INTERPRET)


def test_equal_elements_have_a_flat_deviation():
    check(lambda x: ct.grad(ct.std(x), x), [[2.0, 2.0]], [0, 0], modes=INTERPRET)


def test_batches():
    Table(calls(EVERYTHING) + OTHERS + WEIGHTED, x=sample((2, 3, 4))).check_batches(atol=1e-6)


def test_refusals():
    rows = """
        xp.sum(x, axis=2)  ==>  ShapeError sum: axis 2
        xp.mean(x, axis=(1, -1))  ==>  ShapeError mean: repeated
        xp.max(x[:0])  ==>  ShapeError max: axis 0 of float64[0, 3]
        xp.argmin(x[:, :0], axis=1)  ==>  ShapeError argmin: axis 1 of float64[2, 0]
        xp.trace(x[0])  ==>  ShapeError trace: float64[3]
        xp.average(x, axis=0, weights=x[0])  ==>  ShapeError average: float64[2, 3] with float64[3]
    """
    check_refusals(rows, x=sample((2, 3)))


def test_an_axis_that_turns_out_empty():
    rows = "xp.argmax(x, axis=0)  ==>  ShapeError argmax: empty"
    check_refusals(rows, at_run_time=True, x=sample((0, 3)))
