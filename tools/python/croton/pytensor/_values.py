"""What a PyTensor variable becomes while its graph is translated.

| Variable | Value |
| One that is known now | The NumPy array or the SciPy matrix |
| Integers made from shapes | A NumPy array of objects: ints and `ct.Size`s |
| A random generator | Its key, a uint64 scalar |
| A sparse matrix | A `ct.sparse.Matrix` |
| Any other | A `ct.Tensor` |
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

import croton as ct

Value: TypeAlias = Any
Size: TypeAlias = int | ct.Size


class Unsupported(NotImplementedError):
    """A rule does not cover this case, so the operation's own `perform` must."""


def is_known(value: Value) -> bool:
    return not isinstance(value, ct.Tensor | ct.sparse.Matrix) and not holds_sizes(value)


def holds_sizes(value: Value) -> bool:
    return isinstance(value, np.ndarray) and value.dtype == object


def from_sizes(sizes: Iterable[Size], shape: tuple[int, ...] = (-1,)) -> NDArray[Any]:
    listed = list(sizes)
    is_static = not any(isinstance(size, ct.Size) for size in listed)
    return np.array(listed, "int64" if is_static else object).reshape(shape)


def as_tensor(value: Value) -> ct.Tensor:
    if isinstance(value, ct.Tensor):
        return value
    if holds_sizes(value):
        return ct.stack([ct.constant(size) for size in value.flat]).reshape(value.shape)
    array = np.asarray(value)
    if array.dtype.kind not in "biufc":
        raise Unsupported
    # What is the same along an axis is stored once, and Croton's rules can see it.
    compact = array[tuple(slice(None) if step else slice(1) for step in array.strides)]
    if compact.size > 1 and compact.tobytes() == compact.flat[0].tobytes() * compact.size:
        compact = compact.flat[0]
    is_range = compact.dtype == "int64" and compact.ndim > 0 and compact.size > 1
    if is_range and np.array_equal(compact.ravel(), np.arange(compact.size)):
        tensor = ct.arange(compact.size).reshape(compact.shape)  # As an index, it costs nothing.
    else:
        tensor = ct.constant(compact)
    return tensor if tensor.shape == array.shape else ct.broadcast_to(tensor, array.shape)


def as_size(value: Value) -> Size:
    if isinstance(value, ct.Tensor):
        return ct.zeros(value).shape[0]
    size = np.asarray(value).item()
    return size if isinstance(size, ct.Size) else int(size)


def as_sizes(vector: Value) -> list[Size]:
    if not isinstance(vector.shape[0], int):
        raise Unsupported
    return [as_size(vector[i, ...]) for i in range(vector.shape[0])]


def as_int(value: Value) -> int:
    """For what Croton must know while it builds a graph."""
    if not is_known(value) or isinstance(value, ct.Size):
        raise Unsupported
    return int(value)


def as_position(value: Value) -> Size | ct.Tensor:
    """A scalar that may be negative."""
    return value if isinstance(value, ct.Tensor) else as_size(value)


def refuse_stretching(
    variables: Sequence[Any], values: Sequence[Value], shape: Sequence[Size]
) -> None:
    """PyTensor broadcasts only an axis whose type says 1, and `perform` raises for any other."""
    for variable, value in zip(variables, values, strict=True):
        axes = zip(variable.type.shape[::-1], value.shape[::-1], shape[::-1], strict=False)
        if any(declared != 1 and size == 1 and wanted != 1 for declared, size, wanted in axes):
            raise Unsupported
