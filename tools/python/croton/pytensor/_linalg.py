"""Linear algebra, by PyTensor's conventions."""

from __future__ import annotations

from typing import Any

import croton as ct
from croton import linalg
from croton.pytensor._translation import Node, Scope, on_tensors, rule
from croton.pytensor._values import Unsupported, Value


def from_triangle(x: ct.Tensor, lower: bool) -> ct.Tensor:
    """PyTensor reads one triangle of a symmetric matrix, where Croton would take the mean."""
    is_lower = ct.tri(x.shape[-1], dtype=bool)
    return ct.where(is_lower, x, x.mT) if lower else ct.where(is_lower, x.mT, x)


def _real(x: ct.Tensor) -> ct.Tensor:
    if "complex" in x.dtype:
        raise Unsupported
    return x


def _solve(op: Any, a: ct.Tensor, b: ct.Tensor) -> ct.Tensor:
    if op.assume_a in ("gen", "general"):
        return linalg.solve(a, b)
    if op.assume_a in ("sym", "her"):
        return linalg.solve(from_triangle(_real(a), op.lower), b)
    if op.assume_a == "pos":
        return linalg.cho_solve(linalg.cholesky(from_triangle(a, op.lower)), b)
    if op.assume_a == "tridiagonal":
        return linalg.solve_tridiagonal(a.diagonal(-1), a.diagonal(), a.diagonal(1), b)
    raise Unsupported


def _eigen(op: Any, a: ct.Tensor, b: ct.Tensor | None, with_vectors: bool) -> Any:
    a = from_triangle(a, op.lower)
    if b is None:
        return linalg.eigh(a) if with_vectors else linalg.eigvalsh(a)
    factor = linalg.cholesky(from_triangle(b, op.lower))
    for _ in range(2):
        a = linalg.solve_triangular(factor, a, lower=True).mT
    if not with_vectors:
        return linalg.eigvalsh(a)
    values, vectors = linalg.eigh(a)
    return values, linalg.solve_triangular(factor, vectors, lower=True, trans=True)


def _lu(op: Any, x: ct.Tensor) -> Any:
    order, lower, upper = linalg.lu(x, p_indices=op.p_indices or op.permute_l)
    return (lower[order], upper) if op.permute_l else (order, lower, upper)


def _permutation(op: Any, pivots: ct.Tensor) -> ct.Tensor:
    def swap(order: ct.Tensor, rows: Any) -> Any:
        return order.at[rows[0]].set(order[rows[1]]).at[rows[1]].set(order[rows[0]]), None

    rows = ct.arange(pivots.shape[0])
    order: ct.Tensor = ct.scan(swap, rows, (rows, pivots))[0]
    return order if op.inverse else ct.argsort(order)


def _qr(op: Any, x: ct.Tensor) -> Any:
    if op.pivoting or op.mode == "raw":
        raise Unsupported
    parts = linalg.qr(x, "reduced" if op.mode == "economic" else "complete")
    return parts[1] if op.mode == "r" else parts


def _pinv(op: Any, x: ct.Tensor) -> ct.Tensor:
    return linalg.pinv(from_triangle(x, True) if op.hermitian else x, rtol=1e-15)


@rule("tensor.Dot", "tensor.Dot22", "tensor.BatchedDot")
def _product(scope: Scope, node: Node, *factors: Value) -> ct.Tensor:
    return ct.matmul(*(scope.tensor(x).astype(node.outputs[0].type.dtype) for x in factors))


on_tensors(
    "tensor",
    Cholesky=lambda op, x: linalg.cholesky(from_triangle(x, op.lower), upper=not op.lower),
    CholeskySolve=lambda op, factor, b: linalg.cho_solve(factor, b, upper=not op.lower),
    SolveTriangular=lambda op, a, b: linalg.solve_triangular(
        a, b, lower=op.lower, unit_diagonal=op.unit_diagonal
    ),
    Solve=_solve,
    MatrixInverse=lambda op, x: linalg.inv(x),
    MatrixPinv=_pinv,
    Det=lambda op, x: linalg.det(x),
    SLogDet=lambda op, x: linalg.slogdet(x),
    Eigh=lambda op, a, b=None: _eigen(op, a, b, True),
    Eigvalsh=lambda op, a, b=None: _eigen(op, a, b, False),
    SVD=lambda op, x: linalg.svd(x, op.full_matrices) if op.compute_uv else linalg.svdvals(x),
    QR=_qr,
    LU=_lu,
    LUFactor=lambda op, x: linalg.lu_factor(x),
    PivotToPermutations=_permutation,
    Expm=lambda op, x: linalg.expm(x),
    BlockDiagonal=lambda op, *blocks: linalg.block_diag(*blocks),
    SolveBilinearDiscreteLyapunov=lambda op, a, q: linalg.solve_discrete_lyapunov(a, q),
)
