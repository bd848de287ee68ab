"""Turns a graph into a callable on PyTorch's tensors, which shares them and keeps their strides.

Croton computes the tensors that have memory of their own, each in the order that PyTorch would
store it. A few lines of generated Python pass the arguments, and make the views. For
`lambda x, w: ((x @ w).relu(), w.t())` and a transposed x, they are:

    def call(arguments):
        s0, x, w, = arguments
        arguments.clear()
        results = function(share(x.permute(1, 0)), share(w))
        relu = from_numpy(results[0])
        return [relu, w.as_strided((4, 3), (1, 4), w.storage_offset() + 0)]
"""

from __future__ import annotations

import math
import operator
from collections import Counter
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
import torch
from torch.fx import GraphModule, Node
from torch.utils._sympy.printers import PythonPrinter
from torch.utils.dlpack import from_dlpack, to_dlpack

import croton as ct
from croton.torch._sizes import SYMBOLIC, example_of, expression_of, is_size, symbol_of
from croton.torch._strides import inverse, is_dense, memory_order, span_of, strided_view
from croton.torch._translation import Translation, outputs_of, refusal, traced
from croton.torch._types import dtype_of


def _draw_seed() -> Any:
    """A state for a stream of draws, from PyTorch's generator."""
    return to_dlpack(torch.empty(2, dtype=torch.int64, device="cpu").random_())


_HELPERS = {
    "draw_seed": _draw_seed,
    "empty": np.empty,
    "from_dlpack": from_dlpack,
    "from_numpy": torch.from_numpy,
    "math": math,
    "share": to_dlpack,
    "torch": torch,
}


def _base_of(node: Node) -> Node:
    """The node whose memory this one views. A view that changes the values counts as a copy."""
    source: Any = node.args[0] if node.target is operator.getitem else node
    is_view = isinstance(source.target, torch._ops.OpOverload) and source.target.is_view
    if not is_view:
        return node
    kinds = {(x.dtype, x.is_conj(), x.is_neg()) for x in map(traced, (node, source.args[0]))}
    return _base_of(source.args[0]) if len(kinds) == 1 else node


def _is_all_of(view: torch.Tensor, base: torch.Tensor) -> bool:
    def count(x: torch.Tensor) -> Any:
        return expression_of(x.numel()) if isinstance(x.numel(), SYMBOLIC) else x.numel()

    return is_dense(view) and count(view) == count(base)


