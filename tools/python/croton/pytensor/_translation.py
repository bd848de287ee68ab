"""Walks a PyTensor graph, and builds the same in Croton by a table of rules."""

from __future__ import annotations

import contextlib
from collections import ChainMap
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeAlias

import numpy as np
from pytensor.graph.basic import Constant
from pytensor.tensor.random.op import RNGConsumerOp

import croton as ct
from croton.pytensor._values import Unsupported, Value, as_tensor, holds_sizes, is_known

Variable: TypeAlias = Any
Node: TypeAlias = Any
#: Takes the scope, the node and the values of its inputs. Gives a value, or a sequence of them.
Rule: TypeAlias = Callable[..., Any]

#: By the package's second name and the class's, as in "tensor.Dot".
RULES: dict[str, Rule] = {}
#: Tried first where the inputs are known or are sizes. One that cannot serve gives None.
SIZE_RULES: dict[str, Rule] = {}
#: Those whose rules serve known inputs better than `perform` does.
NEVER_FOLDED = {"tensor.Alloc", "tensor.AllocEmpty", "printing.Print"}
#: The rule of this one gets only its first input, and evaluates the others if it needs them.
LAZY = "conditional.IfElse"
#: A subclass with one of these of its own computes something else.
_MEANING = frozenset({"perform", "impl", "rng_fn", "rng_fn_scipy", "make_thunk"})


def rule(*names: str) -> Callable[[Rule], Rule]:
    def register(function: Rule) -> Rule:
        RULES.update(dict.fromkeys(names, function))
        return function

    return register


def on_tensors(package: str, **functions: Callable[..., Any]) -> None:
    """Rules that take the operation, and its inputs as tensors."""
    for name, function in functions.items():
        RULES[f"{package}.{name}"] = lambda scope, node, *values, function=function: function(
            node.op, *map(scope.tensor, values)
        )


def name_of(op: Any) -> str:
    """The name of the operation's class, or of the nearest base that has a rule. Else empty."""
    for kind in type(op).__mro__:
        package, *inner = kind.__module__.split(".")
        if package in ("pytensor", "pymc") and inner:
            name = f"{inner[0]}.{kind.__name__}"
            if name in RULES:
                return name
        if _MEANING & vars(kind).keys():
            break
    return ""


def perform(node: Node, arrays: Sequence[Any]) -> list[Any]:
    """The node's results by PyTensor's own Python code."""
    storage = {x: [array] for x, array in zip(node.inputs, arrays, strict=True)}
    storage |= {y: [None] for y in node.outputs}
    node.op.make_thunk(node, storage, {x: [True] for x in storage}, [], impl="py")()
    return [storage[y][0] for y in node.outputs]


def has_inner_graph(op: Any) -> bool:
    inner = getattr(op, "core_op", None) or getattr(op, "scalar_op", op)
    return hasattr(inner, "fgraph") or hasattr(inner, "true_branch")


@dataclass
class Translation:
    """What all the scopes of one graph share."""

    #: Makes a node's results through its `perform`.
    fall_back: Rule
    #: Croton will then differentiate the results, and so needs the graph's own rules for that.
    is_density: bool = False
    #: The operations that run through `perform`.
    performed: list[Any] = field(default_factory=list)
    #: The exception for the message of each assertion.
    failures: dict[str, Callable[[], Exception]] = field(default_factory=dict)
    #: Variables that hold the zeros of a `switch`, which beat infinity and NaN in a product.
    masked: set[Variable] = field(default_factory=set)
    #: Divisions that may multiply by a reciprocal.
    scalings: set[Node] = field(default_factory=set)
    #: The last row of a scan's result, which is its last carry.
    last_rows: dict[ct.Tensor, ct.Tensor] = field(default_factory=dict)
    #: The tensor of each known array, by the array's identity. The entry keeps the array alive.
    constants: dict[int, tuple[Any, ct.Tensor]] = field(default_factory=dict)

    def scope(self, values: Iterable[tuple[Variable, Value]] = ()) -> Scope:
        return Scope(self, ChainMap(dict(values)))

    def exception_for(self, error: ct.Error) -> Exception:
        """What PyTensor would have raised."""
        found = (make for message, make in self.failures.items() if str(error).endswith(message))
        return next(found, lambda: error)()


