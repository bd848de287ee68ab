"""The back end of `torch.compile`. AOTAutograd gives it forward and backward graphs."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from torch._dynamo.backends.common import aot_autograd
from torch._functorch.partitioners import min_cut_rematerialization_partition
from torch.fx import GraphModule, Node

from croton.torch._calling import compile_graph
from croton.torch._table import decompositions, parameters_of, rule_for
from croton.torch._translation import require_support


def _partition(joint: GraphModule, *arguments: Any, **options: Any) -> Any:
    """Cuts a graph in two, and keeps for the backward half only what its rules read."""
    require_support(joint)
    for node in joint.graph.nodes:
        if (function := rule_for(node.target)) and "backward" in str(node.target):
            for place, name in enumerate(parameters_of(function)[: len(node.args)]):
                if name.startswith("_") and isinstance(node.args[place], Node):
                    node.update_arg(place, None)
    return min_cut_rematerialization_partition(joint, *arguments, **options)


def backend(
    graph: GraphModule,
    example_inputs: Sequence[Any],
    *,
    options: Mapping[str, Any] | None = None,
    mode: str | None = None,
) -> Callable[..., Any]:
    """What `torch.compile(model, backend="croton")` calls for each graph that it captures.

    `options` are passed to `croton.function`. PyTorch's modes change nothing.
    """

    def compile_half(module: GraphModule, _: Sequence[Any]) -> Callable[..., Any]:
        require_support(module)
        return compile_graph(module, **options or {})

    compiler = aot_autograd(
        fw_compiler=compile_half, partition_fn=_partition, decompositions=decompositions()
    )
    return compiler(graph, example_inputs)
