"""Reshaping, joining and rearranging."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

import numpy as np

from croton import _core
from croton._errors import ShapeError, located
from croton._inspection import Device, check_device

if TYPE_CHECKING:
    from croton._typing import (
        Axes,
        DTypeLike,
        PerAxis,
        ShapeLike,
        Size,
        SizeLike,
        Tensor,
        TensorLike,
    )

__all__ = [
    "astype", "atleast_1d", "atleast_2d", "atleast_3d", "broadcast_arrays", "broadcast_shapes",
    "broadcast_to", "column_stack", "concat", "concatenate", "diagonal", "diff", "expand_dims",
    "flatten", "flip", "hstack", "matrix_transpose", "moveaxis", "pad", "permute_dims", "ravel",
    "repeat", "reshape", "roll", "sliding_window_view", "split", "squeeze", "stack", "swapaxes",
    "tile", "transpose", "unstack", "vstack",
]  # fmt: skip


def astype(
    x: TensorLike, /, dtype: DTypeLike, *, copy: bool = True, device: Device = None
) -> Tensor:
    """Converts the elements. `copy` has no effect, since tensors are immutable."""
    check_device("astype", device)
    return _core.astype(x, dtype)


def reshape(x: TensorLike, /, shape: ShapeLike, *, copy: bool | None = None) -> Tensor:
    """The same elements under another shape, in which one size may be -1."""
    return _core.reshape(x, shape)


def ravel(x: TensorLike, /) -> Tensor:
    """All the elements along one axis."""
    return _core.ravel(x)


def expand_dims(x: TensorLike, /, axis: PerAxis = 0) -> Tensor:
    """Adds axes of size 1, at these positions of the result."""
    return _core.expand_dims(x, axis)


def squeeze(x: TensorLike, /, axis: Axes = None) -> Tensor:
    """Drops axes of size 1: by default, all whose size is a static 1."""
    return _core.squeeze(x, axis)


def atleast_1d(x: TensorLike, /) -> Tensor:
    """x, with at least one axis."""
    return _core.atleast_1d(x)


def atleast_2d(x: TensorLike, /) -> Tensor:
    """x, with at least two axes."""
    return _core.atleast_2d(x)


def atleast_3d(x: TensorLike, /) -> Tensor:
    """x, with at least three axes."""
    return _core.atleast_3d(x)


def permute_dims(x: TensorLike, /, axes: Axes = None) -> Tensor:
    """The axes in another order, by default reversed."""
    return _core.permute_dims(x, axes)


def matrix_transpose(x: TensorLike, /) -> Tensor:
    """Swaps the last two axes."""
    return _core.matrix_transpose(x)


def moveaxis(x: TensorLike, /, source: PerAxis, destination: PerAxis) -> Tensor:
    """Moves axes, and keeps the order of the others."""
    return _core.moveaxis(x, source, destination)


def swapaxes(x: TensorLike, /, axis1: int, axis2: int) -> Tensor:
    """Swaps two axes."""
    return _core.swapaxes(x, axis1, axis2)


def broadcast_to(x: TensorLike, /, shape: ShapeLike) -> Tensor:
    """Stretches x to a shape. Only a static 1 stretches."""
    return _core.broadcast_to(x, shape)


def broadcast_arrays(*tensors: TensorLike) -> tuple[Tensor, ...]:
    """The tensors, stretched to one shape."""
    return tuple(_core.broadcast_arrays(tensors))


def broadcast_shapes(*shapes: ShapeLike) -> tuple[int | Size, ...]:
    """The shape that all broadcast to."""
    return tuple(_core.broadcast_shapes(shapes))


def concat(tensors: Iterable[TensorLike], /, axis: int | None = 0) -> Tensor:
    """Joins along an axis. With None, flattens the tensors first."""
    return _core.concat(tensors, axis=axis)


def stack(tensors: Iterable[TensorLike], /, axis: int = 0) -> Tensor:
    """Joins along a new axis."""
    return _core.stack(tensors, axis=axis)


def hstack(tensors: Iterable[TensorLike], /) -> Tensor:
    """Joins along the second axis, or vectors end to end."""
    return _core.hstack(tensors)


def vstack(tensors: Iterable[TensorLike], /) -> Tensor:
    """Joins along the first axis, with vectors as rows."""
    return _core.vstack(tensors)


def column_stack(tensors: Iterable[TensorLike], /) -> Tensor:
    """Joins along the second axis, with vectors as columns."""
    return _core.column_stack(tensors)


def unstack(x: TensorLike, /, axis: int = 0) -> tuple[Tensor, ...]:
    """The slices along an axis of static size."""
    return tuple(_core.unstack(x, axis=axis))


def split(x: TensorLike, /, indices_or_sections: ShapeLike, axis: int = 0) -> list[Tensor]:
    """Cuts into a number of equal parts, or before each position in a list."""
    return _core.split(x, indices_or_sections, axis=axis)


def flip(x: TensorLike, /, axis: Axes = None) -> Tensor:
    """Reverses axes, by default all."""
    return _core.flip(x, axis=axis)


def roll(x: TensorLike, /, shift: ShapeLike, axis: Axes = None) -> Tensor:
    """Shifts elements round. Without axes, rolls the flattened tensor."""
    return _core.roll(x, shift, axis=axis)


def tile(x: TensorLike, repetitions: ShapeLike, /) -> Tensor:
    """Repeats the whole tensor along each axis."""
    return _core.tile(x, repetitions)


def repeat(
    x: TensorLike, /, repeats: TensorLike, axis: int | None = None, *, size: SizeLike | None = None
) -> Tensor:
    """Repeats each element. Counts that are known only at run time need the result's `size`."""
    return _core.repeat(x, repeats, axis=axis, size=size)


def pad(
    x: TensorLike,
    /,
    pad_width: SizeLike | Sequence[ShapeLike],
    mode: str = "constant",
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


def diagonal(x: TensorLike, /, offset: int = 0, axis1: int = 0, axis2: int = 1) -> Tensor:
    """A diagonal of the matrices that two axes span. It becomes the last axis."""
    return _core.diagonal(x, offset=offset, axis1=axis1, axis2=axis2)


def diff(
    x: TensorLike,
    /,
    n: int = 1,
    axis: int = -1,
    prepend: TensorLike | None = None,
    append: TensorLike | None = None,
) -> Tensor:
    """The differences between neighbours, taken `n` times."""
    return _core.diff(x, n=n, axis=axis, prepend=prepend, append=append)


def sliding_window_view(x: TensorLike, /, window_shape: ShapeLike, axis: Axes = None) -> Tensor:
    """Every window of that shape, with one new last axis for each axis slid along."""
    return _core.sliding_window_view(x, window_shape, axis=axis)


# NumPy's other names.
flatten, transpose, concatenate = ravel, permute_dims, concat
