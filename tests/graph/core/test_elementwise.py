"""The elementwise functions, and the queries about types."""

import numpy as np
import pytest
from helpers import check, evaluate
from tables import DTYPES, FLOATS, INTEGERS, INTERPRET, Table, check_refusals, modes_for, sample

import croton as ct


def calls(names, arguments):
    return "".join(f"xp.{name}({arguments})\n" for name in names.split())


ANY_TYPE = (
    calls("abs floor ceil trunc rint real imag isnan isinf isfinite signbit logical_not", "x")
    + calls("isposinf isneginf nan_to_num", "x")
    + calls("add multiply divide floor_divide remainder maximum minimum fmax fmin", "x, y")
    + calls("equal not_equal less less_equal greater greater_equal isclose", "x, y")
    + calls("logical_and logical_or logical_xor copysign heaviside", "x, y")
)
NUMBERS = (
    calls("negative positive sign square round conj", "x")
    + calls("subtract", "x, y")
    + """
    xp.clip(x, 1, 3)
    xp.clip(x, None, y)
    xp.clip(x, y, None)
    xp.where(x > y, x, 2)
    xp.isclose(x, y, rtol=0.5, atol=1.0, equal_nan=True)
    """
)
BITS = calls("bitwise_and bitwise_or bitwise_xor bitwise_left_shift bitwise_right_shift", "x, y")
BITS += calls("bitwise_invert", "x")
REAL = (
    calls("sqrt cbrt exp exp2 expm1 log log2 log10 log1p deg2rad rad2deg", "x")
    + calls("sin cos tan asin acos atan sinh cosh tanh asinh acosh atanh", "x")
    + calls("hypot atan2 fmod", "x, y")
)
FLOATS_ONLY = """
    xp.pow(x, y)
    xp.nextafter(x, y)
    xp.reciprocal(x)
    xp.rsqrt(x)  ==>  1 / np.sqrt(x)
    xp.nan_to_num(x, nan=7.0, posinf=8.0, neginf=-9.0)
"""
SMOOTH = (
    calls("abs negative square reciprocal exp exp2 expm1 cbrt sin cos tan atan sinh cosh", "x")
    + calls("tanh asinh sinc deg2rad rad2deg nan_to_num floor round sign", "x")
    + calls("sqrt rsqrt log log2 log10 log1p acosh", "1.5 + x * x")
    + calls("asin acos atanh", "x / 3")
    + calls("add subtract multiply divide remainder fmod maximum minimum fmax fmin", "x, y")
    + calls("hypot atan2 copysign heaviside", "x, y")
    + calls("pow", "x * x, y")
    + calls("clip", "x, -1.0, y")
)


def awkward(dtype):
    if dtype == "bool":
        return np.array([False, True])
    if dtype in INTEGERS:
        limits = np.iinfo(dtype)
        small = [-7, -1] if limits.min < 0 else []
        return np.array([limits.min, *small, 0, 1, 2, 3, 7, limits.max], dtype)
    values = [0.0, 0.25, 0.5, 1.0, 1.5, 2.5, 7.0, np.inf]
    return np.array([*values, *(-v for v in values), np.nan], dtype)


def all_pairs(dtype):
    x, y = np.meshgrid(awkward(dtype), awkward(dtype))
    return {"x": x.ravel(), "y": y.ravel()}


def rows_for(dtype):
    if dtype == "bool":
        return ANY_TYPE + BITS
    return ANY_TYPE + NUMBERS + (BITS if dtype in INTEGERS else REAL + FLOATS_ONLY)


@pytest.mark.parametrize("dtype", DTYPES)
def test_every_pair_of_awkward_values(dtype):
    Table(rows_for(dtype), **all_pairs(dtype)).check_values(modes_for(dtype))


@pytest.mark.parametrize("dtype", ["bool", "uint8", "int16", "int64"])
def test_real_functions_of_integers_give_floats(dtype):
    rows = REAL.replace("xp.fmod(x, y)", "")
    Table(rows, x=sample(9, dtype), y=sample(9, dtype, 1)).check_values(INTERPRET)


@pytest.mark.parametrize("shapes", [((), ()), ((0,), ()), ((2, 0), (1,)), ((3, 1), (4,))])
def test_broadcasting_with_empty_and_0d_tensors(shapes):
    x, y = sample(shapes[0]), sample(shapes[1], seed=1)
    Table(rows_for("float64"), x=x, y=y).check_values(INTERPRET)


