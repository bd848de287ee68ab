"""Names for annotations. Only type checkers import this module."""

from collections.abc import Mapping, Sequence
from typing import Any, Literal, TypeAlias

from numpy.typing import DTypeLike

from croton._arrays import ArrayLike
from croton._dtypes import DType
from croton._size import Size
from croton._tensor import Axes, ShapeLike, Shared, SizeLike, Tensor, TensorLike

__all__ = [
    "ArrayLike", "Axes", "DType", "DTypeLike", "Disconnected", "Padding", "Pairs", "PerAxis",
    "ShapeLike", "Shared", "Size", "SizeLike", "Tensor", "TensorLike", "Tree",
]  # fmt: skip

PerAxis: TypeAlias = int | Sequence[int]
Padding: TypeAlias = int | Literal["same", "valid"] | Sequence[int | Sequence[int]]
Disconnected: TypeAlias = Literal["raise", "zero"]
Pairs: TypeAlias = Mapping[Any, TensorLike] | Sequence[tuple[Tensor, TensorLike]]
# A tensor, None, or a tuple, list or dict of trees.
Tree: TypeAlias = Any
