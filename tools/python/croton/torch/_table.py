"""The table of operators. What is not in it is left to PyTorch's decompositions.

A rule takes an operator's arguments, with Croton's tensors in place of PyTorch's. Its result is
then given the type that PyTorch has inferred, and any axes of size 1 that it lacks. So no rule
needs `keepdim`, and None stands for zeros. Some of its parameters are special:

    result    The shape and the type of the (first) result
    stream    A source of random draws
    fakes     The operator's arguments as PyTorch traced them, with their strides
    _name     Not needed, so a backward pass does not keep it

A rule raises NotImplementedError for an option that it lacks.
"""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, TypeAlias, TypeVar

import torch
from torch._decomp import decomposition_table

import croton as ct

Rule: TypeAlias = Callable[..., Any]
Ints: TypeAlias = Sequence[int]
_AnyRule = TypeVar("_AnyRule", bound=Rule)

#: By the operator's name, such as "sum", or by that of one overload, such as "max.dim".
RULES: dict[str, Rule] = {}


class Result(NamedTuple):
    shape: tuple[Any, ...]
    dtype: ct.DType


def rule(names: str) -> Callable[[_AnyRule], _AnyRule]:
    """Enters a function under each of the names."""

    def enter(function: _AnyRule) -> _AnyRule:
        RULES.update(dict.fromkeys(names.split(), function))
        return function

    return enter


def rule_for(operator: Any) -> Rule | None:
    if not isinstance(operator, torch._ops.OpOverload) or operator._schema.is_mutable:
        return None
    name = str(operator).removeprefix("aten.")
    # An overload that PyTorch always composes from others may take quite different arguments.
    if name in RULES or operator.has_kernel_for_dispatch_key(_COMPOSITE):
        return RULES.get(name)
    return RULES.get(name.rpartition(".")[0])


_COMPOSITE = torch._C.DispatchKey.CompositeImplicitAutograd


@functools.cache
def parameters_of(function: Rule) -> list[str]:
    return list(inspect.signature(function).parameters)


def _over_lists() -> dict[Any, Callable[..., Any]]:
    """Optimisers use operators such as `_foreach_add`, which apply `add` to lists of tensors."""

    def apply(name: str, *arguments: Any, **options: Any) -> list[Any]:
        count = max(len(each) for each in arguments if isinstance(each, list))
        lists = [each if isinstance(each, list) else [each] * count for each in arguments]
        if name in ("addcmul", "addcdiv") and len(lists) > 3:
            return [
                getattr(torch, name)(*row[:3], value=row[3]) for row in zip(*lists, strict=True)
            ]
        function = {
            "norm": torch.linalg.vector_norm,
            "maximum": torch.clamp_min,
            "minimum": torch.clamp_max,
        }.get(name) or getattr(torch.ops.aten, name)
        return [function(*row, **options) for row in zip(*lists, strict=True)]

    names = [name for name in dir(torch) if name.startswith("_foreach_") and name[-1] != "_"]
    packets = {
        name: getattr(torch.ops.aten, name) for name in [*names, "_foreach_copy", "_foreach_zero"]
    }
    return {
        getattr(packet, overload): functools.partial(apply, name.removeprefix("_foreach_"))
        for name, packet in packets.items()
        for overload in packet.overloads()
        if not overload.endswith("out")
    }


@functools.cache
def decompositions() -> dict[Any, Callable[..., Any]]:
    """PyTorch's, for every operator that has no rule."""
    known = {**decomposition_table, **_over_lists()}
    return {operator: known[operator] for operator in known if rule_for(operator) is None}


def pulled_back(function: Callable[..., Any], cotangent: Any, *inputs: ct.Tensor) -> list[Any]:
    """The gradients of `function(*inputs)`, which is how most backward operators are written."""
    # In x @ x each operand has a gradient of its own, so each needs a tensor of its own.
    own = [ct.tensor("", x.shape, x.dtype) for x in inputs]
    gradients = ct.vjp(function(*own), own, cotangent, disconnected="zero")
    return list(ct.replace(gradients, list(zip(own, inputs, strict=True))))


def along(x: ct.Tensor, dim: int, index: Any) -> tuple[Any, ...]:
    """The index that applies `index` to one axis."""
    return (*[slice(None)] * (dim % x.ndim), index)
