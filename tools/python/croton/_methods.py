"""Gives the classes of the lower layers those methods that the higher ones define."""

from croton._drawing import notebook_svg
from croton._function import Function
from croton._indexing import nonzero, take
from croton._manipulation import astype, diagonal, ravel, repeat, squeeze, swapaxes
from croton._moments import std, var
from croton._ordering import argsort, cumprod, cumsum
from croton._pickling import deep_copy, reduce_shared
from croton._products import dot
from croton._reductions import all, any, argmax, argmin, max, mean, min, prod, sum, trace
from croton._rounding import clip, round
from croton._tensor import Shared, Tensor

# `x.sum(axis)` is `sum(x, axis)`.
_SAME_NAME = (
    all, any, argmax, argmin, argsort, astype, clip, cumprod, cumsum, diagonal, dot, max, mean, min,
    nonzero, prod, ravel, repeat, round, squeeze, std, sum, swapaxes, take, trace, var,
)  # fmt: skip
_METHODS = [
    *((Tensor, function.__name__, function) for function in _SAME_NAME),
    (Tensor, "flatten", ravel),
    (Tensor, "__deepcopy__", deep_copy),
    (Shared, "__reduce__", reduce_shared),
    (Tensor, "_repr_svg_", notebook_svg),
    (Function, "_repr_svg_", notebook_svg),
]


def attach() -> None:
    for owner, name, function in _METHODS:
        setattr(owner, name, function)
