"""Builds Croton's graph from one of PyTorch's, node by node."""

from __future__ import annotations

import operator
from collections.abc import Callable, Iterator, Sequence
from contextlib import nullcontext
from typing import Any

import torch
from torch._guards import TracingContext
from torch.fx import GraphModule, Node
from torch.fx.node import map_arg

import croton as ct
from croton import Tensor
from croton.torch import (  # noqa: F401 (they fill the table)
    _attention,
    _complex,
    _draws,
    _elementwise,
    _indexing,
    _layers,
    _linalg,
    _recurrent,
    _reductions,
    _sampling,
    _shapes,
    _spatial,
)
from croton.torch._sizes import SYMBOLIC, Symbols, symbol_of
from croton.torch._table import Result, parameters_of, rule_for
from croton.torch._types import array_of, as_type, dtype_of

# These options only say where and how a result is stored, which its traced value says too.
_STORAGE_OPTIONS = {
    "device", "dtype", "layout", "memory_format", "non_blocking", "output_dtype", "pin_memory",
    "requires_grad",
}  # fmt: skip
# Tracing has checked these already, or they only help it.
_IGNORED = {
    "aten._assert_tensor_metadata", "aten.sym_constrain_range",
    "aten.sym_constrain_range_for_size", "prims._make_token", "prims._sink_tokens",
}  # fmt: skip
# These apply another operator, which is their argument in this place.
_WRAPPERS = {"run_and_save_rng_state": 0, "run_with_rng_state": 1, "with_effects": 1}
_KEY_BYTES = 16


def traced(node: Node) -> Any:
    """The node's value in PyTorch's trace: tensors with no elements, or symbolic numbers."""
    return node.meta.get("val")


def outputs_of(module: GraphModule) -> Any:
    return module.graph.output_node().args[0]


def _name_of(target: Any) -> str:
    return str(getattr(target, "overloadpacket", getattr(target, "__name__", target)))


def _is_number(node: Node) -> bool:
    return isinstance(traced(node), (*SYMBOLIC, int, float))


def _calls(module: GraphModule) -> Iterator[Node]:
    for each in module.modules():
        if isinstance(each, GraphModule):
            yield from (node for node in each.graph.nodes if node.op == "call_function")


def refusal(parts: Sequence[str]) -> ct.Error:
    return ct.Error(f"Croton does not support {', '.join(dict.fromkeys(parts))}")


def require_support(module: GraphModule) -> None:
    """Raises one error that names every operator that has no rule."""
    missing = []
    for node in _calls(module):
        target = (
            node.args[_WRAPPERS[name]]
            if (name := _name_of(node.target)) in _WRAPPERS
            else node.target
        )
        is_known = _name_of(target) in _SPECIAL.keys() | _IGNORED or target is operator.getitem
        is_size = _is_number(node) and not isinstance(target, torch._ops.OpOverload)
        if not (is_known or is_size or rule_for(target) or str(target).startswith("aten.sym_")):
            missing.append(str(target))
    if missing:
        raise refusal(sorted(missing))


