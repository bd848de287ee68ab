"""Reading and updating by index."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING

from croton import _core

if TYPE_CHECKING:
    from croton._typing import ShapeLike, SizeLike, Tensor, TensorLike

__all__ = [
    "bincount", "dynamic_slice", "dynamic_update_slice", "gather_nd", "nonzero", "put_along_axis",
    "scatter_add", "take", "take_along_axis",
]  # fmt: skip


class Indexed:
    """What `x.at[index]` gives. Each update is a new tensor of x's shape and type.

    Where indices repeat, the last `set` wins, and the other updates combine all the values.
    """

    __slots__ = ("_index", "_x")

    def __init__(self, x: Tensor, index: object) -> None:
        self._x, self._index = x, index

    def get(self) -> Tensor:
        """x[index]."""
        return _core.index(self._x, self._index)

    def set(self, values: TensorLike) -> Tensor:
        """Replaces the elements."""
        return _core.at_set(self._x, self._index, values)

    def add(self, values: TensorLike) -> Tensor:
        """Adds to the elements."""
        return _core.at_add(self._x, self._index, values)

    def multiply(self, values: TensorLike) -> Tensor:
        """Multiplies the elements."""
        return _core.at_multiply(self._x, self._index, values)

    def max(self, values: TensorLike) -> Tensor:
        """Keeps the larger of each element and its value."""
        return _core.at_max(self._x, self._index, values)

    def min(self, values: TensorLike) -> Tensor:
        """Keeps the smaller of each element and its value."""
        return _core.at_min(self._x, self._index, values)


class Indexer:
    """What `x.at` gives."""

    __slots__ = ("_x",)

    def __init__(self, x: Tensor) -> None:
        self._x = x

    def __getitem__(self, index: object) -> Indexed:
        return Indexed(self._x, index)


def take(x: TensorLike, /, indices: TensorLike, axis: int | None = None) -> Tensor:
    """The axes of `indices` take the place of an axis, or index the flattened tensor."""
    return _core.take(x, indices, axis=axis)


def take_along_axis(x: TensorLike, /, indices: TensorLike, axis: int = -1) -> Tensor:
    """Picks along one axis, with indices that have as many axes as x."""
    return _core.take_along_axis(x, indices, axis=axis)


def put_along_axis(
    x: TensorLike, /, indices: TensorLike, values: TensorLike, axis: int = -1
) -> Tensor:
    """A copy of x with `values` where take_along_axis would read."""
    return _core.put_along_axis(x, indices, values, axis=axis)


def scatter_add(x: TensorLike, /, indices: TensorLike, values: TensorLike, axis: int = 0) -> Tensor:
    """A copy of x with `values` added where take_along_axis would read. Repeats all count."""
    return _core.scatter_add(x, indices, values, axis=axis)


def gather_nd(x: TensorLike, /, indices: TensorLike, batch_dims: int = 0) -> Tensor:
    """Each row along the last axis of `indices` is a position in the leading axes of x."""
    return _core.gather_nd(x, indices, batch_dims=batch_dims)


def dynamic_slice(
    x: TensorLike, /, start_indices: Iterable[TensorLike], slice_sizes: ShapeLike
) -> Tensor:
    """The block that begins at one integer scalar per axis, moved so that it fits."""
    return _core.dynamic_slice(x, start_indices, slice_sizes)


def dynamic_update_slice(
    x: TensorLike, /, update: TensorLike, start_indices: Iterable[TensorLike]
) -> Tensor:
    """A copy of x with `update` in the block that dynamic_slice would read."""
    return _core.dynamic_update_slice(x, update, start_indices)


def nonzero(x: TensorLike, /) -> tuple[Tensor, ...]:
    """One vector of positions per axis. Their length depends on the data."""
    return tuple(_core.nonzero(x))


def bincount(x: TensorLike, /, weights: TensorLike | None = None, *, size: SizeLike) -> Tensor:
    """How often each of 0, 1, ..., size - 1 occurs, or the sum of its weights."""
    return _core.bincount(x, size, weights=weights)
