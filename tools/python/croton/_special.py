"""The special functions and activations that take only tensors, one line each."""

from croton._tables import binary as _binary
from croton._tables import unary as _unary

# `tools/dev names` writes these from the scalar rows.
betaln = _binary("betaln", "gammaln(a) + gammaln(b) - gammaln(a + b), without the cancellation.")
digamma = _unary("digamma", "The derivative of gammaln.")
erf = _unary("erf", "The error function.")
erfc = _unary("erfc", "1 - erf(x).")
erfcinv = _unary("erfcinv", "The inverse of erfc.")
erfcx = _unary("erfcx", "exp(x * x) * erfc(x).")
erfinv = _unary("erfinv", "The inverse of erf.")
gamma = _unary("gamma", "The gamma function.")
gammaln = _unary("gammaln", "log(abs(gamma(x))).")
log1mexp = _unary("log1mexp", "log(1 - exp(x)), for x <= 0.")
log_ndtr = _unary("log_ndtr", "log(ndtr(x)).")
logaddexp = _binary("logaddexp", "log(exp(a) + exp(b)).")
logit = _unary("logit", "log(x / (1 - x)), the inverse of sigmoid.")
ndtr = _unary("ndtr", "The distribution function of the standard normal.")
ndtri = _unary("ndtri", "The inverse of ndtr.")
polygamma = _binary(
    "polygamma", "The derivative of digamma of order a, at b. NaN unless a is 0, 1, 2, ..."
)
sigmoid = _unary("sigmoid", "1 / (1 + exp(-x)).")
xlog1py = _binary("xlog1py", "a * log1p(b), but 0 where a is 0 and b is not NaN.")
xlogy = _binary("xlogy", "a * log(b), but 0 where a is 0 and b is not NaN.")
# End of the rows.

relu = _unary("relu", "max(x, 0). Its slope at 0 is 0.")
expit = _unary("expit", "SciPy's name for sigmoid.")
log_sigmoid = _unary("log_sigmoid", "log(sigmoid(x)).")
silu = _unary("silu", "x * sigmoid(x).")
