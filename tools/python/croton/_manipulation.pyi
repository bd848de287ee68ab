"""Reshaping, joining and rearranging."""

from collections.abc import Iterable

from croton._inspection import Device
from croton._typing import Axes, DTypeLike, PerAxis, ShapeLike, Size, SizeLike, Tensor, TensorLike

def astype(
    x: TensorLike, /, dtype: DTypeLike, *, copy: bool = True, device: Device = None
) -> Tensor:
    """Converts the elements. `copy` has no effect, since tensors are immutable."""

def reshape(x: TensorLike, /, shape: ShapeLike, *, copy: bool | None = None) -> Tensor:
    """The same elements under another shape, in which one size may be -1."""

def ravel(x: TensorLike, /) -> Tensor:
    """All the elements along one axis."""

def expand_dims(x: TensorLike, /, axis: PerAxis = ...) -> Tensor:
    """Adds axes of size 1, at these positions of the result."""

def squeeze(x: TensorLike, /, axis: Axes = ...) -> Tensor:
    """Drops axes of size 1: by default, all whose size is a static 1."""

def atleast_1d(x: TensorLike, /) -> Tensor:
    """x, with at least one axis."""

def atleast_2d(x: TensorLike, /) -> Tensor:
    """x, with at least two axes."""

def atleast_3d(x: TensorLike, /) -> Tensor:
    """x, with at least three axes."""

def permute_dims(x: TensorLike, /, axes: Axes = ...) -> Tensor:
    """The axes in another order, by default reversed."""

def matrix_transpose(x: TensorLike, /) -> Tensor:
    """Swaps the last two axes."""

def moveaxis(x: TensorLike, /, source: PerAxis, destination: PerAxis) -> Tensor:
    """Moves axes, and keeps the order of the others."""

def swapaxes(x: TensorLike, /, axis1: int, axis2: int) -> Tensor:
    """Swaps two axes."""

def broadcast_to(x: TensorLike, /, shape: ShapeLike) -> Tensor:
    """Stretches x to a shape. Only a static 1 stretches."""

def broadcast_arrays(*tensors: TensorLike) -> tuple[Tensor, ...]:
    """The tensors, stretched to one shape."""

def broadcast_shapes(*shapes: ShapeLike) -> tuple[int | Size, ...]:
    """The shape that all broadcast to."""

def concat(tensors: Iterable[TensorLike], /, axis: int | None = ...) -> Tensor:
    """Joins along an axis. With None, flattens the tensors first."""

def stack(tensors: Iterable[TensorLike], /, axis: int = ...) -> Tensor:
    """Joins along a new axis."""

def hstack(tensors: Iterable[TensorLike], /) -> Tensor:
    """Joins along the second axis, or vectors end to end."""

def vstack(tensors: Iterable[TensorLike], /) -> Tensor:
    """Joins along the first axis, with vectors as rows."""

def column_stack(tensors: Iterable[TensorLike], /) -> Tensor:
    """Joins along the second axis, with vectors as columns."""

def unstack(x: TensorLike, /, axis: int = ...) -> tuple[Tensor, ...]:
    """The slices along an axis of static size."""

def split(x: TensorLike, /, indices_or_sections: ShapeLike, axis: int = ...) -> list[Tensor]:
    """Cuts into a number of equal parts, or before each position in a list."""

def flip(x: TensorLike, /, axis: Axes = ...) -> Tensor:
    """Reverses axes, by default all."""

def roll(x: TensorLike, /, shift: ShapeLike, axis: Axes = ...) -> Tensor:
    """Shifts elements round. Without axes, rolls the flattened tensor."""

def tile(x: TensorLike, repetitions: ShapeLike, /) -> Tensor:
    """Repeats the whole tensor along each axis."""

def repeat(
    x: TensorLike, /, repeats: TensorLike, axis: int | None = ..., *, size: SizeLike | None = ...
) -> Tensor:
    """Repeats each element. With `size`, the result is cut or filled to that length."""

def diagonal(x: TensorLike, /, offset: int = ..., axis1: int = ..., axis2: int = ...) -> Tensor:
    """A diagonal of the matrices that two axes span. It becomes the last axis."""

def diff(
    x: TensorLike,
    /,
    n: int = ...,
    axis: int = ...,
    prepend: TensorLike | None = ...,
    append: TensorLike | None = ...,
) -> Tensor:
    """The differences between neighbours, taken `n` times."""

def sliding_window_view(x: TensorLike, /, window_shape: ShapeLike, axis: Axes = ...) -> Tensor:
    """Every window of that shape, with one new last axis for each axis slid along."""

# NumPy's other names.
flatten = ravel
transpose = permute_dims
concatenate = concat
