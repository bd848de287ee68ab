"""Products that sum over axes."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from croton import _core

if TYPE_CHECKING:
    from croton._typing import PerAxis, Tensor, TensorLike

__all__ = ["cross", "dot", "einsum", "inner", "kron", "matmul", "outer", "tensordot", "vecdot"]


def matmul(a: TensorLike, b: TensorLike, /) -> Tensor:
    """a @ b: multiplies the last two axes, and broadcasts the others. Takes vectors too."""
    return _core.matmul(a, b)


def dot(a: TensorLike, b: TensorLike, /) -> Tensor:
    """Sums over the last axis of a and the last but one of b, or its only one."""
    return _core.dot(a, b)


def inner(a: TensorLike, b: TensorLike, /) -> Tensor:
    """Sums over the last axis of each."""
    return _core.inner(a, b)


def vecdot(a: TensorLike, b: TensorLike, /, *, axis: int = -1) -> Tensor:
    """Sums over one axis, and broadcasts the others."""
    return _core.vecdot(a, b, axis=axis)


def tensordot(a: TensorLike, b: TensorLike, /, axes: int | Sequence[PerAxis] = 2) -> Tensor:
    """Sums over the last `axes` axes of a and the first of b, or over a pair of lists of axes."""
    return _core.tensordot(a, b, axes)


def outer(a: TensorLike, b: TensorLike, /) -> Tensor:
    """Every product of an element of a and one of b, as a matrix."""
    return _core.outer(a, b)


def kron(a: TensorLike, b: TensorLike, /) -> Tensor:
    """The Kronecker product."""
    return _core.kron(a, b)


def cross(a: TensorLike, b: TensorLike, /, *, axis: int = -1) -> Tensor:
    """The cross product along an axis of size 3."""
    return _core.cross(a, b, axis=axis)


def einsum(subscripts: str, /, *operands: TensorLike) -> Tensor:
    """NumPy's einsum. Three or more operands are multiplied in pairs, in a greedy order."""
    return _core.einsum(subscripts, operands)
