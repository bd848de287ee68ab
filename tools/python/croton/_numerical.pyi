"""NumPy's everyday statistics and numerical helpers."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Literal

from croton import _core

if TYPE_CHECKING:
    from croton._typing import Axes, Tensor, TensorLike

__all__ = [
    "allclose", "argwhere", "convolve", "corrcoef", "cov", "flatnonzero", "isin", "logcumsumexp",
    "nanmax", "nanmin", "polyval", "ptp", "select", "trapezoid",
]  # fmt: skip


def allclose(
    a: TensorLike, b: TensorLike, /, rtol: float = 1e-5, atol: float = 1e-8, equal_nan: bool = False
) -> Tensor:
    """Whether `isclose` holds everywhere."""
    return _core.allclose(a, b, rtol=rtol, atol=atol, equal_nan=equal_nan)


def isin(x: TensorLike, candidates: TensorLike, /, *, invert: bool = False) -> Tensor:
    """Whether each element of `x` is among `candidates`."""
    return _core.isin(x, candidates, invert=invert)


def select(
    condlist: Sequence[TensorLike], choicelist: Sequence[TensorLike], default: TensorLike = 0
) -> Tensor:
    """The choice of the first condition that holds, and `default` where none does."""
    return _core.select(condlist, choicelist, default)


def argwhere(x: TensorLike, /) -> Tensor:
    """The positions of the elements that are not 0, one per row."""
    return _core.argwhere(x)


def flatnonzero(x: TensorLike, /) -> Tensor:
    """The positions in the flattened tensor of the elements that are not 0."""
    return _core.flatnonzero(x)


def nanmax(x: TensorLike, /, axis: Axes = None, *, keepdims: bool = False) -> Tensor:
    """The largest element, leaving NaN out unless there is nothing else."""
    return _core.nanmax(x, axis=axis, keepdims=keepdims)


def nanmin(x: TensorLike, /, axis: Axes = None, *, keepdims: bool = False) -> Tensor:
    """The smallest element, leaving NaN out unless there is nothing else."""
    return _core.nanmin(x, axis=axis, keepdims=keepdims)


def ptp(x: TensorLike, /, axis: Axes = None, *, keepdims: bool = False) -> Tensor:
    """The largest element less the smallest."""
    return _core.ptp(x, axis=axis, keepdims=keepdims)


def cov(x: TensorLike, /, *, rowvar: bool = True, ddof: float = 1) -> Tensor:
    """The covariance matrix of the rows, or else of the columns. A vector gives its variance."""
    return _core.cov(x, rowvar=rowvar, ddof=ddof)


def corrcoef(x: TensorLike, /, *, rowvar: bool = True) -> Tensor:
    """The correlation matrix of the rows, or else of the columns."""
    return _core.corrcoef(x, rowvar=rowvar)


def logcumsumexp(x: TensorLike, /, axis: int = -1) -> Tensor:
    """log(cumsum(exp(x))), without overflow."""
    return _core.logcumsumexp(x, axis=axis)


def trapezoid(
    y: TensorLike, /, x: TensorLike | None = None, dx: float = 1.0, axis: int = -1
) -> Tensor:
    """The integral by the trapezoidal rule, over the positions `x` or else at the spacing `dx`."""
    return _core.trapezoid(y, x, dx=dx, axis=axis)


def polyval(coefficients: TensorLike, x: TensorLike, /) -> Tensor:
    """The polynomial at `x`. The first coefficient is that of the highest power."""
    return _core.polyval(coefficients, x)


def convolve(
    a: TensorLike, b: TensorLike, /, mode: Literal["full", "same", "valid"] = "full"
) -> Tensor:
    """The convolution of two vectors that are not empty."""
    return _core.convolve(a, b, mode=mode)
