"""Element types, and questions about them."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from croton import _core

if TYPE_CHECKING:
    from croton._typing import DTypeLike, TensorLike

__all__ = [
    "DType", "bfloat16", "can_cast", "finfo", "float16", "float32", "float64", "iinfo", "int8",
    "int16", "int32", "int64", "isdtype", "promote_types", "result_type", "uint8", "uint16",
    "uint32", "uint64",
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
        "float16", "bfloat16", "float32", "float64",
    )
}  # fmt: skip
int8, int16, int32, int64 = (DTYPES[f"int{bits}"] for bits in (8, 16, 32, 64))
uint8, uint16, uint32, uint64 = (DTYPES[f"uint{bits}"] for bits in (8, 16, 32, 64))
float16, float32, float64 = (DTYPES[f"float{bits}"] for bits in (16, 32, 64))
bfloat16 = DTYPES["bfloat16"]


def name_of(dtype: Any) -> str:
    """NumPy's name for any spelling of a type, which Croton may not support."""
    if isinstance(dtype, str) and str(dtype) in DTYPES:
        return str(dtype)
    try:
        return str(np.dtype(dtype).name)
    except (TypeError, ValueError, SyntaxError):
        return str(dtype)


def _is_type(value: object) -> bool:
    return isinstance(value, str | type | np.dtype)


def _type_of(value: Any) -> Any:
    return value if _is_type(value) else getattr(value, "dtype", value)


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


def finfo(dtype: DTypeLike | TensorLike, /) -> FloatInfo:
    """The limits of a float type, or of a tensor's."""
    return FloatInfo(*_core.finfo(_type_of(dtype)))


def iinfo(dtype: DTypeLike | TensorLike, /) -> IntegerInfo:
    """The limits of an integer type, or of a tensor's."""
    return IntegerInfo(*_core.iinfo(_type_of(dtype)))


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


def can_cast(source: DTypeLike | TensorLike, target: DTypeLike, /) -> bool:
    """NumPy's "safe" casting."""
    return _core.can_cast(_type_of(source), target)


def promote_types(a: DTypeLike, b: DTypeLike, /) -> DType:
    """NumPy's promotion, except that an integer with a float takes the float's type."""
    return _core.promote_types(a, b)


def result_type(*operands: DTypeLike | TensorLike) -> DType:
    """The type of an operation on these tensors and types. Numbers and sizes are weak."""
    tensors = [x for x in operands if not _is_type(x)]
    return _core.result_type(tensors, [x for x in operands if _is_type(x)])
