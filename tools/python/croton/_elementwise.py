"""The two elementwise functions that also take sizes."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from croton import _core
from croton._size import Size

if TYPE_CHECKING:
    from croton._typing import TensorLike

__all__ = ["maximum", "minimum"]


def _are_sizes(a: object, b: object) -> bool:
    return {type(a), type(b)} in ({Size}, {Size, int})


def maximum(a: TensorLike, b: TensorLike, /) -> Any:
    """The larger, or NaN if either is. Of a Size and another or an int, a Size."""
    return _core.Size_maximum(a, b) if _are_sizes(a, b) else _core.maximum(a, b)


def minimum(a: TensorLike, b: TensorLike, /) -> Any:
    """The smaller, or NaN if either is. Of a Size and another or an int, a Size."""
    return _core.Size_minimum(a, b) if _are_sizes(a, b) else _core.minimum(a, b)
