"""Reductions, by default over all axes. `keepdims` leaves each in place with size 1."""

from __future__ import annotations

from typing import TYPE_CHECKING

from croton import _core

if TYPE_CHECKING:
    from croton._typing import Axes, DTypeLike, Tensor, TensorLike

__all__ = [
    "all", "any", "argmax", "argmin", "average", "count_nonzero", "logsumexp", "max", "mean", "min",
    "nanmean", "nansum", "prod", "std", "sum", "trace", "var",
]  # fmt: skip


def sum(
    x: TensorLike, /, axis: Axes = None, dtype: DTypeLike | None = None, *, keepdims: bool = False
) -> Tensor:
    """The sum. By default, bools and integers are widened to 64 bits."""
    return _core.sum(x, axis=axis, dtype=dtype, keepdims=keepdims)


def prod(
    x: TensorLike, /, axis: Axes = None, dtype: DTypeLike | None = None, *, keepdims: bool = False
) -> Tensor:
    """The product. By default, bools and integers are widened to 64 bits."""
    return _core.prod(x, axis=axis, dtype=dtype, keepdims=keepdims)


def nansum(
    x: TensorLike, /, axis: Axes = None, dtype: DTypeLike | None = None, *, keepdims: bool = False
) -> Tensor:
    """The sum, leaving NaN out."""
    return _core.nansum(x, axis=axis, dtype=dtype, keepdims=keepdims)


def trace(x: TensorLike, /, offset: int = 0, axis1: int = 0, axis2: int = 1) -> Tensor:
    """The sum along a diagonal."""
    return _core.trace(x, offset=offset, axis1=axis1, axis2=axis2)


def max(x: TensorLike, /, axis: Axes = None, *, keepdims: bool = False) -> Tensor:
    """The largest element, or NaN if there is one. Ties share the gradient."""
    return _core.max(x, axis=axis, keepdims=keepdims)


def min(x: TensorLike, /, axis: Axes = None, *, keepdims: bool = False) -> Tensor:
    """The smallest element, or NaN if there is one. Ties share the gradient."""
    return _core.min(x, axis=axis, keepdims=keepdims)


def argmax(x: TensorLike, /, axis: int | None = None, *, keepdims: bool = False) -> Tensor:
    """The position of the first NaN, or else of the first largest element."""
    return _core.argmax(x, axis=axis, keepdims=keepdims)


def argmin(x: TensorLike, /, axis: int | None = None, *, keepdims: bool = False) -> Tensor:
    """The position of the first NaN, or else of the first smallest element."""
    return _core.argmin(x, axis=axis, keepdims=keepdims)


def all(x: TensorLike, /, axis: Axes = None, *, keepdims: bool = False) -> Tensor:
    """Whether no element is 0."""
    return _core.all(x, axis=axis, keepdims=keepdims)


def any(x: TensorLike, /, axis: Axes = None, *, keepdims: bool = False) -> Tensor:
    """Whether some element is not 0."""
    return _core.any(x, axis=axis, keepdims=keepdims)


def count_nonzero(x: TensorLike, /, axis: Axes = None, *, keepdims: bool = False) -> Tensor:
    """The number of elements that are not 0."""
    return _core.count_nonzero(x, axis=axis, keepdims=keepdims)


def mean(x: TensorLike, /, axis: Axes = None, *, keepdims: bool = False) -> Tensor:
    """The arithmetic mean."""
    return _core.mean(x, axis=axis, keepdims=keepdims)


def nanmean(x: TensorLike, /, axis: Axes = None, *, keepdims: bool = False) -> Tensor:
    """The mean, leaving NaN out."""
    return _core.nanmean(x, axis=axis, keepdims=keepdims)


def average(
    x: TensorLike,
    /,
    axis: Axes = None,
    weights: TensorLike | None = None,
    *,
    keepdims: bool = False,
) -> Tensor:
    """The weighted mean. The weights have x's shape, or that of the axes."""
    return _core.average(x, axis=axis, weights=weights, keepdims=keepdims)


def logsumexp(x: TensorLike, /, axis: Axes = None, *, keepdims: bool = False) -> Tensor:
    """log(sum(exp(x))), without overflow."""
    return _core.logsumexp(x, axis=axis, keepdims=keepdims)


def var(
    x: TensorLike,
    /,
    axis: Axes = None,
    *,
    correction: float = 0,
    ddof: float = 0,
    keepdims: bool = False,
) -> Tensor:
    """The variance. The divisor is the count less `correction`, or NumPy's `ddof`."""
    return _core.var(x, axis=axis, correction=correction or ddof, keepdims=keepdims)


def std(
    x: TensorLike,
    /,
    axis: Axes = None,
    *,
    correction: float = 0,
    ddof: float = 0,
    keepdims: bool = False,
) -> Tensor:
    """The standard deviation. The divisor is the count less `correction`, or NumPy's `ddof`."""
    return _core.std(x, axis=axis, correction=correction or ddof, keepdims=keepdims)
