"""Runs PyTensor's own stabilising rewrites where its gradients need them.

PyTensor differentiates `log(softmax(x))` as it is written, into a quotient that only its rewrites
cancel. Croton stabilises before it differentiates, and so has no rules for those forms.
"""

from __future__ import annotations

from typing import Any

from pytensor.compile.mode import optdb
from pytensor.graph.rewriting.basic import GraphRewriter, MergeOptimizer
from pytensor.graph.rewriting.db import RewriteDatabaseQuery

from croton.pytensor._linker import CrotonLinker
from croton.pytensor._translation import Variable, name_of

#: Their results may round to 0 or overflow, where a quotient with them is ordinary.
_SATURATING = {
    *("scalar.Sigmoid", "scalar.Softplus", "scalar.Erf", "scalar.Erfc", "scalar.Expm1"),
    *("tensor.Softmax", "tensor.Det", "scalar.GammaInc", "scalar.GammaIncC", "scalar.BetaInc"),
}
_SUMS = {"scalar.Add", "scalar.Sub"}
_CARRYING = {
    *("scalar.Mul", "scalar.Sqr", "scalar.Neg", "scalar.Abs", "scalar.Cast", "scalar.Pow"),
    *("tensor.DimShuffle", "tensor.Subtensor", "tensor.AdvancedSubtensor", *_SUMS),
}
_DEEPEST = 4


def _name_of(variable: Variable) -> str:
    op = variable.owner.op
    return name_of(getattr(op, "scalar_op", None) or getattr(op, "core_op", op))


def _saturates(divisor: Variable, is_term: bool = False, depth: int = _DEEPEST) -> bool:
    if divisor.owner is None:
        return False
    name = _name_of(divisor)
    # Croton's own rules join a lone exponential to the others.
    if name in _SATURATING or (name == "scalar.Exp" and is_term):
        return True
    return (depth > 0 and name in _CARRYING) and any(
        _saturates(x, is_term or name in _SUMS, depth - 1) for x in divisor.owner.inputs
    )


class StabilizeGradients(GraphRewriter):  # type: ignore[misc]
    def apply(self, graph: Any) -> None:
        quotients = [x for x in graph.apply_nodes if _name_of(x.outputs[0]) == "scalar.TrueDiv"]
        if not any(_saturates(x.inputs[1]) for x in quotients):
            return
        query = RewriteDatabaseQuery(
            ["fast_run"], exclude=[*CrotonLinker.incompatible_rewrites, "scan"]
        )
        for stage in "canonicalize", "stabilize", "specialize":
            MergeOptimizer().rewrite(graph)
            optdb[stage].query(query).rewrite(graph)
