"""Padding, with NumPy's ways to give the widths."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from croton import _core, _defaults
from croton._errors import ShapeError, located

if TYPE_CHECKING:
    from croton._typing import ShapeLike, SizeLike, Tensor, TensorLike

__all__ = ["pad"]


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
    widths = np.array(pad_width, object, ndmin=2)
    if widths.ndim > 2 or (widths.size and widths.shape[1] > 2):
        raise located(ShapeError, "pad: give one width, one pair, or a pair for each axis")
    pairs = [(row[0], row[-1]) for row in widths if row.size]
    return _core.pad(x, pairs, mode=mode, constant_values=constant_values)
