"""Tensors made from nothing but sizes and numbers."""

from croton._inspection import Device
from croton._typing import DTypeLike, ShapeLike, SizeLike, Tensor, TensorLike

def zeros(shape: ShapeLike, dtype: DTypeLike = ..., *, device: Device = None) -> Tensor:
    """Zeros."""

def ones(shape: ShapeLike, dtype: DTypeLike = ..., *, device: Device = None) -> Tensor:
    """Ones."""

def empty(shape: ShapeLike, dtype: DTypeLike = ..., *, device: Device = None) -> Tensor:
    """Zeros: a graph has no uninitialised values."""

def full(
    shape: ShapeLike,
    fill_value: TensorLike,
    dtype: DTypeLike | None = ...,
    *,
    device: Device = None,
) -> Tensor:
    """`fill_value`, broadcast to the shape."""

def zeros_like(x: TensorLike, /, dtype: DTypeLike | None = ..., *, device: Device = None) -> Tensor:
    """Zeros of x's shape and type."""

def ones_like(x: TensorLike, /, dtype: DTypeLike | None = ..., *, device: Device = None) -> Tensor:
    """Ones of x's shape and type."""

def empty_like(x: TensorLike, /, dtype: DTypeLike | None = ..., *, device: Device = None) -> Tensor:
    """Zeros: a graph has no uninitialised values."""

def full_like(
    x: TensorLike,
    /,
    fill_value: TensorLike,
    dtype: DTypeLike | None = ...,
    *,
    device: Device = None,
) -> Tensor:
    """`fill_value`, with x's shape and type."""

def arange(
    start: SizeLike | float,
    /,
    stop: SizeLike | float | None = None,
    step: SizeLike | float = ...,
    dtype: DTypeLike | None = ...,
    *,
    device: Device = None,
) -> Tensor:
    """Counts from `start`, or from 0, to just before `stop`. The ends may be run-time sizes."""

def linspace(
    start: TensorLike,
    stop: TensorLike,
    /,
    num: SizeLike = 50,
    *,
    dtype: DTypeLike | None = ...,
    device: Device = None,
    endpoint: bool = ...,
) -> Tensor:
    """`num` evenly spaced values along a new first axis. The ends may be tensors."""

def eye(
    n_rows: SizeLike,
    n_cols: SizeLike | None = ...,
    k: int = ...,
    dtype: DTypeLike = ...,
    *,
    device: Device = None,
) -> Tensor:
    """Ones on a diagonal, which lies above the main one for a positive `k`."""

def identity(n: SizeLike, dtype: DTypeLike = ...) -> Tensor:
    """Ones on the main diagonal of a square matrix."""

def tri(
    n_rows: SizeLike, n_cols: SizeLike | None = ..., k: int = ..., dtype: DTypeLike = ...
) -> Tensor:
    """Ones on and below a diagonal."""

def tril(x: TensorLike, /, k: int = ...) -> Tensor:
    """Zeros above a diagonal of the last two axes."""

def triu(x: TensorLike, /, k: int = ...) -> Tensor:
    """Zeros below a diagonal of the last two axes."""

def diag(x: TensorLike, /, k: int = ...) -> Tensor:
    """The matrix with a vector on its diagonal, or the diagonal of a matrix."""

def meshgrid(*vectors: TensorLike, indexing: str = ...) -> tuple[Tensor, ...]:
    """The coordinates of a grid. "xy" swaps the first two axes, and "ij" does not."""

def one_hot(
    labels: TensorLike, /, num_classes: SizeLike, *, dtype: DTypeLike = ..., axis: int = ...
) -> Tensor:
    """A new axis that holds 1 at each label. A label out of range gives only zeros."""
