"""A log density as a sum of terms, apart from the conditions that make it minus infinity.

PyMC puts each term behind a `switch`. Its gradient would then wait for a pass over all the data
that tests the condition. But where one fails, the whole is minus infinity, and needs no gradient.
"""

from __future__ import annotations

from collections.abc import Iterable

import numpy as np
from pytensor.graph.basic import Constant
from pytensor.graph.traversal import toposort

import croton as ct
from croton.pytensor._translation import Node, Scope, Variable, name_of

#: Their results hold each element of these inputs as a term.
_TERMS = {
    **dict.fromkeys(["scalar.Add", "tensor.MakeVector", "tensor.Join"], slice(None)),
    **dict.fromkeys(["scalar.Sub", "tensor.DimShuffle", "tensor.SpecifyShape"], slice(1)),
    **dict.fromkeys(["tensor.Alloc", "raise_op.CheckAndRaise"], slice(1)),
}


def _is_impossible(choice: Variable) -> bool:
    while choice.owner is not None and name_of(choice.owner.op) == "tensor.DimShuffle":
        choice = choice.owner.inputs[0]
    return isinstance(choice, Constant) and choice.data.size == 1 and choice.data.item() == -np.inf


def _conditions(scope: Scope, term: Variable, seen: set[Variable]) -> list[ct.Tensor]:
    """Also gives each of their switches the value that it has where its condition holds."""
    if term.owner is None or term in seen:
        return []
    seen.add(term)
    op, inputs = term.owner.op, term.owner.inputs
    name = name_of(getattr(op, "scalar_op", op))
    if name == "scalar.Switch" and any(map(_is_impossible, inputs[1:])):
        is_allowing = _is_impossible(inputs[2])
        kept = inputs[1 if is_allowing else 2]
        conditions = _conditions(scope, kept, seen)
        test, value = map(scope.tensor, scope.evaluate([inputs[0], kept]))
        scope.values[term] = ct.broadcast_arrays(value, test)[0].astype(term.dtype)
        conditions.append(ct.all(test) if is_allowing else ~ct.any(test))
    else:
        terms = inputs[_TERMS.get(name, slice(0))]
        conditions = [found for x in terms for found in _conditions(scope, x, seen)]
    if conditions and name in ("scalar.Switch", "tensor.Alloc"):
        is_empty = ct.constant(scope.evaluate([term])[0].size) == 0
        return [condition | is_empty for condition in conditions]
    return conditions


def terms_and_support(scope: Scope, logp: Variable) -> tuple[ct.Tensor, ct.Tensor]:
    """The sum of the terms, and whether it is the density."""
    conditions = _conditions(scope, logp, set())
    total = scope.tensor(scope.evaluate([logp])[0]).astype("float64")
    return total, ct.all(ct.stack([ct.constant(True), *conditions]))


def scalings_of(logp: Variable, free: Iterable[Variable]) -> set[Node]:
    """The divisions of many values by one that depends on `free`, and so has no exact multiples."""
    varying, found = set(free), set()
    for node in toposort([logp]):
        if not varying.isdisjoint(node.inputs) and "float" in getattr(
            node.outputs[0].type, "dtype", ""
        ):
            varying.update(node.outputs)
        if name_of(node.op) == "tensor.Elemwise" and name_of(node.op.scalar_op) == "scalar.TrueDiv":
            is_many, by_many = (not all(x.type.broadcastable) for x in node.inputs)
            if is_many and not by_many and node.inputs[1] in varying:
                found.add(node)
    return found
