"""The implementation of croton.sparse."""

from __future__ import annotations

import importlib
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from croton import _core, _defaults
from croton._errors import DTypeError, Error, ShapeError, located

if TYPE_CHECKING:
    from collections.abc import Callable

    from numpy.typing import NDArray

    from croton._typing import ArrayLike, Axes, Disconnected, DType, Tensor, TensorLike

__all__ = ["Matrix", "from_coordinates", "from_scipy", "hessian", "jacobian", "matmul"]


def _read_only(array: NDArray[np.int32]) -> NDArray[np.int32]:
    array.flags.writeable = False
    return array


def _as_sparse(operand: Any) -> Matrix | None:
    if isinstance(operand, Matrix):
        return operand
    return from_scipy(operand) if hasattr(operand, "tocsc") else None


class Matrix:
    """A matrix in compressed columns, with the rows of each column ascending.

    `@` is the matrix product, and `+`, `-`, `*`, `/` and `**` are elementwise. The other operand is
    dense, or a sparse matrix of Croton's or SciPy's.
    """

    # NumPy's arrays and Croton's tensors then leave their operators to this class.
    __array_ufunc__ = None

    def __new__(
        cls, values: TensorLike, indices: ArrayLike, indptr: ArrayLike, shape: tuple[int, int]
    ) -> Self:
        return _core.sparse_Matrix(values, indices, indptr, shape)

    @property
    def values(self) -> Tensor:
        """A vector with the value of each entry."""
        return _core.sparse_values(self)

    @cached_property
    def indices(self) -> NDArray[np.int32]:
        """The row of each entry."""
        return _read_only(_core.sparse_indices(self))

    @cached_property
    def indptr(self) -> NDArray[np.int32]:
        """Where the entries of each column begin, and then their number."""
        return _read_only(_core.sparse_indptr(self))

    @property
    def shape(self) -> tuple[int, int]:
        return _core.sparse_shape(self)

    @property
    def dtype(self) -> DType:
        return self.values.dtype

    @property
    def nnz(self) -> int:
        """The number of entries, including any whose value is 0."""
        return int(self.indptr[-1])

    def with_values(self, values: TensorLike) -> Matrix:
        """The same pattern with other values. One value serves for all entries."""
        return _core.sparse_with_values(self, values)

    def map(self, fn: Callable[[Tensor], TensorLike]) -> Matrix:
        """`fn` of the stored values. The other elements stay 0, whatever `fn` makes of 0."""
        return self.with_values(fn(self.values))

    def transpose(self) -> Matrix:
        """The transpose, which is also `.T`."""
        return _core.sparse_transpose(self)

    T = property(transpose)

    def sum(self, axis: Axes = None) -> Tensor:
        """Dense sums along an axis, or by default the sum of all."""
        return _core.sparse_sum(self, axis)

    def diagonal(self, offset: int = _defaults.Matrix_diagonal.offset) -> Tensor:
        """A diagonal, as a dense vector. A positive offset lies above the main one."""
        return _core.sparse_diagonal(self, offset)

    def to_dense(self) -> Tensor:
        """The same matrix as a tensor."""
        return _core.sparse_to_dense(self)

    def to_scipy(self, values: ArrayLike) -> Any:
        """SciPy's `csc_array` of this pattern, with the values that a function has computed."""
        if hasattr(values, "_handle") or np.shape(values) != (self.nnz,):
            raise located(ShapeError, f"to_scipy: needs an array of {self.nnz} computed values")
        arrays = np.asarray(values), self.indices, self.indptr
        return importlib.import_module("scipy.sparse").csc_array(arrays, self.shape, copy=True)

    def __matmul__(self, other: Any) -> Any:
        return matmul(self, other)

    def __rmatmul__(self, other: Any) -> Any:
        return matmul(other, self)

    def __add__(self, other: Any) -> Any:
        sparse = _as_sparse(other)
        return _core.sparse_add(self, sparse) if sparse else self.to_dense() + other

    def __sub__(self, other: Any) -> Any:
        sparse = _as_sparse(other)
        return _core.sparse_subtract(self, sparse) if sparse else self.to_dense() - other

    def __rsub__(self, other: Any) -> Any:
        sparse = _as_sparse(other)
        return _core.sparse_subtract(sparse, self) if sparse else other - self.to_dense()

    def __mul__(self, other: Any) -> Matrix:
        if sparse := _as_sparse(other):
            return _core.sparse_multiply(self, sparse)
        return _core.sparse_multiply_dense(self, other)

    __radd__, __rmul__ = __add__, __mul__

    def __truediv__(self, other: TensorLike) -> Matrix:
        return _core.sparse_divide(self, other)

    def __pow__(self, exponent: float) -> Matrix:
        if not isinstance(exponent, int | float | np.number) or not exponent > 0:
            raise located(Error, "pow: only a positive number keeps zeros: use map or to_dense")
        return self.with_values(self.values**exponent)

    def __neg__(self) -> Matrix:
        return self.with_values(-self.values)

    def __abs__(self) -> Matrix:
        return self.with_values(abs(self.values))

    def __repr__(self) -> str:
        rows, columns = self.shape
        return f"Matrix({self.dtype}[{rows}, {columns}], {self.nnz} entries)"


def from_scipy(matrix: Any) -> Matrix:
    """A constant from any of SciPy's formats. Duplicates are added up, and explicit zeros stay."""
    if not hasattr(matrix, "tocsc"):
        message = f"from_scipy: needs a sparse matrix of SciPy's, not {type(matrix).__name__}"
        raise located(DTypeError, message)
    if len(matrix.shape) != 2:
        raise located(ShapeError, f"from_scipy: needs 2 axes, not the shape {matrix.shape}")
    columns = matrix.tocsc(copy=True)
    columns.sum_duplicates()
    return Matrix(columns.data, columns.indices, columns.indptr, columns.shape)


def from_coordinates(
    values: TensorLike, rows: ArrayLike, columns: ArrayLike, shape: tuple[int, int]
) -> Matrix:
    """A matrix from entries in any order. Those in one place are added up."""
    return _core.sparse_from_coordinates(values, rows, columns, shape)


def jacobian(
    y: TensorLike, x: Tensor, *, disconnected: Disconnected = _defaults.GradOptions.disconnected
) -> Matrix:
    """The derivatives of `y`, with a row for each of its elements and a column for each of `x`.

    The pattern is found from the graph, and holds for any values of its inputs.
    """
    return _core.sparse_jacobian(y, x, disconnected=disconnected)


def hessian(
    cost: TensorLike,
    x: Tensor,
    upper: bool = _defaults.sparse_hessian.upper,
    *,
    disconnected: Disconnected = _defaults.GradOptions.disconnected,
) -> Matrix:
    """The second derivatives of a scalar cost. `upper` leaves out those below the diagonal."""
    return _core.sparse_hessian(cost, x, upper, disconnected=disconnected)


def matmul(a: Any, b: Any, /) -> Any:
    """a @ b, of which one or both are sparse. The product of two sparse matrices is sparse."""
    left, right = _as_sparse(a), _as_sparse(b)
    if left is None:
        return _core.sparse_dense_times(a, right or b)
    return _core.sparse_matmul(left, right) if right else _core.sparse_times_dense(left, b)