class Translation:
    """What the graphs of one program have in common."""

    def __init__(self) -> None:
        self.symbols = Symbols()
        self.stream = ct.random.Stream()
        self.has_draws = False
        self._checks: list[tuple[Any, str]] = []

    def check(self, condition: Any, message: str) -> None:
        if condition is not True:
            self._checks.append((condition, message))

    def checked(self, outputs: Sequence[Any]) -> list[Any]:
        """The outputs, of which the first now hangs on the checks made so far."""
        outputs = list(outputs)
        while outputs and self._checks:
            outputs[0] = ct.assert_that(outputs[0], *self._checks.pop(0))
        return outputs

    def run(self, module: GraphModule, inputs: Sequence[Any]) -> dict[Node, Any]:
        """The value of every node."""
        values = dict(zip(module.graph.find_nodes(op="placeholder"), inputs, strict=True))
        for node in module.graph.nodes:
            if node.op == "get_attr":
                held = operator.attrgetter(node.target)(module)
                values[node] = ct.constant(array_of(held)) if torch.is_tensor(held) else held
            elif node.op == "call_function":
                try:
                    values[node] = self._value_of(node, values)
                except NotImplementedError as error:
                    raise refusal([f"{node.target} with {error}"]) from None
                except ct.Error as error:
                    raise type(error)(f"{node.target}: {error}") from None
        return values

    def _value_of(self, node: Node, values: dict[Node, Any]) -> Any:
        if _is_number(node) and self.symbols.knows(traced(node)):
            return self.symbols.value(traced(node))
        given: Any = node.args, node.kwargs
        arguments, options = map_arg(given, values.__getitem__)
        if node.target is operator.getitem:
            value = arguments[0][arguments[1]]
            if value is NotImplemented and node.users:
                raise refusal([f"result {arguments[1]} of {given[0][0].target}"])
        elif _name_of(node.target) in _WRAPPERS:
            value = self._unwrapped(node, arguments, options)
        else:
            value = self._apply(node.target, arguments, options, node, traced(node))
        return self._as_traced(value, traced(node)) if node.users else None

    def _apply(
        self, target: Any, arguments: Sequence[Any], given: dict[str, Any], node: Node, fake: Any
    ) -> Any:
        if _name_of(target) in _IGNORED:
            return None
        if special := _SPECIAL.get(_name_of(target)):
            return special(self, *arguments)
        function = rule_for(target)
        if function is None:
            raise NotImplementedError("a size that depends on data")
        options = {name: value for name, value in given.items() if name not in _STORAGE_OPTIONS}
        if options.pop("generator", None) is not None:
            raise NotImplementedError("a generator")
        wanted = parameters_of(function)
        if "result" in wanted:
            first = fake if torch.is_tensor(fake) else fake[0]
            options["result"] = Result(self.symbols.shape(first.shape), dtype_of(first.dtype))
        if "fakes" in wanted:
            options["fakes"] = map_arg(node.args, traced)
        if "stream" in wanted:
            options.setdefault("stream", self.stream)
            self.has_draws = True
        return function(*arguments, **options)

    def _unwrapped(self, node: Node, arguments: Sequence[Any], options: dict[str, Any]) -> Any:
        name = _name_of(node.target)
        if name == "with_effects":  # Its token only orders the effects.
            return None, self._apply(arguments[1], arguments[2:], options, node, None)
        # A checkpoint makes a draw twice, from a key that it keeps in PyTorch's type of state.
        is_first = name == "run_and_save_rng_state"
        if is_first:
            state = self.stream.integers(0, 256, (_KEY_BYTES,), dtype=ct.int64)
            arguments = [state, *arguments]
        with TracingContext.get().fake_mode or nullcontext():  # These nodes are not traced.
            operands, keywords = map_arg((node.args[2 - is_first :], node.kwargs), traced)
            fake = arguments[1](*operands, **keywords)
        digits = arguments[0][:_KEY_BYTES].astype(ct.uint64).reshape(2, -1)
        key = (digits << 8 * ct.arange(digits.shape[1], dtype=ct.uint64)).sum(1)
        own = ct.random.Stream()
        drawn = self._apply(arguments[1], arguments[2:], {**options, "stream": own}, node, fake)
        drawn = ct.replace(drawn, {own.state: key})
        drawn = self._as_traced(drawn, fake)
        if not is_first:
            return drawn
        kept = next(traced(user) for user in node.users if user.args[1] == 0)
        return ct.pad(state, [(0, kept.numel() - _KEY_BYTES)]), drawn

    def _as_traced(self, value: Any, fake: Any) -> Any:
        """With PyTorch's type and sizes. A symbol that is new is defined by the value."""
        if (symbol := symbol_of(fake)) is not None:
            return self.symbols.setdefault(symbol, value)
        if not torch.is_tensor(fake):
            return value
        if fake.layout != torch.strided:
            raise NotImplementedError("a sparse result")
        for axis, size in enumerate(fake.shape):
            if not self.symbols.knows(size):
                self.symbols.define(size, value.shape[axis])
        shape, dtype = self.symbols.shape(fake.shape), dtype_of(fake.dtype)
        if value is None:
            return ct.zeros(shape, dtype)
        value = as_type(value, dtype)
        if value.shape == shape:
            return value
        # PyTorch may know a simpler form of a size, from its guards. Broadcasting checks that.
        return ct.broadcast_to(value, shape) if value.ndim == len(shape) else value.reshape(shape)

    def _call(self, body: GraphModule, inputs: Sequence[Any]) -> list[Any]:
        outer, self._checks = self._checks, []
        outputs = map_arg(outputs_of(body), self.run(body, inputs).__getitem__)
        outputs = self.checked([outputs] if isinstance(outputs, Tensor) else outputs)
        self._checks = outer
        return list(outputs)

    def _cond(self, test: Any, if_true: GraphModule, if_false: GraphModule, inputs: Any) -> Any:
        test = as_type(test, ct.bool).reshape(())
        return ct.cond(
            test, lambda: self._call(if_true, inputs), lambda: self._call(if_false, inputs)
        )

    def _while_loop(self, test: GraphModule, step: GraphModule, first: Any, fixed: Any) -> Any:
        return ct.while_loop(
            lambda state: self._call(test, [*state, *fixed])[0].reshape(()),
            lambda state: self._call(step, [*state, *fixed]),
            list(first),
        )

    def _scan(self, step: GraphModule, first: Any, rows: Any, fixed: Any) -> list[Any]:
        def split(carry: Any, row: Any) -> tuple[Any, Any]:
            outputs = self._call(step, [*carry, *row, *fixed])
            return outputs[: len(first)], outputs[len(first) :]

        carry, stacked = ct.scan(split, list(first), list(rows))
        return [*carry, *stacked]


def _assertion(self: Translation, test: Any, message: str = "an assertion failed") -> None:
    self.check(test.astype(ct.bool) if isinstance(test, Tensor) else test, message)


def _check_factorisation(self: Translation, status: Tensor, name: str, *_: Any) -> None:
    self.check(status == 0, f"{name}: the matrix is singular, or not positive definite")


def _item(_: Translation, x: Tensor) -> Tensor:
    wide = ct.float64 if ct.isdtype(x.dtype, "real floating") else ct.int64
    return x.reshape(()).astype(wide)


# The operators that need more than their arguments.
_SPECIAL: dict[str, Callable[..., Any]] = {
    "cond": Translation._cond,
    "while_loop": Translation._while_loop,
    "scan": Translation._scan,
    "map_impl": lambda self, step, rows, fixed: self._scan(step, [], rows, fixed),
    "aten._assert_async": _assertion,
    "aten._assert_scalar": _assertion,
    "aten._linalg_check_errors": _check_factorisation,
    "aten._local_scalar_dense": _item,
}
