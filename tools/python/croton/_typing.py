"""Names for annotations. Only type checkers import this module."""

from collections.abc import Mapping, Sequence
from typing import Any, Literal, TypeAlias

import numpy.typing as npt

from croton._arrays import Array
from croton._dtypes import DType
from croton._size import Size
from croton._tensor import Shared, Tensor

__all__ = [
    "ArrayLike", "Axes", "DType", "DTypeLike", "Disconnected", "Padding", "Pairs", "PerAxis",
    "ShapeLike", "Shared", "Size", "SizeLike", "Tensor", "TensorLike", "Tree",
]  # fmt: skip

ArrayLike: TypeAlias = npt.ArrayLike | Array
TensorLike: TypeAlias = Tensor | Size | ArrayLike | Sequence["TensorLike"]
DTypeLike: TypeAlias = npt.DTypeLike
SizeLike: TypeAlias = int | str | Size
ShapeLike: TypeAlias = SizeLike | Sequence[SizeLike]
Axes: TypeAlias = int | Sequence[int] | None
PerAxis: TypeAlias = int | Sequence[int]
Padding: TypeAlias = int | Literal["same", "valid"] | Sequence[int | Sequence[int]]
Disconnected: TypeAlias = Literal["raise", "zero"]
Pairs: TypeAlias = Mapping[Any, TensorLike] | Sequence[tuple[Tensor, TensorLike]]
# A tensor, None, or a tuple, list or dict of trees.
Tree: TypeAlias = Any
