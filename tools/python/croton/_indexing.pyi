"""Reading and updating by index."""

from collections.abc import Iterable

from croton._typing import ShapeLike, SizeLike, Tensor, TensorLike

def take(x: TensorLike, /, indices: TensorLike, axis: int | None = ...) -> Tensor:
    """The axes of `indices` take the place of an axis, or index the flattened tensor."""

def take_along_axis(x: TensorLike, /, indices: TensorLike, axis: int = ...) -> Tensor:
    """Picks along one axis, with indices that have as many axes as x."""

def put_along_axis(
    x: TensorLike, /, indices: TensorLike, values: TensorLike, axis: int = ...
) -> Tensor:
    """A copy of x with `values` where take_along_axis would read."""

def scatter_add(
    x: TensorLike, /, indices: TensorLike, values: TensorLike, axis: int = ...
) -> Tensor:
    """A copy of x with `values` added where take_along_axis would read. Repeats all count."""

def gather_nd(x: TensorLike, /, indices: TensorLike, batch_dims: int = ...) -> Tensor:
    """Each row along the last axis of `indices` is a position in the leading axes of x."""

def dynamic_slice(
    x: TensorLike, /, start_indices: Iterable[TensorLike], slice_sizes: ShapeLike
) -> Tensor:
    """The block that begins at one integer scalar per axis, moved so that it fits."""

def dynamic_update_slice(
    x: TensorLike, /, update: TensorLike, start_indices: Iterable[TensorLike]
) -> Tensor:
    """A copy of x with `update` in the block that dynamic_slice would read."""

def nonzero(x: TensorLike, /) -> tuple[Tensor, ...]:
    """One vector of positions per axis. Their length depends on the data."""

def bincount(x: TensorLike, /, weights: TensorLike | None = ..., *, size: SizeLike) -> Tensor:
    """How often each of 0, 1, ..., size - 1 occurs, or the sum of its weights."""

def where(condition: TensorLike, if_true: TensorLike, if_false: TensorLike, /) -> Tensor:
    """Chooses elements. The branch not taken adds exactly 0 to derivatives, even if it is NaN."""
