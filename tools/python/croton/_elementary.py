"""The elementary functions that take only tensors, one line each."""

from croton._tables import binary as _binary
from croton._tables import unary as _unary

# `tools/dev names` writes these from the scalar rows.
abs = _unary("abs", "The absolute value. Its slope at 0 is 0.")
acos = _unary("acos", "The inverse cosine.")
acosh = _unary("acosh", "The inverse hyperbolic cosine.")
asin = _unary("asin", "The inverse sine.")
asinh = _unary("asinh", "The inverse hyperbolic sine.")
atan = _unary("atan", "The inverse tangent.")
atan2 = _binary("atan2", "The angle of the point (b, a).")
atanh = _unary("atanh", "The inverse hyperbolic tangent.")
cbrt = _unary("cbrt", "The cube root.")
ceil = _unary("ceil", "Rounds up.")
copysign = _binary("copysign", "The magnitude of a with the sign of b.")
cos = _unary("cos", "The cosine.")
cosh = _unary("cosh", "The hyperbolic cosine.")
exp = _unary("exp", "e ** x.")
exp2 = _unary("exp2", "2 ** x.")
expm1 = _unary("expm1", "exp(x) - 1, accurate near 0.")
floor = _unary("floor", "Rounds down.")
floor_divide = _binary("floor_divide", "a // b. An integer over zero gives 0.")
fmod = _binary("fmod", "The remainder of a / b, with the sign of a.")
hypot = _binary("hypot", "sqrt(a * a + b * b), without overflow.")
log = _unary("log", "The natural logarithm.")
log10 = _unary("log10", "The logarithm to base 10.")
log1p = _unary("log1p", "log(1 + x), accurate near 0.")
log2 = _unary("log2", "The logarithm to base 2.")
pow = _binary("pow", "a ** b.")
rint = _unary("rint", "Rounds to a whole float, with halves to the even one.")
sign = _unary("sign", "-1, 0 or 1, and NaN for NaN.")
sin = _unary("sin", "The sine.")
sinh = _unary("sinh", "The hyperbolic sine.")
sqrt = _unary("sqrt", "The square root.")
tan = _unary("tan", "The tangent.")
tanh = _unary("tanh", "The hyperbolic tangent.")
trunc = _unary("trunc", "Rounds toward 0.")
# End of the rows.

add = _binary("add", "a + b.")
subtract = _binary("subtract", "a - b.")
multiply = _binary("multiply", "a * b.")
divide = _binary("divide", "a / b. Integers give floats.")
remainder = _binary("remainder", "a % b, with the sign of b.")
negative = _unary("negative", "-x.")
positive = _unary("positive", "+x.")
square = _unary("square", "x * x.")
reciprocal = _unary("reciprocal", "1 / x.")
nextafter = _binary("nextafter", "The float next to a, toward b.")
heaviside = _binary(
    "heaviside", "0 where a is negative, b where it is 0, and 1 where it is positive."
)

rsqrt = _unary("rsqrt", "1 / sqrt(x).")

sinc = _unary("sinc", "sin(pi x) / (pi x).")
deg2rad = _unary("deg2rad", "Degrees as radians.")
rad2deg = _unary("rad2deg", "Radians as degrees.")

equal = _binary("equal", "a == b.")
not_equal = _binary("not_equal", "a != b.")
less = _binary("less", "a < b.")
less_equal = _binary("less_equal", "a <= b.")
greater = _binary("greater", "a > b.")
greater_equal = _binary("greater_equal", "a >= b.")
fmax = _binary("fmax", "The larger, preferring a number to NaN.")
fmin = _binary("fmin", "The smaller, preferring a number to NaN.")
isnan = _unary("isnan", "Whether x is NaN.")
isinf = _unary("isinf", "Whether x is infinite.")
isposinf = _unary("isposinf", "Whether x is plus infinity.")
isneginf = _unary("isneginf", "Whether x is minus infinity.")
isfinite = _unary("isfinite", "Whether x is neither infinite nor NaN.")
signbit = _unary("signbit", "Whether the sign bit is set, as it is for -0.0.")

logical_and = _binary("logical_and", "Whether neither is 0.")
logical_or = _binary("logical_or", "Whether either is not 0.")
logical_xor = _binary("logical_xor", "Whether just one is not 0.")
logical_not = _unary("logical_not", "Whether x is 0.")
bitwise_and = _binary("bitwise_and", "a & b.")
bitwise_or = _binary("bitwise_or", "The bits set in either.")
bitwise_xor = _binary("bitwise_xor", "a ^ b.")
bitwise_invert = _unary("bitwise_invert", "~x.")
bitwise_left_shift = _binary("bitwise_left_shift", "a << b.")
bitwise_right_shift = _binary("bitwise_right_shift", "a >> b.")

real = _unary("real", "x, since tensors are real.")
imag = _unary("imag", "Zeros, since tensors are real.")
conj = _unary("conj", "x, since tensors are real.")

# NumPy's other names.
absolute, power, mod, true_divide = abs, pow, remainder, divide
arcsin, arccos, arctan, arctan2 = asin, acos, atan, atan2
arcsinh, arccosh, arctanh = asinh, acosh, atanh
radians, degrees = deg2rad, rad2deg
invert, left_shift, right_shift = bitwise_invert, bitwise_left_shift, bitwise_right_shift
