"""Element types."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from croton import _core

if TYPE_CHECKING:
    from numpy.typing import DTypeLike

__all__ = [
    "DType", "bfloat16", "complex64", "complex128", "float16", "float32", "float64", "int8",
    "int16", "int32", "int64", "isdtype", "promote_types", "uint8", "uint16", "uint32", "uint64",
]  # fmt: skip


class DType(str):
    """An element type. It equals its name and NumPy's dtype, and NumPy accepts it as one."""

    __slots__ = ()

    @property
    def name(self) -> str:
        return str(self)

    @property
    def itemsize(self) -> int:
        """Bytes per element."""
        return _core.itemsize(self)

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, str | type | np.dtype):
            return NotImplemented
        return str(self) == name_of(other)

    def __ne__(self, other: object) -> bool:
        return not self == other

    __hash__ = str.__hash__

    def __repr__(self) -> str:
        return f"croton.{self}"


DTYPES = {
    name: DType(name)
    for name in (
        "bool", "int8", "int16", "int32", "int64", "uint8", "uint16", "uint32", "uint64",
        "float16", "bfloat16", "float32", "float64", "complex64", "complex128",
    )
}  # fmt: skip
int8, int16, int32, int64 = (DTYPES[f"int{bits}"] for bits in (8, 16, 32, 64))
uint8, uint16, uint32, uint64 = (DTYPES[f"uint{bits}"] for bits in (8, 16, 32, 64))
float16, float32, float64 = (DTYPES[f"float{bits}"] for bits in (16, 32, 64))
bfloat16 = DTYPES["bfloat16"]
complex64, complex128 = DTYPES["complex64"], DTYPES["complex128"]


def name_of(dtype: Any) -> str:
    """NumPy's name for any spelling of a type, which Croton may not support."""
    if isinstance(dtype, str) and str(dtype) in DTYPES:
        return str(dtype)
    try:
        return str(np.dtype(dtype).name)
    except (TypeError, ValueError, SyntaxError):
        return str(dtype)


# Pickles name these two classes by this module.
class FloatInfo(NamedTuple):
    """The limits of a float type. `eps` is the gap between 1 and the next value."""

    dtype: DType
    bits: int
    eps: float
    max: float
    min: float
    smallest_normal: float


class IntegerInfo(NamedTuple):
    """The limits of an integer type."""

    dtype: DType
    bits: int
    max: int
    min: int


def isdtype(dtype: DTypeLike, kind: DTypeLike | tuple[DTypeLike, ...]) -> bool:
    """Whether the type is `kind`, or any of a tuple of kinds.

    A kind is a type, "signed integer", "unsigned integer", "integral", "real floating",
    "complex floating" or "numeric".
    """
    if isinstance(kind, tuple):
        return any(isdtype(dtype, each) for each in kind)
    if name_of(kind) in DTYPES:
        return name_of(dtype) == name_of(kind)
    return _core.isdtype(dtype, kind)


def promote_types(a: DTypeLike, b: DTypeLike, /) -> DType:
    """NumPy's promotion, except that an integer with a float takes the float's type."""
    return _core.promote_types(a, b)
