"""Sparse matrices whose pattern follows from those of the inputs."""

from __future__ import annotations

import operator
from collections.abc import Callable
from typing import Any

import numpy as np
import scipy.sparse
from numpy.typing import NDArray

import croton as ct
from croton.pytensor._translation import RULES, Node, Scope, rule
from croton.pytensor._values import Unsupported, Value, as_int, is_known
from croton.sparse import Matrix


def _operand(scope: Scope, value: Value) -> Any:
    if scipy.sparse.issparse(value):
        return ct.sparse.from_scipy(value)
    return value if isinstance(value, Matrix) else scope.tensor(value)


def _fitted(node: Node, result: Any) -> Any:
    kind = node.outputs[0].type
    if isinstance(result, Matrix) != hasattr(kind, "format"):
        if not isinstance(result, Matrix):
            raise Unsupported
        return result.to_dense()
    if isinstance(result, Matrix):
        return result.with_values(result.values.astype(kind.dtype))
    return result


def _on_matrices(**functions: Callable[..., Any]) -> None:
    for name, function in functions.items():
        RULES[f"sparse.{name}"] = lambda scope, node, *values, function=function: _fitted(
            node, function(*(_operand(scope, x) for x in values))
        )


def _sampled(pattern: Matrix, a: ct.Tensor, b: ct.Tensor) -> Matrix:
    rows, columns = _places("csc", pattern.indices, pattern.indptr)
    return pattern.with_values(pattern.values * ct.sum(a[rows] * b[columns], axis=1))


_on_matrices(
    **dict.fromkeys(["Dot", "StructuredDot", "TrueDot"], operator.matmul),
    **dict.fromkeys(["AddSparseSparse", "AddSparseSparseData", "AddSparseDense"], operator.add),
    **dict.fromkeys(["MultiplySparseSparse", "MultiplySparseDense", "ColScaleCSC"], operator.mul),
    **dict.fromkeys(["Cast", "DenseFromSparse", "EnsureSortedIndices"], lambda x: x),
    MultiplySparseDenseVector=operator.mul,
    RowScaleCSC=lambda x, scales: x * scales[:, None],
    Transpose=Matrix.transpose,
    Diag=Matrix.diagonal,
    SamplingDot=lambda a, b, pattern: _sampled(pattern, a, b),
)
RULES["sparse.SpSum"] = lambda scope, node, x: _operand(scope, x).sum(node.op.axis)


def _places(form: str, indices: Value, indptr: Value) -> tuple[NDArray[Any], NDArray[Any]]:
    """The row and the column of each entry."""
    if not (is_known(indices) and is_known(indptr)):
        raise Unsupported
    lines = np.repeat(np.arange(len(indptr) - 1), np.diff(indptr))
    return (indices, lines) if form == "csc" else (lines, indices)


@rule("sparse.CSMProperties")
def _parts(scope: Scope, node: Node, x: Value) -> list[Value]:
    matrix = _operand(scope, x)
    stored = matrix if node.inputs[0].type.format == "csc" else matrix.T
    return [stored.values, stored.indices, stored.indptr, np.array(matrix.shape, "int32")]


@rule("sparse.CSM")
def _from_parts(scope: Scope, node: Node, values: Value, *pattern: Value) -> Matrix:
    shape = as_int(pattern[2][0]), as_int(pattern[2][1])
    places = _places(node.op.format, *pattern[:2])
    return ct.sparse.from_coordinates(scope.tensor(values), *places, shape)


@rule("sparse.CSMGrad")
def _values_at_pattern(scope: Scope, node: Node, *parts: Value) -> ct.Tensor:
    wanted, given = _places("csr", *parts[1:3]), _places("csr", *parts[5:7])
    shape = len(parts[2]), max(wanted[1].max(initial=0), given[1].max(initial=0)) + 1
    numbers = scipy.sparse.csr_array((np.arange(len(given[0])) + 1, given), shape)
    if numbers.nnz != len(given[0]) or not len(wanted[0]):
        raise Unsupported
    return ct.pad(scope.tensor(parts[4]), (1, 0))[numbers[wanted]]


@rule("sparse.StructuredDotGradCSC", "sparse.StructuredDotGradCSR")
def _product_at_pattern(scope: Scope, node: Node, *values: Value) -> ct.Tensor:
    rows, columns = _places(type(node.op).__name__[-3:].lower(), *values[:2])
    b, seed = (_operand(scope, x) for x in values[2:])
    b, seed = (x.to_dense() if isinstance(x, Matrix) else x for x in (b, seed))
    return ct.sum(seed[rows] * b[columns], axis=1)
