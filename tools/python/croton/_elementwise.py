"""Elementwise functions, which broadcast and promote."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from croton import _core
from croton._size import Size
from croton._tables import binary, unary

if TYPE_CHECKING:
    from croton._typing import Tensor, TensorLike

__all__ = [
    "abs", "absolute", "acos", "acosh", "add", "arccos", "arccosh", "arcsin", "arcsinh", "arctan",
    "arctan2", "arctanh", "asin", "asinh", "atan", "atan2", "atanh", "bitwise_and",
    "bitwise_invert", "bitwise_left_shift", "bitwise_or", "bitwise_right_shift", "bitwise_xor",
    "cbrt", "ceil", "clip", "conj", "copysign", "cos", "cosh", "deg2rad", "degrees", "divide",
    "equal", "exp", "exp2", "expm1", "floor", "floor_divide", "fmax", "fmin", "fmod", "greater",
    "greater_equal", "heaviside", "hypot", "imag", "invert", "isclose", "isfinite", "isinf",
    "isnan", "isneginf", "isposinf", "left_shift", "less", "less_equal", "log", "log1p", "log2",
    "log10", "logical_and", "logical_not", "logical_or", "logical_xor", "maximum", "minimum", "mod",
    "multiply", "nan_to_num", "negative", "nextafter", "not_equal", "positive", "pow", "power",
    "rad2deg", "radians", "real", "reciprocal", "remainder", "right_shift", "rint", "round",
    "rsqrt", "sign", "signbit", "sin", "sinc", "sinh", "sqrt", "square", "subtract", "tan", "tanh",
    "true_divide", "trunc", "where",
]  # fmt: skip

add = binary("add", "a + b.")
subtract = binary("subtract", "a - b.")
multiply = binary("multiply", "a * b.")
divide = binary("divide", "a / b. Integers give floats.")
floor_divide = binary("floor_divide", "a // b. An integer over zero gives 0.")
remainder = binary("remainder", "a % b, with the sign of b.")
fmod = binary("fmod", "The remainder of a / b, with the sign of a.")
pow = binary("pow", "a ** b.")
negative = unary("negative", "-x.")
positive = unary("positive", "+x.")
abs = unary("abs", "The absolute value. Its slope at 0 is 0.")
sign = unary("sign", "-1, 0 or 1, and NaN for NaN.")
square = unary("square", "x * x.")
reciprocal = unary("reciprocal", "1 / x.")
copysign = binary("copysign", "The magnitude of a with the sign of b.")
nextafter = binary("nextafter", "The float next to a, toward b.")
heaviside = binary(
    "heaviside", "0 where a is negative, b where it is 0, and 1 where it is positive."
)

sqrt = unary("sqrt", "The square root.")
rsqrt = unary("rsqrt", "1 / sqrt(x).")
cbrt = unary("cbrt", "The cube root.")
exp = unary("exp", "e ** x.")
exp2 = unary("exp2", "2 ** x.")
expm1 = unary("expm1", "exp(x) - 1, accurate near 0.")
log = unary("log", "The natural logarithm.")
log2 = unary("log2", "The logarithm to base 2.")
log10 = unary("log10", "The logarithm to base 10.")
log1p = unary("log1p", "log(1 + x), accurate near 0.")
hypot = binary("hypot", "sqrt(a * a + b * b), without overflow.")

sin = unary("sin", "The sine.")
cos = unary("cos", "The cosine.")
tan = unary("tan", "The tangent.")
asin = unary("asin", "The inverse sine.")
acos = unary("acos", "The inverse cosine.")
atan = unary("atan", "The inverse tangent.")
atan2 = binary("atan2", "The angle of the point (b, a).")
sinh = unary("sinh", "The hyperbolic sine.")
cosh = unary("cosh", "The hyperbolic cosine.")
tanh = unary("tanh", "The hyperbolic tangent.")
asinh = unary("asinh", "The inverse hyperbolic sine.")
acosh = unary("acosh", "The inverse hyperbolic cosine.")
atanh = unary("atanh", "The inverse hyperbolic tangent.")
sinc = unary("sinc", "sin(pi x) / (pi x).")
deg2rad = unary("deg2rad", "Degrees as radians.")
rad2deg = unary("rad2deg", "Radians as degrees.")

floor = unary("floor", "Rounds down.")
ceil = unary("ceil", "Rounds up.")
trunc = unary("trunc", "Rounds toward 0.")
rint = unary("rint", "Rounds to a whole float, with halves to the even one.")

equal = binary("equal", "a == b.")
not_equal = binary("not_equal", "a != b.")
less = binary("less", "a < b.")
less_equal = binary("less_equal", "a <= b.")
greater = binary("greater", "a > b.")
greater_equal = binary("greater_equal", "a >= b.")
fmax = binary("fmax", "The larger, preferring a number to NaN.")
fmin = binary("fmin", "The smaller, preferring a number to NaN.")
isnan = unary("isnan", "Whether x is NaN.")
isinf = unary("isinf", "Whether x is infinite.")
isposinf = unary("isposinf", "Whether x is plus infinity.")
isneginf = unary("isneginf", "Whether x is minus infinity.")
isfinite = unary("isfinite", "Whether x is neither infinite nor NaN.")
signbit = unary("signbit", "Whether the sign bit is set, as it is for -0.0.")

logical_and = binary("logical_and", "Whether neither is 0.")
logical_or = binary("logical_or", "Whether either is not 0.")
logical_xor = binary("logical_xor", "Whether just one is not 0.")
logical_not = unary("logical_not", "Whether x is 0.")
bitwise_and = binary("bitwise_and", "a & b.")
bitwise_or = binary("bitwise_or", "The bits set in either.")
bitwise_xor = binary("bitwise_xor", "a ^ b.")
bitwise_invert = unary("bitwise_invert", "~x.")
bitwise_left_shift = binary("bitwise_left_shift", "a << b.")
bitwise_right_shift = binary("bitwise_right_shift", "a >> b.")

real = unary("real", "x, since tensors are real.")
imag = unary("imag", "Zeros, since tensors are real.")
conj = unary("conj", "x, since tensors are real.")

# NumPy's other names.
absolute, power, mod, true_divide = abs, pow, remainder, divide
arcsin, arccos, arctan, arctan2 = asin, acos, atan, atan2
arcsinh, arccosh, arctanh = asinh, acosh, atanh
radians, degrees = deg2rad, rad2deg
invert, left_shift, right_shift = bitwise_invert, bitwise_left_shift, bitwise_right_shift


def _are_sizes(a: object, b: object) -> bool:
    return {type(a), type(b)} in ({Size}, {Size, int})


def maximum(a: TensorLike, b: TensorLike, /) -> Any:
    """The larger, or NaN if either is. Of a Size and another or an int, a Size."""
    return _core.Size_maximum(a, b) if _are_sizes(a, b) else _core.maximum(a, b)


def minimum(a: TensorLike, b: TensorLike, /) -> Any:
    """The smaller, or NaN if either is. Of a Size and another or an int, a Size."""
    return _core.Size_minimum(a, b) if _are_sizes(a, b) else _core.minimum(a, b)


def where(condition: TensorLike, if_true: TensorLike, if_false: TensorLike, /) -> Tensor:
    """Chooses elements. The branch not taken adds exactly 0 to derivatives, even if it is NaN."""
    return _core.where(condition, if_true, if_false)


def round(x: TensorLike, /, decimals: int = 0) -> Tensor:
    """Rounds, with halves to the even neighbour."""
    return _core.round(x, decimals=decimals)


def clip(x: TensorLike, /, min: TensorLike | None = None, max: TensorLike | None = None) -> Tensor:
    """Limits x to a range. Either bound may be left out."""
    return _core.clip(x, min, max)


def isclose(
    a: TensorLike, b: TensorLike, /, rtol: float = 1e-5, atol: float = 1e-8, equal_nan: bool = False
) -> Tensor:
    """Whether abs(a - b) <= atol + rtol * abs(b)."""
    return _core.isclose(a, b, rtol=rtol, atol=atol, equal_nan=equal_nan)


def nan_to_num(
    x: TensorLike, /, *, nan: float = 0.0, posinf: float | None = None, neginf: float | None = None
) -> Tensor:
    """Replaces NaN, and infinities, by default with the type's finite limits."""
    return _core.nan_to_num(x, nan=nan, posinf=posinf, neginf=neginf)
