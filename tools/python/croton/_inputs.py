"""The leaves of a graph: inputs, constants and shared values."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any

from croton import _core, _defaults
from croton._arrays import Array
from croton._errors import ShapeError, located
from croton._inspection import Device, check_device
from croton._size import Size
from croton._tensor import Tensor

if TYPE_CHECKING:
    from croton._typing import ArrayLike, DTypeLike, Shared, SizeLike, TensorLike

__all__ = ["asarray", "constant", "from_dlpack", "matrix", "scalar", "shared", "tensor", "vector"]


def tensor(
    name: str = "",
    shape: SizeLike | Iterable[SizeLike | None] | None = (),
    dtype: DTypeLike = _defaults.tensor.dtype,
) -> Tensor:
    """An input of a function. A size is an int, a name, or None for a run-time size of its own."""
    sizes = shape if isinstance(shape, Iterable) and not isinstance(shape, str) else [shape]
    return _core.tensor(name, [Size() if size is None else size for size in sizes], dtype)


def scalar(name: str = _defaults.scalar.name, dtype: DTypeLike = _defaults.scalar.dtype) -> Tensor:
    """An input with no axes."""
    return _core.scalar(name, dtype)


def vector(name: str = _defaults.vector.name, dtype: DTypeLike = _defaults.vector.dtype) -> Tensor:
    """An input with one axis of run-time size."""
    return _core.vector(name, dtype)


def matrix(name: str = _defaults.matrix.name, dtype: DTypeLike = _defaults.matrix.dtype) -> Tensor:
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


def shared(
    value: ArrayLike,
    name: str = _defaults.shared.name,
    dtype: DTypeLike | None = None,
    *,
    shape: Sequence[int | None] | None = None,
) -> Shared:
    """A tensor whose value lasts between calls. It starts as a copy of `value`.

    It can change its size along each axis for which `shape` has None.
    """
    return _core.shared(value if dtype is None else Array(value, dtype), name, shape)
