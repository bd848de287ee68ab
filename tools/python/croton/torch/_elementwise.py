"""Elementwise operators, activations among them."""

from __future__ import annotations

from typing import Any

import croton as ct
from croton import Tensor
from croton.torch._table import RULES, Result, Rule, pulled_back, rule
from croton.torch._types import as_type, promoted, widened, working


def _arithmetic(function: Rule) -> Rule:
    """With the operands in the result's type, as most of PyTorch's operators take them."""

    def converted(*operands: Any, result: Result, **options: Any) -> Any:
        dtype = working(result.dtype)
        return function(*(x if x is None else as_type(x, dtype) for x in operands), **options)

    return converted


def _rounding(function: Rule) -> Rule:
    return lambda x: function(x) if ct.isdtype(x.dtype, "real floating") else x


def _comparison(function: Rule) -> Rule:
    return lambda a, b: function(*promoted(a, b))


def _plain(function: Rule) -> Rule:
    return lambda *operands: function(*operands)


def _scaled(x: Tensor, factor: Any) -> Tensor:
    return x if isinstance(factor, int | float) and factor == 1 else x * as_type(factor, x.dtype)


def _divide(a: Tensor, b: Tensor, rounding_mode: str | None = None) -> Tensor:
    if rounding_mode == "floor":
        return a // b
    if rounding_mode is None:
        return a / b
    return ct.trunc(a / b) if ct.isdtype(a.dtype, "real floating") else (a - ct.fmod(a, b)) // b


def _clamp(x: Tensor, low: Tensor | None = None, high: Tensor | None = None) -> Tensor:
    x = x if low is None else ct.maximum(x, low)
    return x if high is None else ct.minimum(x, high)


def _sign(x: Tensor) -> Tensor:
    # PyTorch gives 0 for NaN.
    return x if x.dtype == ct.bool else (x > 0).astype(x.dtype) - (x < 0).astype(x.dtype)


_SAME_NAME = """acos acosh asin asinh atan atan2 atanh bitwise_and bitwise_left_shift bitwise_or
    bitwise_right_shift bitwise_xor copysign cos cosh digamma erf erfc erfinv exp exp2 expm1
    floor_divide fmax fmin fmod hypot log log10 log1p log2 logaddexp maximum minimum nextafter pow
    reciprocal relu remainder rsqrt sigmoid silu sin sinc sinh sqrt tan tanh xlogy"""
_ARITHMETIC: dict[str, Rule] = {
    **{name: getattr(ct, name) for name in _SAME_NAME.split()},
    "add": lambda a, b, alpha=1: a + _scaled(b, alpha),
    "sub": lambda a, b, alpha=1: a - _scaled(b, alpha),
    "rsub": lambda a, b, alpha=1: b - _scaled(a, alpha),
    "mul": ct.multiply,
    "div": _divide,
    "neg": ct.negative,
    "sign": _sign,
    "bitwise_not": ct.bitwise_invert,
    "__lshift__": ct.bitwise_left_shift,
    "__rshift__": ct.bitwise_right_shift,
    "clamp": _clamp,
    "clamp_min": ct.maximum,
    "clamp_max": ct.minimum,
    "hardtanh": lambda x, low=-1, high=1: _clamp(x, low, high),
    "leaky_relu": lambda x, slope=0.01: ct.where(x > 0, x, x * slope),
    "lgamma": ct.gammaln,
    "igamma": ct.gammainc,
    "igammac": ct.gammaincc,
    "i0": ct.i0,
    "special_i0e": ct.i0e,
    "special_i1": ct.i1,
    "special_i1e": ct.i1e,
    "special_bessel_j0": ct.j0,
    "special_bessel_j1": ct.j1,
    "special_erfcx": ct.erfcx,
    "special_log_ndtr": ct.log_ndtr,
    "special_ndtri": ct.ndtri,
    "special_xlog1py": ct.xlog1py,
    "sigmoid_backward": lambda grad, y: grad * ct.conj((1 - y) * y),
    "tanh_backward": lambda grad, y: grad * ct.conj(1 - y * y),
    "silu_backward": lambda grad, x: pulled_back(ct.silu, grad, x)[0],
    "threshold_backward": lambda grad, x, threshold: ct.where(x <= threshold, 0, grad),
}
_COMPARISONS = {
    "eq": ct.equal,
    "ne": ct.not_equal,
    "lt": ct.less,
    "le": ct.less_equal,
    "gt": ct.greater,
    "ge": ct.greater_equal,
}
_IN_OWN_TYPE = "abs isinf isnan logical_and logical_not logical_or logical_xor signbit"

# Decompositions end in PyTorch's "prims", of which the elementwise ones have the same names.
for _name, _rule in [
    *((name, _arithmetic(function)) for name, function in _ARITHMETIC.items()),
    *((name, _comparison(function)) for name, function in _COMPARISONS.items()),
    *((name, _rounding(getattr(ct, name))) for name in ("ceil", "floor", "trunc")),
    *((name, _plain(getattr(ct, name))) for name in _IN_OWN_TYPE.split()),
]:
    RULES[_name] = RULES[f"prims.{_name}"] = _rule
RULES["prims.div"] = _arithmetic(
    lambda a, b: _divide(a, b, "trunc" if ct.isdtype(a.dtype, "integral") else None)
)
# PyTorch writes this one after decomposing, where it turns a symbolic float into a tensor.
RULES["true_divide.Tensor"] = RULES["div"]
RULES["prims.isfinite"] = _plain(ct.isfinite)


@rule("round prims.round")
def _round(x: Tensor, decimals: int = 0) -> Tensor:
    return ct.round(widened(x), decimals)


@rule("where prims.where")
def _where(condition: Tensor, a: Any, b: Any, *, result: Result) -> Tensor:
    return ct.where(condition.astype(ct.bool), as_type(a, result.dtype), as_type(b, result.dtype))


@rule("masked_fill")
def _masked_fill(x: Tensor, mask: Tensor, value: Any, *, result: Result) -> Tensor:
    return _where(mask, value, x, result=result)


@rule("polygamma")
def _polygamma(order: int, x: Tensor, *, result: Result) -> Tensor:
    x = x.astype(working(result.dtype))
    return ct.polygamma(order, x) if order else ct.digamma(x)


@rule("gelu")
def _gelu(x: Tensor, approximate: str = "none") -> Tensor:
    return ct.gelu(widened(x), approximate == "tanh")


@rule("gelu_backward")
def _gelu_backward(grad: Tensor, x: Tensor, approximate: str = "none") -> Any:
    return pulled_back(lambda x: _gelu(x, approximate), widened(grad), widened(x))[0]


@rule("elu")
def _elu(x: Tensor, alpha: float = 1, scale: float = 1, input_scale: float = 1) -> Tensor:
    x = widened(x)
    return ct.where(x > 0, x * scale, ct.expm1(x * input_scale) * (alpha * scale))
