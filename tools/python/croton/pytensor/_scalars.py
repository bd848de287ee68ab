"""Elementwise operations."""

from __future__ import annotations

import functools
import operator
from collections.abc import Callable
from typing import Any

import numpy as np

import croton as ct
from croton import _core
from croton.pytensor._translation import RULES, Node, Scope, Variable, name_of, rule
from croton.pytensor._values import Unsupported, Value, is_known, refuse_stretching

#: PyTensor's names, each with Croton's where that is not the same in small letters.
_NAMES = """
    Abs Sign Ceil Floor Trunc Reciprocal Log Log2 Log10 Log1p Exp Exp2 Expm1 Sqrt Cos Sin Tan Cosh
    Sinh Tanh ArcCos ArcSin ArcTan ArcTan2 ArcCosh ArcSinh ArcTanh Conj Invert Pow Mod
    Neg:negative Sqr:square RoundHalfToEven:round Sub:subtract TrueDiv:divide IntDiv:floor_divide
    Identity:positive
    Erf Erfc Erfcx Erfinv Erfcinv NdtriExp:ndtri_exp Gamma GammaLn Psi:digamma PolyGamma Sigmoid
    Softplus Log1mexp Owens_t GammaInc GammaIncC GammaIncInv GammaIncCInv BetaInc BetaIncInv Hyp2F1
    J0 J1 I0 I1 Jv Ive Kve
"""
_IN_TYPE_OF_RESULT: dict[str, Callable[..., Any]] = {
    **{
        f"scalar.{name}": getattr(ct, ours or name.lower())
        for name, _, ours in (entry.partition(":") for entry in _NAMES.split())
    },
    "scalar.Add": lambda *terms: functools.reduce(ct.add, terms),
    "scalar.Mul": lambda *factors: functools.reduce(ct.multiply, factors),
    "scalar.Maximum": lambda *xs: functools.reduce(ct.maximum, xs),
    "scalar.Minimum": lambda *xs: functools.reduce(ct.minimum, xs),
    "scalar.AND": lambda *xs: functools.reduce(ct.bitwise_and, xs),
    "scalar.OR": lambda *xs: functools.reduce(ct.bitwise_or, xs),
    "scalar.XOR": lambda *xs: functools.reduce(ct.bitwise_xor, xs),
    "scalar.Cast": ct.positive,
    "scalar.Clip": lambda x, low, high: ct.where(x < low, low, ct.where(x > high, high, x)),
    "scalar.RoundHalfAwayFromZero": lambda x: ct.where(
        ct.isinf(x), x, ct.trunc(x) + ct.trunc(2 * (x - ct.trunc(x)))
    ),
    "scalar.TriGamma": lambda x: ct.polygamma(1, x),
    "distributions.I0e": ct.i0e,
    "distributions.I1e": ct.i1e,
}
_IN_COMMON_TYPE: dict[str, Callable[..., Any]] = {
    "scalar.LT": operator.lt,
    "scalar.LE": operator.le,
    "scalar.GT": operator.gt,
    "scalar.GE": operator.ge,
    "scalar.EQ": operator.eq,
    "scalar.NEQ": operator.ne,
    "scalar.IsNan": ct.isnan,
    "scalar.IsInf": ct.isinf,
    "scalar.Abs": ct.abs,
    "scalar.Real": ct.real,
    "scalar.Imag": ct.imag,
    "scalar.Complex": ct.complex,
}


def _converted(scope: Scope, values: tuple[Value, ...], dtype: Any) -> list[ct.Tensor]:
    return [x if x.dtype == dtype else x.astype(dtype) for x in map(scope.tensor, values)]


def _is_filled_with(value: Value, number: Any) -> bool:
    return is_known(value) and bool(np.all(value == number))


def _switch(scope: Scope, node: Node, test: Value, *choices: Value) -> ct.Tensor:
    if any(_is_filled_with(choice, 0) for choice in choices):
        scope.translation.masked.add(node.outputs[0])
    first, second = _converted(scope, choices, node.outputs[0].type.dtype)
    for truth, chosen in (True, first), (False, second):
        if is_known(test) and _is_filled_with(np.asarray(test, bool), truth):
            return ct.broadcast_arrays(chosen, first, second, scope.tensor(test))[0]
    return ct.where(scope.tensor(test), first, second)


