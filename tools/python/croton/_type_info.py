"""Questions that may be asked of a tensor as well as of a type."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from croton import _core
from croton._dtypes import FloatInfo, IntegerInfo

if TYPE_CHECKING:
    from croton._typing import DType, DTypeLike, TensorLike

__all__ = ["can_cast", "finfo", "iinfo", "result_type"]


def _is_type(value: object) -> bool:
    return isinstance(value, str | type | np.dtype)


def _type_of(value: Any) -> Any:
    return value if _is_type(value) else getattr(value, "dtype", value)


def finfo(dtype: DTypeLike | TensorLike, /) -> FloatInfo:
    """The limits of a float type, or of a tensor's."""
    return FloatInfo(*_core.finfo(_type_of(dtype)))


def iinfo(dtype: DTypeLike | TensorLike, /) -> IntegerInfo:
    """The limits of an integer type, or of a tensor's."""
    return IntegerInfo(*_core.iinfo(_type_of(dtype)))


def can_cast(source: DTypeLike | TensorLike, target: DTypeLike, /) -> bool:
    """NumPy's "safe" casting."""
    return _core.can_cast(_type_of(source), target)


def result_type(*operands: DTypeLike | TensorLike) -> DType:
    """The type of an operation on these tensors and types. Numbers and sizes are weak."""
    tensors = [x for x in operands if not _is_type(x)]
    return _core.result_type(tensors, [x for x in operands if _is_type(x)])
