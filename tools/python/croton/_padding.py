"""Padding, with NumPy's ways to give the widths."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from croton import _core, _defaults
from croton._errors import ShapeError, located

if TYPE_CHECKING:
    from croton._typing import ShapeLike, SizeLike, Tensor, TensorLike

__all__ = ["pad"]


def _has_items(value: Any) -> bool:
    return isinstance(value, list | tuple | range) or getattr(value, "ndim", 0) > 0


def _items(value: Any) -> list[Any]:
    return list(value) if _has_items(value) else [value]


def pad(
    x: TensorLike,
    /,
    pad_width: SizeLike | Sequence[ShapeLike],
    mode: str = _defaults.pad.mode,
    *,
    constant_values: TensorLike | None = None,
) -> Tensor:
    """Extends each axis, by one width, a (before, after) pair, or a pair for each axis.

    The mode is "constant", "edge", "reflect", "symmetric" or "wrap".
    """
    rows = _items(pad_width)
    if not any(map(_has_items, rows)):
        rows = [rows] if rows else []
    widths = [_items(row) for row in rows]
    if any(len(row) not in (1, 2) or any(map(_has_items, row)) for row in widths):
        raise located(ShapeError, "pad: give one width, one pair, or a pair for each axis")
    pairs = [(row[0], row[-1]) for row in widths]
    return _core.pad(x, pairs, mode=mode, constant_values=constant_values)
