"""Products, distances and factorisations."""

from __future__ import annotations

from typing import Any

import croton as ct
from croton import Tensor
from croton.torch._table import Result, pulled_back, rule
from croton.torch._types import as_type


@rule("mm bmm mv dot _int_mm")
def _product(a: Tensor, b: Tensor, *_: Any, result: Result) -> Tensor:
    return a.astype(result.dtype) @ b.astype(result.dtype)


@rule("addmm baddbmm addmv")
def _added_product(x: Tensor, a: Tensor, b: Tensor, *, beta: Any = 1, alpha: Any = 1) -> Tensor:
    product = a @ b if alpha == 1 else (a @ b) * as_type(alpha, a.dtype)
    if beta == 0:  # Even a NaN in x is then ignored.
        return product
    return product + (x if beta == 1 else x * as_type(beta, x.dtype))


@rule("addbmm")
def _added_sum_of_products(x: Tensor, a: Tensor, b: Tensor, **factors: Any) -> Tensor:
    depth = a.shape[0] * a.shape[2]
    rows, columns = a.swapaxes(0, 1).reshape(a.shape[1], depth), b.reshape(depth, b.shape[2])
    return _added_product(x, rows, columns, **factors)


@rule("_trilinear")
def _trilinear(a: Tensor, b: Tensor, c: Tensor, *axes: Any) -> Tensor:
    """Each operand lacks some axes of the product. The fourth list has those that are summed."""
    rank = a.ndim + len(axes[0])
    *operands, result = (
        "".join(chr(ord("a") + axis) for axis in range(rank) if axis not in lacking)
        for lacking in axes[:4]
    )
    return ct.einsum(f"{','.join(operands)}->{result}", a, b, c)


@rule("_cdist_forward")
def _cdist(a: Tensor, b: Tensor, p: float, _mode: int | None = None) -> Tensor:
    return ct.linalg.vector_norm(a[..., :, None, :] - b[..., None, :, :], axis=-1, ord=p)


@rule("_cdist_backward")
def _cdist_backward(grad: Tensor, a: Tensor, b: Tensor, p: float, _distances: None) -> Any:
    return pulled_back(lambda a: _cdist(a, b, p), grad, a)[0]


@rule("_pdist_forward")
def _pdist(x: Tensor, p: float = 2) -> Tensor:
    count = x.shape[0]
    pairs = ct.arange(count * (count - 1) // 2)
    rows = ct.arange(count)
    starts = rows * (2 * count - rows - 1) // 2
    first = ct.searchsorted(starts, pairs, side="right") - 1
    return ct.linalg.vector_norm(x[first] - x[pairs - starts[first] + first + 1], axis=-1, ord=p)


@rule("_pdist_backward")
def _pdist_backward(grad: Tensor, x: Tensor, p: float, _distances: None) -> Any:
    return pulled_back(lambda x: _pdist(x, p), grad, x)[0]


def _from_triangle(x: Tensor, upper: bool) -> Tensor:
    """The symmetric matrix of which PyTorch reads only one triangle."""
    return ct.where(ct.tri(x.shape[-1], dtype=ct.bool), *((x.mT, x) if upper else (x, x.mT)))


def _status_of(x: Tensor) -> Tensor:
    """LAPACK's `info`, which is 0 for success. Croton's failures are not finite."""
    return ~ct.isfinite(x).all((-2, -1))


@rule("linalg_cholesky_ex")
def _cholesky(x: Tensor, upper: bool = False, check_errors: bool = False) -> tuple[Tensor, Tensor]:
    factor = ct.linalg.cholesky(_from_triangle(x, upper), upper=upper)
    return factor, _status_of(factor)


@rule("linalg_inv_ex")
def _inverse(x: Tensor, check_errors: bool = False) -> tuple[Tensor, Tensor]:
    inverse = ct.linalg.inv(x)
    return inverse, _status_of(inverse)


@rule("linalg_lu_factor_ex")
def _lu_factor(x: Tensor, pivot: bool = True, check_errors: bool = False) -> tuple[Tensor, ...]:
    if not pivot:
        raise NotImplementedError("pivot=False")
    packed, pivots = ct.linalg.lu_factor(x)
    return packed, pivots + 1, (ct.linalg.diagonal(packed) == 0).any(-1)


@rule("linalg_lu_solve")
def _lu_solve(
    packed: Tensor, pivots: Tensor, b: Tensor, left: bool = True, adjoint: bool = False
) -> Tensor:
    x = ct.linalg.lu_solve((packed, pivots - 1), b if left else b.mT, trans=adjoint == left)
    return x if left else x.mT


@rule("_linalg_solve_ex")
def _solve(
    a: Tensor, b: Tensor, left: bool = True, check_errors: bool = False
) -> tuple[Tensor, ...]:
    packed, pivots, status = _lu_factor(a)
    is_vector = b.ndim == 1 or b.shape == a.shape[:-1]
    x = _lu_solve(packed, pivots, b[..., None] if is_vector else b, left)
    return x, packed, pivots, status


@rule("_linalg_det")
def _det(x: Tensor) -> tuple[Tensor, ...]:
    return ct.linalg.det(x), *_lu_factor(x)[:2]


@rule("_linalg_slogdet")
def _slogdet(x: Tensor) -> tuple[Tensor, ...]:
    return *ct.linalg.slogdet(x), *_lu_factor(x)[:2]


@rule("linalg_matrix_exp")
def _expm(x: Tensor) -> Tensor:
    return ct.linalg.expm(x)


@rule("cholesky_solve")
def _cholesky_solve(b: Tensor, factor: Tensor, upper: bool = False) -> Tensor:
    return ct.linalg.cho_solve(factor, b, upper=upper)


@rule("linalg_solve_triangular")
def _solve_triangular(
    a: Tensor, b: Tensor, *, upper: bool, left: bool = True, unitriangular: bool = False
) -> Tensor:
    x = ct.linalg.solve_triangular(
        a, b if left else b.mT, lower=not upper, trans=not left, unit_diagonal=unitriangular
    )
    return x if left else x.mT


@rule("_linalg_eigh")
def _eigh(x: Tensor, triangle: str = "L", compute_v: bool = True) -> Any:
    x = _from_triangle(x, triangle == "U")
    return ct.linalg.eigh(x) if compute_v else (ct.linalg.eigvalsh(x), None)


@rule("_linalg_svd")
def _svd(x: Tensor, full: bool = False, compute_uv: bool = True, driver: None = None) -> Any:
    return ct.linalg.svd(x, full) if compute_uv else (None, ct.linalg.svdvals(x), None)


@rule("linalg_qr")
def _qr(x: Tensor, mode: str = "reduced") -> Any:
    return (None, ct.linalg.qr(x).R) if mode == "r" else ct.linalg.qr(x, mode)


@rule("linalg_pinv.atol_rtol_tensor")
def _pinv(x: Tensor, atol: Any = None, rtol: Any = None, hermitian: bool = False) -> Tensor:
    x = _from_triangle(x, upper=False) if hermitian else x
    if atol is not None:
        longer = ct.maximum(*x.shape[-2:])
        default = ct.where(atol > 0, 0, ct.finfo(x.dtype).eps * longer)
        relative = atol / ct.linalg.matrix_norm(x, ord=2)
        rtol = ct.fmax(default if rtol is None else rtol, relative)
    return ct.linalg.pinv(x, rtol=None if rtol is None else rtol.astype(x.dtype))
