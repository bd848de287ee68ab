"""Special functions and activations, accurate in their tails."""

from __future__ import annotations

from typing import TYPE_CHECKING

from croton import _core
from croton._tables import binary, unary

if TYPE_CHECKING:
    from croton._typing import Axes, Tensor, TensorLike

__all__ = [
    "betaln", "cross_entropy", "digamma", "elu", "erf", "erfc", "erfcinv", "erfcx", "erfinv",
    "expit", "gamma", "gammaln", "gelu", "leaky_relu", "log1mexp", "log_ndtr", "log_sigmoid",
    "log_softmax", "logaddexp", "logit", "ndtr", "ndtri", "polygamma", "relu", "sigmoid", "silu",
    "softmax", "softplus", "xlog1py", "xlogy",
]  # fmt: skip

relu = unary("relu", "max(x, 0). Its slope at 0 is 0.")
sigmoid = unary("sigmoid", "1 / (1 + exp(-x)).")
expit = unary("expit", "SciPy's name for sigmoid.")
logit = unary("logit", "log(x / (1 - x)), the inverse of sigmoid.")
log_sigmoid = unary("log_sigmoid", "log(sigmoid(x)).")
silu = unary("silu", "x * sigmoid(x).")
log1mexp = unary("log1mexp", "log(1 - exp(x)), for x <= 0.")
logaddexp = binary("logaddexp", "log(exp(a) + exp(b)).")
xlogy = binary("xlogy", "a * log(b), but 0 where a is 0 and b is not NaN.")
xlog1py = binary("xlog1py", "a * log1p(b), but 0 where a is 0 and b is not NaN.")
erf = unary("erf", "The error function.")
erfc = unary("erfc", "1 - erf(x).")
erfcx = unary("erfcx", "exp(x * x) * erfc(x).")
erfinv = unary("erfinv", "The inverse of erf.")
erfcinv = unary("erfcinv", "The inverse of erfc.")
ndtr = unary("ndtr", "The distribution function of the standard normal.")
ndtri = unary("ndtri", "The inverse of ndtr.")
log_ndtr = unary("log_ndtr", "log(ndtr(x)).")
gamma = unary("gamma", "The gamma function.")
gammaln = unary("gammaln", "log(abs(gamma(x))).")
digamma = unary("digamma", "The derivative of gammaln.")
polygamma = binary("polygamma", "The derivative of digamma of order a, at b.")
betaln = binary("betaln", "gammaln(a) + gammaln(b) - gammaln(a + b), without the cancellation.")


def softplus(x: TensorLike, /, beta: float = 1.0) -> Tensor:
    """log(1 + exp(beta * x)) / beta."""
    return _core.softplus(x, beta=beta)


def gelu(x: TensorLike, /, approximate: bool = False) -> Tensor:
    """x * ndtr(x), or with `approximate` the usual tanh formula."""
    return _core.gelu(x, approximate=approximate)


def leaky_relu(x: TensorLike, /, negative_slope: float = 0.01) -> Tensor:
    """x where it is positive, else negative_slope * x."""
    return _core.leaky_relu(x, negative_slope=negative_slope)


def elu(x: TensorLike, /, alpha: float = 1.0) -> Tensor:
    """x where it is positive, else alpha * expm1(x)."""
    return _core.elu(x, alpha=alpha)


def softmax(x: TensorLike, /, axis: Axes = -1) -> Tensor:
    """exp(x), scaled to sum to 1 along the axes."""
    return _core.softmax(x, axis=axis)


def log_softmax(x: TensorLike, /, axis: Axes = -1) -> Tensor:
    """log(softmax(x))."""
    return _core.log_softmax(x, axis=axis)


def cross_entropy(logits: TensorLike, labels: TensorLike) -> Tensor:
    """One loss per row of `logits`, whose last axis runs over the classes.

    Integer labels have one axis fewer, and a negative one gives 0. Float labels are probabilities.
    """
    return _core.cross_entropy(logits, labels)
