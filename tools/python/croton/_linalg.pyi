"""The implementation of croton.linalg."""

from collections.abc import Callable
from typing import NamedTuple

from croton._typing import Axes, DTypeLike, Tensor, TensorLike

class SlogdetResult(NamedTuple):
    """The determinant is sign * exp(logabsdet)."""

    sign: Tensor
    logabsdet: Tensor

class LUResult(NamedTuple):
    """A permutation, a lower triangle with ones on its diagonal, and an upper triangle."""

    P: Tensor
    L: Tensor
    U: Tensor

class LUFactorResult(NamedTuple):
    """Both triangles in one matrix, and the row that each row was swapped with in turn."""

    lu: Tensor
    piv: Tensor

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

def cholesky(x: TensorLike, /, *, upper: bool = ...) -> Tensor:
    """The factor L of x = L L', or with `upper` its transpose."""

def cho_solve(factor: TensorLike, b: TensorLike, /, *, upper: bool = ...) -> Tensor:
    """Solves a x = b, given a's Cholesky factor."""

def solve_triangular(
    a: TensorLike,
    b: TensorLike,
    /,
    *,
    lower: bool = ...,
    trans: bool = ...,
    unit_diagonal: bool = ...,
) -> Tensor:
    """Solves a x = b, or with `trans` a' x = b, reading one triangle of a."""

def solve(a: TensorLike, b: TensorLike, /) -> Tensor:
    """Solves a x = b. A `b` with one axis is a vector, and any other a batch of matrices."""

def solve_tridiagonal(
    lower: TensorLike, diagonal: TensorLike, upper: TensorLike, b: TensorLike, /
) -> Tensor:
    """Solves a x = b, given a's three diagonals, of which the outer two are one shorter."""

def solve_continuous_lyapunov(a: TensorLike, q: TensorLike, /) -> Tensor:
    """The x for which a x + x a' = q."""

def solve_discrete_lyapunov(a: TensorLike, q: TensorLike, /) -> Tensor:
    """The x for which x = a x a' + q."""

def inv(x: TensorLike, /) -> Tensor:
    """The inverse."""

def matrix_power(x: TensorLike, n: int, /) -> Tensor:
    """A repeated product. A negative `n` inverts."""

def det(x: TensorLike, /) -> Tensor:
    """The determinant, which is differentiable at singular matrices too."""

def slogdet(x: TensorLike, /) -> SlogdetResult:
    """The determinant's sign, and the logarithm of its magnitude."""

def lu(x: TensorLike, /, *, p_indices: bool = ...) -> LUResult:
    """x = P L U, or with `p_indices` x = L[P] U."""

def lu_factor(x: TensorLike, /) -> LUFactorResult:
    """The LU factorisation, in the packed form that `lu_solve` takes."""

def lu_solve(factors: tuple[TensorLike, TensorLike], b: TensorLike, /, trans: bool = ...) -> Tensor:
    """Solves a x = b, or with `trans` a' x = b, given `lu_factor(a)`."""

def qr(x: TensorLike, /, mode: str = ...) -> QRResult:
    """x = Q R. The mode is "reduced" or "complete"."""

def eigh(x: TensorLike, /) -> EighResult:
    """The eigenvalues and eigenvectors of the symmetric part of x."""

def eigvalsh(x: TensorLike, /) -> Tensor:
    """The ascending eigenvalues of the symmetric part of x."""

def svd(x: TensorLike, /, full_matrices: bool = ...) -> SVDResult:
    """The singular value decomposition."""

def svdvals(x: TensorLike, /) -> Tensor:
    """The singular values, descending."""

def expm(x: TensorLike, /) -> Tensor:
    """The matrix exponential."""

def funm_symmetric(x: TensorLike, fn: Callable[[Tensor], TensorLike], /) -> Tensor:
    """The symmetric part of x, with `fn` applied to each eigenvalue, which it gets as a scalar."""

def sqrtm_symmetric(x: TensorLike, /) -> Tensor:
    """The symmetric square root of a positive semidefinite matrix."""

def inv_sqrtm_symmetric(x: TensorLike, /) -> Tensor:
    """The inverse of the symmetric square root of a positive definite matrix."""

def logm_symmetric(x: TensorLike, /) -> Tensor:
    """The logarithm of a positive definite matrix."""

def matrix_rank(x: TensorLike, /, *, rtol: TensorLike | None = ...) -> Tensor:
    """The number of singular values above `rtol` times the largest."""

def pinv(x: TensorLike, /, *, rtol: TensorLike | None = ...) -> Tensor:
    """The pseudo-inverse. Singular values up to `rtol` times the largest count as zero."""

def lstsq(a: TensorLike, b: TensorLike, /, *, rtol: TensorLike | None = ...) -> LstsqResult:
    """The shortest x that minimises the length of a x - b."""

def vector_norm(
    x: TensorLike, /, *, axis: Axes = ..., keepdims: bool = ..., ord: float = ...
) -> Tensor:
    """A norm over any axes, by default all. Its gradient at 0 is 0."""

def matrix_norm(x: TensorLike, /, *, keepdims: bool = ..., ord: float | str = ...) -> Tensor:
    """A norm of the last two axes: "fro", "nuc", or plus or minus 1, 2 or infinity."""

def norm(
    x: TensorLike, /, ord: float | str | None = ..., axis: Axes = ..., keepdims: bool = ...
) -> Tensor:
    """A vector norm over one axis, a matrix norm over two, or by default the length of all."""

def diagonal(x: TensorLike, /, *, offset: int = ...) -> Tensor:
    """A diagonal of the last two axes."""

def trace(x: TensorLike, /, *, offset: int = ..., dtype: DTypeLike | None = ...) -> Tensor:
    """The sum along a diagonal of the last two axes."""

def block_diag(*blocks: TensorLike) -> Tensor:
    """The blocks along a diagonal, and zeros elsewhere."""
