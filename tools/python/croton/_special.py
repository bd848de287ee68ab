"""The special functions and activations that take only tensors, one line each."""

from croton._tables import binary as _binary
from croton._tables import unary as _unary

relu = _unary("relu", "max(x, 0). Its slope at 0 is 0.")
sigmoid = _unary("sigmoid", "1 / (1 + exp(-x)).")
expit = _unary("expit", "SciPy's name for sigmoid.")
logit = _unary("logit", "log(x / (1 - x)), the inverse of sigmoid.")
log_sigmoid = _unary("log_sigmoid", "log(sigmoid(x)).")
silu = _unary("silu", "x * sigmoid(x).")
log1mexp = _unary("log1mexp", "log(1 - exp(x)), for x <= 0.")
logaddexp = _binary("logaddexp", "log(exp(a) + exp(b)).")
xlogy = _binary("xlogy", "a * log(b), but 0 where a is 0 and b is not NaN.")
xlog1py = _binary("xlog1py", "a * log1p(b), but 0 where a is 0 and b is not NaN.")
erf = _unary("erf", "The error function.")
erfc = _unary("erfc", "1 - erf(x).")
erfcx = _unary("erfcx", "exp(x * x) * erfc(x).")
erfinv = _unary("erfinv", "The inverse of erf.")
erfcinv = _unary("erfcinv", "The inverse of erfc.")
ndtr = _unary("ndtr", "The distribution function of the standard normal.")
ndtri = _unary("ndtri", "The inverse of ndtr.")
log_ndtr = _unary("log_ndtr", "log(ndtr(x)).")
gamma = _unary("gamma", "The gamma function.")
gammaln = _unary("gammaln", "log(abs(gamma(x))).")
digamma = _unary("digamma", "The derivative of gammaln.")
polygamma = _binary("polygamma", "The derivative of digamma of order a, at b.")
betaln = _binary("betaln", "gammaln(a) + gammaln(b) - gammaln(a + b), without the cancellation.")
