"""The implementation of croton.linalg."""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

from croton import _core

if TYPE_CHECKING:
    from croton._typing import Axes, DTypeLike, Tensor, TensorLike

__all__ = [
    "cho_solve", "cholesky", "det", "diagonal", "eigh", "eigvalsh", "inv", "lstsq",
    "matrix_norm", "matrix_power", "matrix_rank", "norm", "pinv", "qr", "slogdet", "solve",
    "solve_triangular", "svd", "svdvals", "trace", "vector_norm",
]  # fmt: skip


class SlogdetResult(NamedTuple):
    """The determinant is sign * exp(logabsdet)."""

    sign: Tensor
    logabsdet: Tensor


class QRResult(NamedTuple):
    """Orthonormal columns, and an upper triangle."""

    Q: Tensor
    R: Tensor


class EighResult(NamedTuple):
    """Ascending eigenvalues, and one eigenvector per column."""

    eigenvalues: Tensor
    eigenvectors: Tensor


class SVDResult(NamedTuple):
    """Left vectors as columns, descending singular values, and right vectors as rows."""

    U: Tensor
    S: Tensor
    Vh: Tensor


class LstsqResult(NamedTuple):
    """`residuals` holds a sum of squares for each right-hand side."""

    solution: Tensor
    residuals: Tensor
    rank: Tensor
    singular_values: Tensor


def cholesky(x: TensorLike, /, *, upper: bool = False) -> Tensor:
    """The factor L of x = L L', or with `upper` its transpose."""
    return _core.linalg_cholesky(x, upper=upper)


def cho_solve(factor: TensorLike, b: TensorLike, /, *, upper: bool = False) -> Tensor:
    """Solves a x = b, given a's Cholesky factor."""
    return _core.linalg_cho_solve(factor, b, upper=upper)


def solve_triangular(
    a: TensorLike,
    b: TensorLike,
    /,
    *,
    lower: bool = False,
    trans: bool = False,
    unit_diagonal: bool = False,
) -> Tensor:
    """Solves a x = b, or with `trans` a' x = b, reading one triangle of a."""
    return _core.linalg_solve_triangular(
        a, b, lower=lower, trans=trans, unit_diagonal=unit_diagonal
    )


def solve(a: TensorLike, b: TensorLike, /) -> Tensor:
    """Solves a x = b. A `b` with one axis is a vector, and any other a batch of matrices."""
    return _core.linalg_solve(a, b)


def inv(x: TensorLike, /) -> Tensor:
    """The inverse."""
    return _core.linalg_inv(x)


def matrix_power(x: TensorLike, n: int, /) -> Tensor:
    """A repeated product. A negative `n` inverts."""
    return _core.linalg_matrix_power(x, n)


def det(x: TensorLike, /) -> Tensor:
    """The determinant, which is differentiable at singular matrices too."""
    return _core.linalg_det(x)


def slogdet(x: TensorLike, /) -> SlogdetResult:
    """The determinant's sign, and the logarithm of its magnitude."""
    return SlogdetResult(*_core.linalg_slogdet(x))


def qr(x: TensorLike, /, mode: str = "reduced") -> QRResult:
    """x = Q R. The mode is "reduced" or "complete"."""
    return QRResult(*_core.linalg_qr(x, mode=mode))


def eigh(x: TensorLike, /) -> EighResult:
    """The eigenvalues and eigenvectors of the symmetric part of x."""
    return EighResult(*_core.linalg_eigh(x))


def eigvalsh(x: TensorLike, /) -> Tensor:
    """The ascending eigenvalues of the symmetric part of x."""
    return _core.linalg_eigvalsh(x)


def svd(x: TensorLike, /, full_matrices: bool = True) -> SVDResult:
    """The singular value decomposition."""
    return SVDResult(*_core.linalg_svd(x, full_matrices=full_matrices))


def svdvals(x: TensorLike, /) -> Tensor:
    """The singular values, descending."""
    return _core.linalg_svdvals(x)


def matrix_rank(x: TensorLike, /, *, rtol: TensorLike | None = None) -> Tensor:
    """The number of singular values above `rtol` times the largest."""
    return _core.linalg_matrix_rank(x, rtol=rtol)


def pinv(x: TensorLike, /, *, rtol: TensorLike | None = None) -> Tensor:
    """The pseudo-inverse. Singular values up to `rtol` times the largest count as zero."""
    return _core.linalg_pinv(x, rtol=rtol)


def lstsq(a: TensorLike, b: TensorLike, /, *, rtol: TensorLike | None = None) -> LstsqResult:
    """The shortest x that minimises the length of a x - b."""
    return LstsqResult(*_core.linalg_lstsq(a, b, rtol=rtol))


def vector_norm(
    x: TensorLike, /, *, axis: Axes = None, keepdims: bool = False, ord: float = 2
) -> Tensor:
    """A norm over any axes, by default all. Its gradient at 0 is 0."""
    return _core.linalg_vector_norm(x, axis=axis, keepdims=keepdims, ord=ord)


def matrix_norm(x: TensorLike, /, *, keepdims: bool = False, ord: float | str = "fro") -> Tensor:
    """A norm of the last two axes: "fro", "nuc", or plus or minus 1, 2 or infinity."""
    return _core.linalg_matrix_norm(x, keepdims=keepdims, ord=ord)


def norm(
    x: TensorLike, /, ord: float | str | None = None, axis: Axes = None, keepdims: bool = False
) -> Tensor:
    """A vector norm over one axis, a matrix norm over two, or by default the length of all."""
    return _core.linalg_norm(x, ord=ord, axis=axis, keepdims=keepdims)


def diagonal(x: TensorLike, /, *, offset: int = 0) -> Tensor:
    """A diagonal of the last two axes."""
    return _core.linalg_diagonal(x, offset=offset)


def trace(x: TensorLike, /, *, offset: int = 0, dtype: DTypeLike | None = None) -> Tensor:
    """The sum along a diagonal of the last two axes."""
    return _core.linalg_trace(x, offset=offset, dtype=dtype)