class _Writer:
    def __init__(self) -> None:
        self.translation = Translation()
        #: The function's inputs, with the text of their arguments.
        self.inputs: list[tuple[ct.Tensor, str]] = []
        self.outputs: list[ct.Tensor] = []
        #: The lines before the function's call, and those after it.
        self.before: list[str] = []
        self.after: list[str] = []
        self._variables: set[Any] = set()

    def take_symbols(self, nodes: Iterable[Node]) -> None:
        """Reads each symbol from an argument, or from a size or a stride of one."""
        places: list[tuple[Any, str]] = []
        for node in nodes:
            fake, name = traced(node), f"a_{node.name}"
            if not torch.is_tensor(fake):
                places.insert(0, (fake, name))
                continue
            places += [(size, f"{name}.size({i})") for i, size in enumerate(fake.shape)]
            places += [(step, f"{name}.stride({i})") for i, step in enumerate(fake.stride())]
        for number, text in places:
            if (symbol := symbol_of(number)) is None or symbol in self._variables:
                continue
            self._variables.add(symbol)
            self.before.append(f"{symbol} = {text}")
            self._take_number(number, str(symbol))

    def _take_number(self, number: Any, text: str) -> None:
        if is_size(number):
            # Croton reads sizes from shapes, so an empty array carries each.
            value: Any = ct.Size(text)
            self.inputs.append((ct.tensor("", (value, 0)), f"empty(({text}, 0))"))
        else:
            value = ct.scalar(text, ct.float64 if isinstance(number, torch.SymFloat) else ct.int64)
            self.inputs.append((value, text))
        self.translation.symbols.define(number, value)

    def take(self, node: Node) -> Any:
        """The value of an argument, which is read where it lies."""
        fake, text = traced(node), f"a_{node.name}"
        if not node.users:
            return None
        if all(str(user.target) == "with_effects" and user.args[0] is node for user in node.users):
            return None  # A token has no value.
        if not torch.is_tensor(fake):
            if not self.translation.symbols.knows(fake):
                self._take_number(fake, text)
            return self.translation.symbols.value(fake)
        if fake.device.type != "cpu" or fake.layout != torch.strided:
            raise NotImplementedError(f"a tensor with the layout {fake.layout} on {fake.device}")
        if fake.is_complex() or fake.is_neg():
            text += ".resolve_conj().resolve_neg()"
        symbols, strides = self.translation.symbols, fake.stride()
        for size in fake.shape:
            if not symbols.knows(size):
                symbols.define(size, ct.Size())
        shape = symbols.shape(fake.shape)
        # An input's size cannot be computed from a scalar, so such a size is only compared with it.
        declared = [None if isinstance(x, ct.Tensor) else x for x in map(symbols.value, fake.shape)]
        has_span = None not in declared and self._has(*fake.shape)
        if has_span and not is_dense(fake) and all(type(x) is int for x in strides):
            memory = ct.tensor(node.name, [span_of(shape, strides)], dtype_of(fake.dtype))
            span = self.text(span_of(fake.shape, strides))
            self.inputs.append((memory, f"share({text}.as_strided([{span}], [1]))"))
            return strided_view(memory, shape, strides)
        order = memory_order(fake)
        x = ct.tensor(node.name, [declared[axis] for axis in order], dtype_of(fake.dtype))
        text += "" if order == sorted(order) else f".permute({order})"
        self.inputs.append((x, f"share({text})"))
        return ct.broadcast_to(ct.permute_dims(x, inverse(order)), shape)

    def result(self, value: Any) -> str:
        self.outputs.append(value)
        return f"results[{len(self.outputs) - 1}]"

    def text(self, number: Any) -> str:
        """Python for a number, or for a sequence of them."""
        if isinstance(number, tuple | list):
            return f"[{', '.join(map(self.text, number))}]"
        if not isinstance(number, SYMBOLIC):
            return repr(number)
        if self._has(number):
            return str(PythonPrinter().doprint(expression_of(number)))
        # It depends on data, or on a size that only the function reads.
        return f"{self.result(self.translation.symbols.value(number))}.item()"

    def _has(self, *numbers: Any) -> bool:
        """Whether the generated Python can compute them from its arguments."""
        symbolic = (expression_of(each) for each in numbers if isinstance(each, SYMBOLIC))
        return all(each.free_symbols <= self._variables for each in symbolic)

    def compute(self, node: Node, value: ct.Tensor) -> str:
        """Makes the node a result of the function, and gives the name of its variable."""
        fake, order = traced(node), memory_order(traced(node))
        if fake.device.type != "cpu":
            raise NotImplementedError(f"a result on {fake.device}")
        convert = "from_dlpack" if value.dtype == ct.bfloat16 else "from_numpy"
        text = f"{convert}({self.result(ct.permute_dims(value, order))})"
        geometry = f"{self.text(fake.shape)}, {self.text(fake.stride())}"
        plain = [math.prod(map(example_of, fake.shape[i + 1 :])) for i in range(fake.ndim)]
        if not is_dense(fake):
            empty = f"torch.empty_strided({geometry}, dtype={fake.dtype}, device='cpu')"
            text = f"{empty}.copy_({text}.permute({inverse(order)}))"
        elif list(map(example_of, fake.stride())) != plain or 0 in plain + list(value.shape):
            text += f".as_strided_({geometry})"
        self.after.append(f"r_{node.name} = {text}")
        return f"r_{node.name}"

    def give(self, outputs: list[Any], values: dict[Node, Any]) -> list[str]:
        """The text of each output."""
        tensors = [x for x in outputs if isinstance(x, Node) and torch.is_tensor(traced(x))]
        bases = {node: _base_of(node) for node in tensors}
        uses = Counter(bases.values())
        names: dict[Node, str] = {}
        for node, base in bases.items():
            if base.op == "placeholder":
                names[base] = f"a_{base.name}"
            elif uses[base] == 1 and _is_all_of(traced(node), traced(base)):
                # Nothing could tell that it is a view.
                names[node] = self.compute(node, values[node])
            elif base not in names:
                names[base] = self.compute(base, values[base])
            if node not in names:
                fake, name = traced(node), names[base]
                offset = self.text(fake.storage_offset() - traced(base).storage_offset())
                geometry = f"{self.text(fake.shape)}, {self.text(fake.stride())}"
                names[node] = f"{name}.as_strided({geometry}, {name}.storage_offset() + {offset})"
        return [
            names.get(x) or self.text(traced(x)) if isinstance(x, Node) else repr(x)
            for x in outputs
        ]


def compile_graph(module: GraphModule, **options: Any) -> Callable[[list[Any]], list[Any]]:
    """A callable that takes a list of the arguments, and empties it. It has a `function`."""
    writer = _Writer()
    translation, placeholders = writer.translation, module.graph.find_nodes(op="placeholder")
    try:
        writer.take_symbols(placeholders)
        values = translation.run(module, [writer.take(node) for node in placeholders])
        returned = writer.give(list(outputs_of(module)), values)
    except NotImplementedError as error:
        raise refusal([str(error)]) from None
    outputs = translation.checked(writer.outputs or [ct.asarray(0)])
    if translation.has_draws:
        seed = ct.tensor("seed", (2,), ct.int64)
        writer.inputs.append((seed, "draw_seed()"))
        outputs = ct.replace(outputs, {translation.stream.state: seed.astype(ct.uint64)})
    function = ct.function([x for x, _ in writer.inputs], outputs, **options)

    lines = [
        f"[{', '.join(f'a_{node.name}' for node in placeholders)}] = arguments",
        "arguments.clear()",
        *writer.before,
        f"results = function({', '.join(text for _, text in writer.inputs)})",
        *writer.after,
        f"return [{', '.join(returned)}]",
    ]
    names: dict[str, Any] = {**_HELPERS, "function": function}
    exec(compile("\n    ".join(["def call(arguments):", *lines]), "<croton.torch>", "exec"), names)
    call: Any = names["call"]
    call._boxed_call, call.function = True, function
    return call
