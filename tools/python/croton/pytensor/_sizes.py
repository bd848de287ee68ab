"""Arithmetic on shapes, which stays out of the graph so that Croton knows what the sizes are."""

from __future__ import annotations

import functools
import math
import operator
from collections.abc import Callable
from typing import Any

import numpy as np

import croton as ct
from croton.pytensor._translation import RULES, SIZE_RULES, Node, name_of, perform
from croton.pytensor._values import Value, from_sizes, holds_sizes

_ARITHMETIC: dict[str, Callable[[Any, Any], Any]] = {
    "scalar.Add": operator.add,
    "scalar.Sub": operator.sub,
    "scalar.Mul": operator.mul,
    "scalar.IntDiv": operator.floordiv,
    "scalar.Mod": operator.mod,
    "scalar.Maximum": lambda a, b: ct.maximum(a, b) if ct.Size in (type(a), type(b)) else max(a, b),
    "scalar.Minimum": lambda a, b: ct.minimum(a, b) if ct.Size in (type(a), type(b)) else min(a, b),
}
_TOTALS: dict[str, Callable[[Any], Any]] = {"scalar.Add": sum, "scalar.Mul": math.prod}


def _tidy(array: Any) -> Value:
    array = np.asarray(array, object)
    return from_sizes(array.flat, array.shape)


def _elementwise(node: Node, *values: Value) -> Value:
    name, dtype = name_of(getattr(node.op, "scalar_op", node.op)), node.outputs[0].type.dtype
    arrays = np.broadcast_arrays(*(np.asarray(x).astype(object) for x in values))
    rows, shape = list(zip(*(x.flat for x in arrays), strict=True)), arrays[0].shape
    if name in ("scalar.EQ", "scalar.NEQ") and all(a == b for a, b in rows):
        return np.full(shape, name == "scalar.EQ")
    if dtype != "int64":
        return None
    if name == "scalar.Switch" and not holds_sizes(values[0]):
        return from_sizes((a if test else b for test, a, b in rows), shape)
    if name in _ARITHMETIC:
        return from_sizes((functools.reduce(_ARITHMETIC[name], row) for row in rows), shape)
    if name == "scalar.Neg":
        return from_sizes((-a for (a,) in rows), shape)
    return values[0] if name in ("scalar.Cast", "scalar.Identity") else None


def _reduce(node: Node, x: Value) -> Value:
    total = _TOTALS.get(name_of(node.op.scalar_op))
    if total is None or x.ndim != 1 or node.outputs[0].type.shape or node.op.dtype != "int64":
        return None
    return from_sizes([total(x)], ())


def _rearranged(node: Node, x: Value, *others: Value) -> Value:
    return None if any(map(holds_sizes, others)) else _tidy(perform(node, [x, *others])[0])


def _joined(node: Node, *parts: Value) -> Value:
    if node.outputs[0].type.dtype != "int64" or node.outputs[0].type.ndim != 1:
        return None
    return from_sizes(size for part in parts for size in np.asarray(part).astype(object).flat)


def _shape(x: Value) -> Value:
    return from_sizes(np.shape(x) if np.isscalar(x) else x.shape)


RULES["tensor.Shape"] = lambda scope, node, x: _shape(x)
RULES["tensor.Shape_i"] = lambda scope, node, x: _tidy(_shape(x)[node.op.i])
SIZE_RULES.update(dict.fromkeys([*_ARITHMETIC, "scalar.Neg", "scalar.Cast"], _elementwise))
SIZE_RULES.update(dict.fromkeys(["tensor.Elemwise", "scalar.EQ", "scalar.NEQ"], _elementwise))
SIZE_RULES.update(dict.fromkeys(["tensor.MakeVector", "tensor.Join"], _joined))
SIZE_RULES.update(dict.fromkeys(["tensor.Subtensor", "tensor.DimShuffle"], _rearranged))
SIZE_RULES.update(dict.fromkeys(["tensor.AdvancedSubtensor", "tensor.Reshape"], _rearranged))
SIZE_RULES["tensor.CAReduce"] = _reduce
