"""Concrete values that NumPy cannot hold, and the conversion of lists and numbers."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from croton import _core
from croton._dtypes import bfloat16, float32
from croton._errors import ShapeError, located

if TYPE_CHECKING:
    from numpy.typing import NDArray

    from croton._typing import ArrayLike, DType, DTypeLike

__all__ = ["Array"]


class Array:
    """Dense elements of any of Croton's types. Functions give bfloat16 results as these."""

    __slots__ = ("_handle",)

    def __new__(cls, value: ArrayLike, dtype: DTypeLike | None = None) -> Self:
        """A copy of `value`, converted to `dtype`."""
        return _core.Array_new(value, dtype)  # type: ignore[return-value]

    @property
    def dtype(self) -> DType:
        return _core.Array_dtype(self)

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(_core.Array_shape(self))

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    def astype(self, dtype: DTypeLike) -> NDArray[Any] | Array:
        """A converted copy: a NumPy array, unless the type is bfloat16."""
        return _core.Array_astype(self, dtype)

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> NDArray[Any]:
        """The elements for NumPy, with bfloat16 widened to float32."""
        if self.dtype != bfloat16:
            values = _core.Array_numpy(self)
        elif copy is False:
            raise located(ShapeError, "NumPy cannot view bfloat16 elements without a copy")
        else:
            values = np.asarray(self.astype(float32))
        return np.array(values, dtype) if copy else np.asarray(values, dtype)

    def __dlpack__(self, **options: Any) -> Any:
        return _core.Array_dlpack(self).__dlpack__(**options)

    def __dlpack_device__(self) -> tuple[int, int]:
        return 1, 0

    def __len__(self) -> int:
        return len(np.broadcast_to(0, self.shape))

    def __bool__(self) -> bool:
        return bool(np.asarray(self))

    def __float__(self) -> float:
        return float(np.asarray(self))

    def __reduce__(self) -> tuple[Any, ...]:
        return Array, (np.asarray(self), self.dtype)

    def __repr__(self) -> str:
        values = np.array2string(np.asarray(self), separator=", ", prefix="Array(")
        return f"Array({values}, dtype={self.dtype})"


def convert_exactly(value: Any, dtype: DType) -> NDArray[Any] | Array | None:
    """A list or number as `dtype`, or None if that loses more than a float's rounding."""
    try:
        given = np.asarray(value)
        if given.dtype == object and all(isinstance(x, int | float) for x in given.flat):
            given = given.astype(np.float64)  # Some int needs more than 64 bits.
    except (ValueError, OverflowError):
        return None
    if given.dtype.kind not in "biuf":
        return None
    with np.errstate(all="ignore"):
        if "float" in dtype:
            rounded = Array(given, dtype) if dtype == bfloat16 else given.astype(dtype)
            return rounded if np.array_equal(np.isinf(rounded), np.isinf(given)) else None
        if given.dtype.kind == "f":
            # NumPy makes floats of ints that no one type holds. Python compares them exactly.
            given = np.array(value, object)
            low, high = (0, 1) if dtype == "bool" else (np.iinfo(dtype).min, np.iinfo(dtype).max)
            if not all(low <= x <= high for x in given.flat):
                return None
        converted = given.astype(dtype)
        return converted if np.array_equal(converted, given) else None
