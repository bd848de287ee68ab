"""The variance and the standard deviation, whose correction has two names."""

from __future__ import annotations

from typing import TYPE_CHECKING

from croton import _core, _defaults

if TYPE_CHECKING:
    from croton._typing import Axes, Tensor, TensorLike

__all__ = ["std", "var"]


def var(
    x: TensorLike,
    /,
    axis: Axes = None,
    *,
    correction: float = _defaults.var.correction,
    ddof: float = _defaults.var.correction,
    keepdims: bool = _defaults.var.keepdims,
) -> Tensor:
    """The variance. The divisor is the count less `correction`, or NumPy's `ddof`."""
    return _core.var(x, axis=axis, correction=correction or ddof, keepdims=keepdims)


def std(
    x: TensorLike,
    /,
    axis: Axes = None,
    *,
    correction: float = _defaults.std.correction,
    ddof: float = _defaults.std.correction,
    keepdims: bool = _defaults.std.keepdims,
) -> Tensor:
    """The standard deviation. The divisor is the count less `correction`, or NumPy's `ddof`."""
    return _core.std(x, axis=axis, correction=correction or ddof, keepdims=keepdims)