def test_zeros_keep_their_signs(mode):
    rows = calls("negative abs floor ceil trunc rint round sqrt nan_to_num deg2rad", "x")
    table = Table(rows, x=[0.0, -0.0, 0.25, -0.25])
    results = evaluate(table.build, *table.arrays, mode=mode)
    for key, want in table.expected().items():
        zeros = want == 0
        assert np.array_equal(np.signbit(results[key][zeros]), np.signbit(want[zeros])), key


def test_rounding_to_decimals_and_sinc():
    rows = """
        xp.round(x, decimals=2)
        xp.round(x, decimals=-1)
        xp.round(i, decimals=-1)
        xp.round(i, decimals=3)
        xp.round(x * 1e300, decimals=20)  ==>  x * 1e300
        xp.sinc(x)
    """
    x = [0.0, 1e-9, 0.125, 0.159, 0.16, -3.14159, 25.5, 1234.567]
    Table(rows, x=x, i=[15, 25, -14, 0, 2**62 // 10 // 1024 * 10240]).check_values()


def test_sinc_has_derivatives_at_zero():
    def derivatives(x):
        slope = ct.grad(ct.sinc(x), x)
        return [slope, ct.grad(slope, x)]

    check(derivatives, [0.0], [0.0, -(np.pi**2) / 3], modes=INTERPRET)


def test_numpy_names():
    rows = calls("absolute arcsin arccos arctan arcsinh arccosh arctanh radians degrees", "x")
    rows += calls("arctan2 power mod true_divide", "x, x + 1")
    rows += calls("left_shift right_shift", "i, 1") + calls("invert", "i")
    Table(rows, x=sample(5), i=sample(5, "int32")).check_values(INTERPRET)


def test_bfloat16_keeps_its_type():
    x = ct.tensor("x", (4,), "bfloat16")
    for key, result in Table(SMOOTH, x=0, y=0).build(x, x).items():
        assert result.dtype == x.dtype, key


def test_derivatives():
    Table(SMOOTH, x=sample((2, 3)), y=sample(3, seed=1)).check_derivatives()


def test_batches():
    Table(rows_for("float64"), x=sample((2, 3)), y=sample(3, seed=1)).check_batches()


@pytest.mark.parametrize("dtype", DTYPES)
def test_astype(dtype):
    rows = "".join(f"xp.astype(x, np.dtype('{other}'))\n" for other in DTYPES)
    Table(rows, x=np.abs(sample(7, dtype))).check_values(INTERPRET)


def test_limits_of_types():
    for dtype in FLOATS:
        for field in ("bits", "eps", "max", "min", "smallest_normal"):
            assert getattr(ct.finfo(dtype), field) == getattr(np.finfo(dtype), field)
    for dtype in INTEGERS:
        for field in ("bits", "max", "min"):
            assert getattr(ct.iinfo(dtype), field) == getattr(np.iinfo(dtype), field)
    assert ct.finfo("bfloat16").eps == 2**-7
    assert ct.finfo("bfloat16").max == 2.0**128 - 2.0**120


def test_kinds_of_types():
    kinds = ["bool", "signed integer", "unsigned integer", "integral", "real floating", "numeric"]
    for dtype in map(np.dtype, DTYPES):
        assert [ct.isdtype(dtype, k) for k in kinds] == [np.isdtype(dtype, k) for k in kinds]


def test_result_type():
    assert ct.result_type("int8", "uint8") == "int16"
    assert ct.result_type(ct.scalar("x", "float32"), 1.5, "int64") == "float32"
    assert ct.result_type("int8", 1.5) == "float64"


def test_refusals():
    rows = """
        xp.bitwise_and(x, x)  ==>  DTypeError bitwise_and: float64
        xp.hypot(x, x[:2])  ==>  ShapeError hypot: [3] with [2]
        xp.isclose(x, x[:2])  ==>  ShapeError isclose: [3] with [2]
        xp.clip(i, 300, 400)  ==>  DTypeError clip: 300 does not fit in int8
        xp.finfo("int8")  ==>  DTypeError finfo: not int8
        xp.iinfo("bool")  ==>  DTypeError iinfo: not bool
    """
    check_refusals(rows, x=sample(3), i=sample(3, "int8"))
