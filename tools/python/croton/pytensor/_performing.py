"""Runs an operation that has no rule through its own `perform`, and takes its own gradient."""

from __future__ import annotations

import contextlib
import dataclasses
import re
from collections.abc import Sequence
from typing import Any, NoReturn

import numpy as np
import pytensor.tensor as pt
from pytensor.gradient import DisconnectedType
from pytensor.graph.basic import Apply, Constant
from pytensor.graph.null_type import NullType
from pytensor.scalar import ScalarType
from pytensor.tensor.exceptions import ShapeError
from pytensor.tensor.random.type import RandomType

import croton as ct
from croton.pytensor._translation import Node, Scope, Variable, perform
from croton.pytensor._values import Unsupported, Value, as_size, is_known


class NoDenseForm(Unsupported):
    """The graph passes a value that no array can stand for, such as a list."""

    def __init__(self, variable: Variable) -> None:
        super().__init__(f"Croton has no form for {variable}, of the type {variable.type}")


def is_dense(variable: Variable) -> bool:
    # A subclass, such as that of sparse matrices, has other values.
    return type(variable.type).__name__ in ("ScalarType", "TensorType", "XTensorType")


def _stored_type(variable: Variable) -> tuple[str, tuple[int | None, ...]]:
    """The type and the shape of the array that a callback has for a variable."""
    kind = variable.type
    if isinstance(kind, RandomType):
        return "uint64", ()
    if not is_dense(variable):
        raise NoDenseForm(variable)
    shape = getattr(kind, "shape", ())
    if kind.dtype.startswith("complex"):
        return np.finfo(kind.dtype).dtype.name, (*shape, 2)
    return kind.dtype, shape


def _is_complex(variable: Variable) -> bool:
    return bool(getattr(variable.type, "dtype", "").startswith("complex"))


def _stored(variable: Variable, value: Any) -> Any:
    if isinstance(variable.type, RandomType):
        return np.uint64(value.bit_generator.random_raw())
    if _is_complex(variable):
        value = np.stack([np.real(value), np.imag(value)], axis=-1)
    return np.asarray(value, _stored_type(variable)[0])


def _restored(variable: Variable, array: Any) -> Any:
    if isinstance(variable.type, RandomType):
        return np.random.default_rng(int(array))
    if _is_complex(variable):
        array = array.view(variable.type.dtype)[..., 0]
    return array[()] if isinstance(variable.type, ScalarType) else array


def _detached(node: Node) -> Node:
    """The node on inputs of its own, on which PyTensor can build shapes and gradients."""
    inputs = [x if isinstance(x, Constant) else x.type() for x in node.inputs]
    return Apply(node.op, inputs, [y.type() for y in node.outputs])


def pulled_back(
    scope: Scope,
    node: Node,
    inputs: Sequence[Value],
    outputs: Sequence[Value],
    cotangents: Sequence[ct.Tensor | None],
) -> list[ct.Tensor | None]:
    """The cotangents of a node's inputs by the operation's own rule."""
    node = _detached(node)
    seeds = [
        y.type() if seed is not None and "float" in seed.dtype else DisconnectedType()()
        for y, seed in zip(node.outputs, cotangents, strict=True)
    ]
    variables = [*node.inputs, *node.outputs, *seeds]
    inner = scope.translation.scope(zip(variables, [*inputs, *outputs, *cotangents], strict=True))
    pulled: list[ct.Tensor | None] = []
    for x, gradient in zip(inputs, node.op.pullback(node.inputs, node.outputs, seeds), strict=True):
        if not isinstance(x, ct.Tensor) or "float" not in x.dtype:
            pulled.append(None)
        elif isinstance(gradient.type, NullType):
            pulled.append(ct.full_like(x, np.nan))
        elif isinstance(gradient.type, DisconnectedType):
            pulled.append(None)
        else:
            pulled.append(inner.tensor(inner.evaluate([gradient])[0]).astype(x.dtype))
    return pulled


def _refuse(scope: Scope, node: Node, *values: Value) -> NoReturn:
    raise Unsupported


