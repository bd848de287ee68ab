"""The leaves of a graph, and tensors made from nothing but sizes and numbers."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

from croton import _core
from croton._arrays import Array
from croton._dtypes import float64
from croton._errors import ShapeError, located
from croton._inspection import Device, check_device
from croton._size import Size
from croton._tensor import Tensor

if TYPE_CHECKING:
    from croton._typing import ArrayLike, DTypeLike, ShapeLike, Shared, SizeLike, TensorLike

__all__ = [
    "arange", "asarray", "constant", "diag", "empty", "empty_like", "eye", "from_dlpack", "full",
    "full_like", "identity", "linspace", "matrix", "meshgrid", "one_hot", "ones", "ones_like",
    "scalar", "shared", "tensor", "tri", "tril", "triu", "vector", "zeros", "zeros_like",
]  # fmt: skip


def tensor(
    name: str = "",
    shape: SizeLike | Iterable[SizeLike | None] | None = (),
    dtype: DTypeLike = float64,
) -> Tensor:
    """An input of a function. A size is an int, a name, or None for a run-time size of its own."""
    sizes = shape if isinstance(shape, Iterable) and not isinstance(shape, str) else [shape]
    return _core.tensor(name, [Size() if size is None else size for size in sizes], dtype)


def scalar(name: str = "", dtype: DTypeLike = float64) -> Tensor:
    """An input with no axes."""
    return _core.scalar(name, dtype)


def vector(name: str = "", dtype: DTypeLike = float64) -> Tensor:
    """An input with one axis of run-time size."""
    return _core.vector(name, dtype)


def matrix(name: str = "", dtype: DTypeLike = float64) -> Tensor:
    """An input with two axes of run-time size."""
    return _core.matrix(name, dtype)


def constant(value: TensorLike, dtype: DTypeLike | None = None) -> Tensor:
    """A tensor that is not weak, holding a copy of `value`."""
    return _core.constant(value, dtype)


def asarray(
    value: TensorLike,
    /,
    dtype: DTypeLike | None = None,
    *,
    device: Device = None,
    copy: bool | None = None,
) -> Tensor:
    """A tensor as it is, and anything else as a constant, which is a copy."""
    check_device("asarray", device)
    if copy is False and not isinstance(value, Tensor):
        raise located(
            ShapeError, "asarray: a constant always holds a copy, so copy cannot be False"
        )
    return _core.constant(value, dtype)


def from_dlpack(value: Any, /, *, device: Device = None, copy: bool | None = None) -> Tensor:
    """A constant that holds a copy of a DLPack producer's elements."""
    return asarray(Array(value), device=device, copy=copy)


def shared(value: ArrayLike, name: str = "", dtype: DTypeLike | None = None) -> Shared:
    """A tensor whose value lasts between calls. It starts as a copy of `value`."""
    return _core.shared(value if dtype is None else Array(value, dtype), name)


def zeros(shape: ShapeLike, dtype: DTypeLike = float64, *, device: Device = None) -> Tensor:
    """Zeros."""
    check_device("zeros", device)
    return _core.zeros(shape, dtype)


def ones(shape: ShapeLike, dtype: DTypeLike = float64, *, device: Device = None) -> Tensor:
    """Ones."""
    check_device("ones", device)
    return _core.ones(shape, dtype)


def empty(shape: ShapeLike, dtype: DTypeLike = float64, *, device: Device = None) -> Tensor:
    """Zeros: a graph has no uninitialised values."""
    check_device("empty", device)
    return _core.empty(shape, dtype)


def full(
    shape: ShapeLike,
    fill_value: TensorLike,
    dtype: DTypeLike | None = None,
    *,
    device: Device = None,
) -> Tensor:
    """`fill_value`, broadcast to the shape."""
    check_device("full", device)
    return _core.full(shape, fill_value, dtype)


def zeros_like(
    x: TensorLike, /, dtype: DTypeLike | None = None, *, device: Device = None
) -> Tensor:
    """Zeros of x's shape and type."""
    check_device("zeros_like", device)
    return _core.zeros_like(x, dtype)


def ones_like(x: TensorLike, /, dtype: DTypeLike | None = None, *, device: Device = None) -> Tensor:
    """Ones of x's shape and type."""
    check_device("ones_like", device)
    return _core.ones_like(x, dtype)


def empty_like(
    x: TensorLike, /, dtype: DTypeLike | None = None, *, device: Device = None
) -> Tensor:
    """Zeros: a graph has no uninitialised values."""
    check_device("empty_like", device)
    return _core.empty_like(x, dtype)


def full_like(
    x: TensorLike,
    /,
    fill_value: TensorLike,
    dtype: DTypeLike | None = None,
    *,
    device: Device = None,
) -> Tensor:
    """`fill_value`, with x's shape and type."""
    check_device("full_like", device)
    return _core.full_like(x, fill_value, dtype)


def arange(
    start: SizeLike | float,
    /,
    stop: SizeLike | float | None = None,
    step: SizeLike | float = 1,
    dtype: DTypeLike | None = None,
    *,
    device: Device = None,
) -> Tensor:
    """Counts from `start`, or from 0, to just before `stop`. The ends may be run-time sizes."""
    check_device("arange", device)
    return _core.arange(*((0, start) if stop is None else (start, stop)), step, dtype)


def linspace(
    start: TensorLike,
    stop: TensorLike,
    /,
    num: SizeLike = 50,
    *,
    dtype: DTypeLike | None = None,
    device: Device = None,
    endpoint: bool = True,
) -> Tensor:
    """`num` evenly spaced values along a new first axis. The ends may be tensors."""
    check_device("linspace", device)
    return _core.linspace(start, stop, num, dtype=dtype, endpoint=endpoint)


def eye(
    n_rows: SizeLike,
    n_cols: SizeLike | None = None,
    k: int = 0,
    dtype: DTypeLike = float64,
    *,
    device: Device = None,
) -> Tensor:
    """Ones on a diagonal, which lies above the main one for a positive `k`."""
    check_device("eye", device)
    return _core.eye(n_rows, n_cols=n_cols, k=k, dtype=dtype)


def identity(n: SizeLike, dtype: DTypeLike = float64) -> Tensor:
    """Ones on the main diagonal of a square matrix."""
    return _core.identity(n, dtype)


def tri(
    n_rows: SizeLike, n_cols: SizeLike | None = None, k: int = 0, dtype: DTypeLike = float64
) -> Tensor:
    """Ones on and below a diagonal."""
    return _core.tri(n_rows, n_cols=n_cols, k=k, dtype=dtype)


def tril(x: TensorLike, /, k: int = 0) -> Tensor:
    """Zeros above a diagonal of the last two axes."""
    return _core.tril(x, k=k)


def triu(x: TensorLike, /, k: int = 0) -> Tensor:
    """Zeros below a diagonal of the last two axes."""
    return _core.triu(x, k=k)


def diag(x: TensorLike, /, k: int = 0) -> Tensor:
    """The matrix with a vector on its diagonal, or the diagonal of a matrix."""
    return _core.diag(x, k=k)


def meshgrid(*vectors: TensorLike, indexing: str = "xy") -> tuple[Tensor, ...]:
    """The coordinates of a grid. "xy" swaps the first two axes, and "ij" does not."""
    return tuple(_core.meshgrid(vectors, indexing=indexing))


def one_hot(
    labels: TensorLike, /, num_classes: SizeLike, *, dtype: DTypeLike = float64, axis: int = -1
) -> Tensor:
    """A new axis that holds 1 at each label. A label out of range gives only zeros."""
    return _core.one_hot(labels, num_classes, dtype=dtype, axis=axis)
