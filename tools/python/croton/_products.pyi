"""Products that sum over axes."""

from collections.abc import Sequence

from croton._typing import PerAxis, Tensor, TensorLike

def matmul(a: TensorLike, b: TensorLike, /) -> Tensor:
    """a @ b: multiplies the last two axes, and broadcasts the others. Takes vectors too."""

def dot(a: TensorLike, b: TensorLike, /) -> Tensor:
    """Sums over the last axis of a and the last but one of b, or its only one."""

def inner(a: TensorLike, b: TensorLike, /) -> Tensor:
    """Sums over the last axis of each."""

def vecdot(a: TensorLike, b: TensorLike, /, *, axis: int = ...) -> Tensor:
    """Sums over one axis, and broadcasts the others."""

def tensordot(a: TensorLike, b: TensorLike, /, axes: int | Sequence[PerAxis] = ...) -> Tensor:
    """Sums over the last `axes` axes of a and the first of b, or over a pair of lists of axes."""

def outer(a: TensorLike, b: TensorLike, /) -> Tensor:
    """Every product of an element of a and one of b, as a matrix."""

def kron(a: TensorLike, b: TensorLike, /) -> Tensor:
    """The Kronecker product."""

def cross(a: TensorLike, b: TensorLike, /, *, axis: int = ...) -> Tensor:
    """The cross product along an axis of size 3."""

def einsum(subscripts: str, /, *operands: TensorLike) -> Tensor:
    """NumPy's einsum. Three or more operands are multiplied in pairs, in a greedy order."""
