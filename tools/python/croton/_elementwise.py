"""The elementwise functions that have options, or also take sizes."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from croton import _core, _defaults
from croton._size import Size

if TYPE_CHECKING:
    from croton._typing import Tensor, TensorLike

__all__ = ["clip", "isclose", "maximum", "minimum", "nan_to_num", "round", "where"]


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


def round(x: TensorLike, /, decimals: int = _defaults.round.decimals) -> Tensor:
    """Rounds, with halves to the even neighbour."""
    return _core.round(x, decimals=decimals)


def clip(x: TensorLike, /, min: TensorLike | None = None, max: TensorLike | None = None) -> Tensor:
    """Limits x to a range. Either bound may be left out."""
    return _core.clip(x, min, max)


def isclose(
    a: TensorLike,
    b: TensorLike,
    /,
    rtol: float = _defaults.isclose.rtol,
    atol: float = _defaults.isclose.atol,
    equal_nan: bool = _defaults.isclose.equal_nan,
) -> Tensor:
    """Whether abs(a - b) <= atol + rtol * abs(b)."""
    return _core.isclose(a, b, rtol=rtol, atol=atol, equal_nan=equal_nan)


def nan_to_num(
    x: TensorLike,
    /,
    *,
    nan: float = _defaults.nan_to_num.nan,
    posinf: float | None = None,
    neginf: float | None = None,
) -> Tensor:
    """Replaces NaN, and infinities, by default with the type's finite limits."""
    return _core.nan_to_num(x, nan=nan, posinf=posinf, neginf=neginf)
