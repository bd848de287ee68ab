"""Concrete values that NumPy cannot hold, and the conversion of lists and numbers."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Any, Self, TypeAlias

import numpy as np

from croton import _core
from croton._dtypes import DType, bfloat16, float32
from croton._errors import ShapeError, located

if TYPE_CHECKING:
    import numpy.typing as npt
    from numpy.typing import DTypeLike, NDArray

    ArrayLike: TypeAlias = "npt.ArrayLike | Array"

__all__ = ["Array"]

_DLPACK_CPU, _DLPACK_CUDA = 1, 2


class Array:
    """Dense elements of any of Croton's types, on any device.

    Functions give these for bfloat16 results and on a GPU. DLPack shares them without a copy.
    """

    __slots__ = ("_handle",)

    def __new__(
        cls, value: ArrayLike, dtype: DTypeLike | None = None, device: str | None = None
    ) -> Self:
        """A copy of `value`, converted to `dtype`, on `device` or else where `value` is."""
        return _core.Array_new(value, dtype, device)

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

    @property
    def device(self) -> str:
        """Either "cpu" or "cuda:N"."""
        return _core.Array_device(self)

    def to(self, device: str) -> Array:
        """The array on "cpu", "cuda" or "cuda:N". The elements are shared if they are there."""
        return _core.Array_to(self, device)

    def numpy(self) -> NDArray[Any]:
        """The elements on the host, with bfloat16 widened to float32. Waits for a GPU's work."""
        return np.asarray(self)

    def astype(self, dtype: DTypeLike) -> NDArray[Any] | Array:
        """A converted copy: a NumPy array, unless the type is bfloat16 or it is on a GPU."""
        return _core.Array_astype(self, dtype)

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> NDArray[Any]:
        """The elements for NumPy, with bfloat16 widened to float32."""
        if copy is False and self.device != "cpu":
            raise located(ShapeError, f"NumPy cannot view elements on {self.device} without a copy")
        if self.dtype != bfloat16:
            values: NDArray[Any] = _core.Array_numpy(self)
        elif copy is False:
            raise located(ShapeError, "NumPy cannot view bfloat16 elements without a copy")
        else:
            values = np.asarray(self.to("cpu").astype(float32))
        return np.array(values, dtype) if copy else np.asarray(values, dtype)

    def __dlpack__(
        self,
        *,
        stream: int | None = None,
        max_version: tuple[int, int] | None = None,
        dl_device: tuple[int, int] | None = None,
        copy: bool | None = None,
    ) -> Any:
        """A DLPack capsule. On a GPU, the consumer's `stream` waits for the elements."""
        array = self
        if dl_device is not None and tuple(dl_device) != self.__dlpack_device__():
            kind, number = dl_device
            if copy is False or kind not in (_DLPACK_CPU, _DLPACK_CUDA):
                raise BufferError(f"an array on {self.device} cannot be shared with {dl_device}")
            array = self.to("cpu" if kind == _DLPACK_CPU else f"cuda:{number}")
        elif copy:
            array = Array(self)
        # The protocol's 1 and 2 are CUDA's own handles for the default streams; -1 waits for none.
        waiting = 0 if stream == -1 else stream or 1
        return _core.Array_dlpack(array, waiting).__dlpack__(max_version=max_version)

    def __dlpack_device__(self) -> tuple[int, int]:
        kind, _, number = self.device.partition(":")
        return (_DLPACK_CPU, 0) if kind == "cpu" else (_DLPACK_CUDA, int(number))

    def __len__(self) -> int:
        return len(np.broadcast_to(0, self.shape))

    def __bool__(self) -> bool:
        return bool(np.asarray(self))

    def __float__(self) -> float:
        return float(np.asarray(self))

    def __int__(self) -> int:
        return int(np.asarray(self))

    def __reduce__(self) -> tuple[Any, ...]:
        return Array, (np.asarray(self), self.dtype, self.device)

    def __repr__(self) -> str:
        values = np.array2string(np.asarray(self), separator=", ", prefix="Array(")
        place = "" if self.device == "cpu" else f", device={self.device}"
        return f"Array({values}, dtype={self.dtype}{place})"


def convert_exactly(value: Any, dtype: DType) -> NDArray[Any] | Array | None:
    """A list or number as `dtype`, or None if that loses more than a float's rounding."""
    try:
        given = np.asarray(value)
        if given.dtype == object and all(isinstance(x, int | float) for x in given.flat):
            given = given.astype(np.float64)  # Some int needs more than 64 bits.
    except (ValueError, OverflowError):
        return None
    if given.dtype.kind not in ("biufc" if "complex" in dtype else "biuf"):
        return None
    with np.errstate(all="ignore"):
        if "float" in dtype or "complex" in dtype:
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
