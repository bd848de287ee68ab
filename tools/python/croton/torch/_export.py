"""Programs from `torch.export`, as functions."""

from __future__ import annotations

import io
import os
import warnings
from collections.abc import Mapping
from typing import Any, BinaryIO, Literal

import torch
from torch.export import ExportedProgram
from torch.export.graph_signature import InputKind, OutputKind
from torch.fx.node import map_arg
from torch.utils import _pytree

import croton as ct
from croton import _defaults
from croton.torch._sizes import Symbols, expression_of
from croton.torch._table import decompositions, rule_for
from croton.torch._translation import Translation, outputs_of, refusal, require_support, traced
from croton.torch._types import array_of, dtype_of


def _decomposed(program: ExportedProgram) -> ExportedProgram:
    table = {**torch.export.default_decompositions().materialize(), **decompositions()}
    with warnings.catch_warnings():
        # PyTorch warns of its own use of a deprecated class.
        warnings.filterwarnings("ignore", ".*LeafSpec", FutureWarning)
        return program.run_decompositions({op: table[op] for op in table if rule_for(op) is None})


def _given_name(size: torch.SymInt) -> str:
    """The name of the `Dim` that declared a size, where the program still has it."""
    known, symbol = size.node.shape_env, expression_of(size)
    sources = (source.name for source in known.var_to_sources.get(symbol, ()))
    names = filter(None, map(known.source_name_to_debug_name.get, sources))
    return str(next(names, symbol)).replace(" ", "")


def _input(name: str, fake: Any, translation: Translation) -> ct.Tensor:
    symbols = translation.symbols
    if isinstance(fake, torch.SymInt):
        return symbols.define(fake, ct.scalar(name, ct.int64))
    for size in fake.shape:
        if not symbols.knows(size):
            symbols.define(size, ct.Size(_given_name(size)))
    return ct.tensor(name, symbols.shape(fake.shape), dtype_of(fake.dtype))


def _check_ranges(program: ExportedProgram, translation: Translation) -> None:
    """The trace holds only for sizes in the declared ranges. Like PyTorch, allow 0 and 1."""
    for symbol, size in translation.symbols.items():
        if symbol.args:  # A size that was declared as `2 * half` must be even.
            parts = Symbols({root: translation.symbols[root] for root in symbol.free_symbols})
            translation.check(ct.equal(size, parts.evaluate(symbol)), f"{size} does not fit")
        if (bounds := program.range_constraints.get(symbol)) is None:
            continue
        if bounds.lower > 2:
            translation.check(size >= int(bounds.lower), f"{size} must be at least {bounds.lower}")
        if bounds.upper.is_Integer:
            translation.check(size <= int(bounds.upper), f"{size} must be at most {bounds.upper}")


def _as_returned(outputs: list[Any], program: ExportedProgram) -> Any:
    """One tensor, a dict by name, or else a flat list."""
    tensors = [x for x in outputs if x is not None]
    paths = _pytree.tree_leaves_with_path(
        _pytree.tree_unflatten([torch.empty(0)] * len(outputs), program.call_spec.out_spec)
    )
    keys = [path for (path, _), x in zip(paths, outputs, strict=True) if x is not None]
    if keys == [()]:
        return tensors[0]
    if not all(isinstance(path[0], _pytree.MappingKey) for path in keys):
        return tensors
    names = [".".join(str(step).strip("[].'") for step in path) for path in keys]
    return dict(zip(names, tensors, strict=True))


def load(
    program: ExportedProgram | str | os.PathLike[Any] | BinaryIO,
    *,
    device: str = _defaults.function.device,
    mode: Literal["compile", "interpret", "check"] = _defaults.function.mode,
) -> ct.Function:
    """A `torch.export` program as a function, whose shared values are copies of its weights.

    `program` may also be a file that `torch.export.save` wrote. Sizes that were exported as dynamic
    are run-time sizes, and a call updates the buffers that the program changes. One Error lists all
    the unsupported operators.
    """
    if isinstance(program, str | os.PathLike | io.IOBase):
        program = torch.export.load(program)
    if not isinstance(program, ExportedProgram):
        kind = type(program).__name__
        raise ct.DTypeError(f"torch.load: expected what torch.export.export gives, not a {kind}")
    program = _decomposed(program)
    module, signature, translation = program.graph_module, program.graph_signature, Translation()
    require_support(module)

    stored: Mapping[str, Any] = {**program.state_dict, **program.constants}
    inputs, arguments, state, copies = [], [], {}, {}
    placeholders = module.graph.find_nodes(op="placeholder")
    try:
        for node, spec in zip(placeholders, signature.input_specs, strict=True):
            value = fake = traced(node)
            if spec.kind in (InputKind.PARAMETER, InputKind.BUFFER):
                weight = stored[spec.target]
                # Tied weights are one shared value.
                key = weight.data_ptr(), weight.shape, weight.stride(), weight.dtype
                if key not in copies:
                    copies[key] = ct.shared(array_of(weight), spec.target)
                value = state[spec.target] = copies[key]
            elif spec.kind == InputKind.TOKEN:
                value = None
            elif spec.kind == InputKind.CONSTANT_TENSOR:
                value = ct.constant(array_of(stored[spec.target]))
            elif spec.kind == InputKind.USER_INPUT and isinstance(
                fake, torch.Tensor | torch.SymInt
            ):
                value = _input(spec.arg.name, fake, translation)
                inputs.append(value)
            arguments.append(value)
    except NotImplementedError as error:
        raise refusal([str(error)]) from None
    _check_ranges(program, translation)

    values = translation.run(module, arguments)
    results = map_arg(outputs_of(module), values.__getitem__)
    outputs, updates = [], {}
    for value, spec in zip(results, signature.output_specs, strict=True):
        if spec.kind == OutputKind.USER_OUTPUT:
            outputs.append(value)
        elif spec.kind in (OutputKind.BUFFER_MUTATION, OutputKind.PARAMETER_MUTATION):
            updates[state[spec.target]] = value
        elif spec.kind != OutputKind.TOKEN:
            raise refusal([f"a program that changes its argument {spec.target}: clone it first"])
    checked = iter(translation.checked([x for x in outputs if x is not None]))
    outputs = [x if x is None else next(checked) for x in outputs]
    return ct.function(inputs, _as_returned(outputs, program), updates, device=device, mode=mode)