def _masked_product(
    name: str, inputs: list[Variable], tensors: list[ct.Tensor], masked: Any
) -> Any:
    """PyTensor moves a product into a `switch` with 0, and its gradients rely on that."""
    if name == "scalar.TrueDiv":
        a, b = tensors
        return ct.where((a == 0) & ~(abs(b) > 0), a, a / b)
    first = next(i for i, x in enumerate(inputs) if x in masked)
    return functools.reduce(
        _core.masked_chain, tensors[:first] + tensors[first + 1 :], tensors[first]
    )


def _loop(scope: Scope, op: Any, steps: ct.Tensor, *inputs: ct.Tensor) -> list[ct.Tensor]:
    """All elements take their steps together, and those that are done stay as they are."""
    count = len(op.fgraph.outputs) - op.is_while
    shape = ct.broadcast_shapes(steps.shape, *(x.shape for x in inputs))

    def is_running(state: Any) -> Any:
        return (state[0] < steps) & ~state[2]

    def step(state: Any) -> Any:
        runs = is_running(state)
        results = [scope.tensor(y) for y in scope.call(op.fgraph, [*state[1], *inputs[count:]])]
        carries = [ct.where(runs, new, old) for new, old in zip(results, state[1], strict=False)]
        return state[0] + 1, carries, state[2] | (runs & results[-1]) if op.is_while else state[2]

    start = 0, [ct.broadcast_to(x, shape) for x in inputs[:count]], ct.zeros(shape, bool)
    _, carries, is_done = ct.while_loop(lambda state: ct.any(is_running(state)), step, start)
    return [*carries, is_done] if op.is_while else list(carries)


@rule(*_IN_TYPE_OF_RESULT, *_IN_COMMON_TYPE, "tensor.Elemwise")
@rule("scalar.Switch", "scalar.Second", "scalar.Composite", "scalar.ScalarLoop")
def _elementwise(scope: Scope, node: Node, *values: Value) -> Any:
    op = getattr(node.op, "scalar_op", node.op)
    name, dtype = name_of(op), node.outputs[0].type.dtype
    if RULES.get(name) is not _elementwise:
        raise Unsupported
    if op is not node.op:
        refuse_stretching(node.inputs, values, ct.broadcast_shapes(*(x.shape for x in values)))
    if name == "scalar.Switch":
        return _switch(scope, node, *values)
    if name == "scalar.Second":
        like, value = values
        return ct.broadcast_to(scope.tensor(value), ct.broadcast_shapes(like.shape, value.shape))
    if name == "scalar.ScalarLoop":
        return _loop(scope, op, *map(scope.tensor, values))
    if name == "scalar.Composite":
        performed = len(scope.translation.performed)
        results = scope.call(op.fgraph, [scope.tensor(x) for x in values])
        if scope.translation.performed[performed:]:
            # A scalar's `perform` cannot take tensors, but that of the whole can.
            del scope.translation.performed[performed:]
            raise Unsupported
        shape = ct.broadcast_shapes(*(x.shape for x in values))
        return [ct.broadcast_to(scope.tensor(y), shape) for y in results]
    if name in _IN_COMMON_TYPE:
        common = np.result_type(*(x.type.dtype for x in node.inputs))
        are_integers = all("int" in x.type.dtype for x in node.inputs)
        tensors = (
            list(map(scope.tensor, values)) if are_integers else _converted(scope, values, common)
        )
        return _IN_COMMON_TYPE[name](*tensors)
    tensors, masked = _converted(scope, values, dtype), scope.translation.masked
    carriers = node.inputs if name == "scalar.Mul" else node.inputs[:1]
    if name in _KEEPING_ZEROS and "float" in dtype and not masked.isdisjoint(carriers):
        masked.add(node.outputs[0])
        if len(tensors) > 1:
            return _masked_product(name, node.inputs, tensors, masked)
    if node in scope.translation.scalings:
        return tensors[0] * (1 / tensors[1])
    return _IN_TYPE_OF_RESULT[name](*tensors)


_KEEPING_ZEROS = ("scalar.Mul", "scalar.TrueDiv", "scalar.Neg", "scalar.Cast")