def _inferred_shapes(scope: Scope, node: Node, values: Sequence[Value]) -> list[list[Any]] | None:
    shapes: list[list[Any]] = [list(_stored_type(y)[1]) for y in node.outputs]
    if not any(None in shape for shape in shapes):
        return shapes
    known = [tuple(x.shape) if hasattr(x, "shape") and x.ndim else () for x in node.inputs]
    with contextlib.suppress(AttributeError, NotImplementedError, ShapeError):
        # A shape may be written in terms of the result itself.
        by_rules = dataclasses.replace(scope.translation, fall_back=_refuse, failures={})
        inner = by_rules.scope(zip(node.inputs, values, strict=True))
        for shape, inferred in zip(shapes, node.op.infer_shape(node, known), strict=True):
            for axis, size in enumerate(() if inferred is None else inferred):
                if shape[axis] is None:
                    shape[axis] = as_size(inner.evaluate([pt.as_tensor(size)])[0])
        if by_rules.failures:
            return None  # `perform` words them better.
    return None if any(size is None for shape in shapes for size in shape) else shapes


class _Performer:
    """Remembers its last results, since it may be asked for their shapes and then for them."""

    def __init__(self, node: Node, values: Sequence[Value]) -> None:
        self.node, self.values = node, list(values)
        self.passed = [i for i, value in enumerate(values) if not is_known(value)]
        self.last: tuple[list[Any], list[Any]] | None = None

    def tensors(self, scope: Scope) -> list[ct.Tensor]:
        tensors = []
        for i in self.passed:
            _stored_type(self.node.inputs[i])
            x = scope.tensor(self.values[i])
            tensors.append(ct.stack([x.real, x.imag], axis=-1) if "complex" in x.dtype else x)
        return tensors or [ct.zeros(())]

    def with_passed(self, passed: Sequence[Any]) -> list[Any]:
        given = dict(zip(self.passed, passed, strict=False))
        return [given.get(i, value) for i, value in enumerate(self.values)]

    def shapes(self, *arrays: Any) -> Any:
        self.last = _contents(arrays), (results := self.results(*arrays))
        return np.array([size for result in results for size in result.shape], "int64")

    def results(self, *arrays: Any) -> list[Any]:
        last, self.last = self.last, None
        if last is not None and last[0] == _contents(arrays):
            return last[1]
        inputs = [self.node.inputs[i] for i in self.passed]
        results = perform(self.node, self.with_passed(list(map(_restored, inputs, arrays))))
        return list(map(_stored, self.node.outputs, results))


def _contents(arrays: Sequence[Any]) -> list[Any]:
    return [(array.shape, array.tobytes()) for array in arrays]


def _listed(values: Any) -> list[Any]:
    return list(values) if isinstance(values, tuple) else [values]


def fall_back(scope: Scope, node: Node, *values: Value) -> list[Value]:
    scope.translation.performed.append(node.op)
    values = (*values, *scope.evaluate(node.inputs[len(values) :]))
    node = _detached(node)
    performer = _Performer(node, values)
    tensors = performer.tensors(scope)
    name = re.sub(r"\W", "_", f"perform_{type(node.op).__name__}", flags=re.ASCII)
    types = [_stored_type(y) for y in node.outputs]
    shapes = _inferred_shapes(scope, node, values)
    if shapes is None:
        count = sum(len(shape) for _, shape in types)
        measure = ct.Operation(name, lambda *_: ct.zeros(count, "int64"), callback=performer.shapes)
        sizes = iter(measure(*tensors))
        shapes = [[as_size(next(sizes)) for _ in shape] for _, shape in types]

    def gradient(inputs: Any, outputs: Any, cotangents: Any) -> list[ct.Tensor | None]:
        if any(map(_is_complex, node.inputs + node.outputs)):
            raise NotImplementedError(f"no gradient goes through {node.op} on complex numbers")
        own = performer.with_passed(_listed(inputs))
        pulled = pulled_back(scope, node, own, _listed(outputs), _listed(cotangents))
        return [pulled[i] for i in performer.passed]

    like = [ct.zeros(shape, dtype) for shape, (dtype, _) in zip(shapes, types, strict=True)]
    operation = ct.Operation(name, lambda *_: like, callback=performer.results, gradient=gradient)
    return [
        ct.complex(y[..., 0], y[..., 1]) if _is_complex(variable) else y
        for variable, y in zip(node.outputs, _listed(operation(*tensors)), strict=True)
    ]