@dataclass
class Scope:
    """The values of a graph's variables, or of those of a loop's body or a branch."""

    translation: Translation
    values: ChainMap[Variable, Value]

    def tensor(self, value: Value) -> ct.Tensor:
        if not isinstance(value, np.ndarray) or holds_sizes(value):
            return as_tensor(value)
        constants = self.translation.constants
        if id(value) not in constants:
            constants[id(value)] = value, as_tensor(value)
        return constants[id(value)][1]

    def nested(self, values: Mapping[Variable, Value] | None = None) -> Scope:
        return Scope(self.translation, self.values.new_child(dict(values or {})))

    def call(self, graph: Any, arguments: Sequence[Value]) -> list[Value]:
        """The results of an operation's inner graph."""
        inner = self.translation.scope(zip(graph.inputs, arguments, strict=True))
        return inner.evaluate(graph.outputs)

    def evaluate(self, variables: Sequence[Variable]) -> list[Value]:
        pending = list(reversed(variables))
        while pending:
            variable = pending[-1]
            if variable in self.values:
                pending.pop()
            elif variable.owner is None:
                if not isinstance(variable, Constant):
                    raise ValueError(f"the graph needs {variable}, which is not among its inputs")
                self.values[variable] = variable.data
            else:
                node = variable.owner
                needed = node.inputs[:1] if name_of(node.op) == LAZY else node.inputs
                if missing := [x for x in needed if x not in self.values]:
                    pending += reversed(missing)
                    continue
                results = self.apply(node, [self.values[x] for x in needed])
                self.values.update(zip(node.outputs, results, strict=True))
        return [self.values[variable] for variable in variables]

    def apply(self, node: Node, values: Sequence[Value]) -> list[Value]:
        name = name_of(node.op)
        if (known := self._now(name, node, values)) is not None:
            return known
        # If the operation itself is in error, its `perform` says so in PyTensor's words.
        with contextlib.suppress(Unsupported, ct.Error):
            if name:
                return _fitted(node, RULES[name](self, node, *values))
        return _fitted(node, self.translation.fall_back(self, node, *values))

    def _now(self, name: str, node: Node, values: Sequence[Value]) -> list[Value] | None:
        """The results, if they do not depend on the function's arguments but for their shapes."""
        if all(map(is_known, values)):
            varies = name in NEVER_FOLDED or isinstance(node.op, RNGConsumerOp)
            if varies or name == LAZY or has_inner_graph(node.op) or node.op.destroy_map:
                return None
            # It may lie in a branch that is never taken.
            with contextlib.suppress(Exception), np.errstate(all="ignore"):
                if name or node.op.do_constant_folding(None, node):
                    return perform(node, values)
        elif name in SIZE_RULES and all(is_known(x) or holds_sizes(x) for x in values):
            sizes = SIZE_RULES[name](node, *values)
            return None if sizes is None else [sizes]
        return None


def _fitted(node: Node, results: Any) -> list[Value]:
    """In the types that PyTensor has inferred."""
    listed = list(results) if isinstance(results, list | tuple) else [results]
    for i, (value, variable) in enumerate(zip(listed, node.outputs, strict=True)):
        if not isinstance(value, ct.Tensor) or not hasattr(variable.type, "dtype"):
            continue
        if value.dtype != variable.type.dtype:
            value = value.astype(variable.type.dtype)
        declared = zip(getattr(variable.type, "shape", ()), value.shape, strict=False)
        shape = tuple(have if isinstance(have, int) else size or have for size, have in declared)
        listed[i] = value if shape in (value.shape, ()) else value.reshape(shape)
    return listed
