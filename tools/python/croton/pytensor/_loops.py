"""Operations with inner graphs: scans, branches, batches and graphs as operations."""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

import croton as ct
from croton.pytensor._performing import pulled_back
from croton.pytensor._translation import LAZY, SIZE_RULES, Node, Scope, Variable, name_of, rule
from croton.pytensor._values import Size, Unsupported, Value, as_size, is_known


@rule("compile.OpFromGraph")
def _inlined(scope: Scope, node: Node, *values: Value) -> Any:
    if not scope.translation.is_density or node.op.pullback_overrides is None:
        return scope.call(node.op.fgraph, values)

    def forward(inputs: list[ct.Tensor]) -> list[ct.Tensor]:
        return [scope.tensor(y) for y in scope.call(node.op.fgraph, inputs)]

    def backward(inputs: Any, outputs: Any, cotangents: Any) -> list[ct.Tensor | None]:
        return pulled_back(scope, node, inputs, outputs, cotangents)

    return ct.custom_gradient(forward, backward)([scope.tensor(x) for x in values])


@rule(LAZY)
def _if_else(scope: Scope, node: Node, test: Value) -> Any:
    count = len(node.outputs)
    if_true, if_false = node.inputs[1 : 1 + count], node.inputs[1 + count :]
    if is_known(test):
        return scope.evaluate(if_true if test else if_false)
    return ct.cond(
        scope.tensor(test),
        lambda: [scope.tensor(y) for y in scope.nested().evaluate(if_true)],
        lambda: [scope.tensor(y) for y in scope.nested().evaluate(if_false)],
    )


@rule("conditional.LazyIfElse")
def _either_graph(scope: Scope, node: Node, test: Value, *values: Value) -> Any:
    return ct.cond(
        scope.tensor(test),
        lambda: [scope.tensor(y) for y in scope.call(node.op.true_branch.fgraph, values)],
        lambda: [scope.tensor(y) for y in scope.call(node.op.false_branch.fgraph, values)],
    )


def _repeated_sizes(scope: Scope, variable: Variable, rank: int) -> Value:
    """The integers that all items of a batch have, with 1 for the batch's axes. Else None.

    PyTensor repeats the sizes that an item needs, but they must stay sizes.
    """
    (value,), node = scope.evaluate([variable]), variable.owner
    if isinstance(value, np.ndarray):
        first = value[(slice(1),) * rank]
        return (
            first if value.dtype.kind in "iuO" and value.size and np.all(value == first) else None
        )
    name = name_of(node.op) if node else ""
    if name == "tensor.Alloc" and isinstance(item := scope.values.get(node.inputs[0]), np.ndarray):
        is_item = item.dtype.kind in "iuO" and item.shape == value.shape[rank:]
        return item[(None,) * rank] if is_item else None
    if name == "tensor.Subtensor" and node.op.idx_list[:rank] == (slice(None),) * rank:
        whole = _repeated_sizes(scope, node.inputs[0], rank)
        positions = scope.evaluate(node.inputs[1:])
        if whole is not None and all(map(is_known, positions)):
            return SIZE_RULES[name](node, whole, *positions)
    if name == "tensor.Elemwise" and variable.dtype == "int64":
        parts = [_repeated_sizes(scope, x, rank) for x in node.inputs]
        if all(part is not None for part in parts):
            return SIZE_RULES[name](node, *parts)
    return None


@rule("tensor.Blockwise")
def _blockwise(scope: Scope, node: Node, *values: Value) -> list[Value]:
    core = node.op._create_dummy_core_node(node.inputs)

    def over_batch(rank: int, items: Sequence[Value]) -> list[Value]:
        if rank == 0:
            return scope.apply(core, items)
        mapped = [i for i, x in enumerate(items) if x.shape[0] != 1]
        shared = [x if i in mapped else x[0, ...] for i, x in enumerate(items)]
        if not mapped:
            return [y[None] for y in over_batch(rank - 1, shared)]

        def for_item(*own: ct.Tensor) -> list[ct.Tensor]:
            given = dict(zip(mapped, own, strict=True))
            results = over_batch(rank - 1, [given.get(i, x) for i, x in enumerate(shared)])
            return [scope.tensor(y) for y in results]

        return list(ct.vmap(for_item)(*(scope.tensor(items[i]) for i in mapped)))

    rank = node.op.batch_ndim(node)
    batch = ct.broadcast_shapes(*(x.shape[:rank] for x in values))
    sizes = [_repeated_sizes(scope, variable, rank) for variable in node.inputs]
    compact = [x if same is None else same for same, x in zip(sizes, values, strict=True)]
    results = map(scope.tensor, over_batch(rank, compact))
    return [ct.broadcast_to(y, [*batch, *y.shape[rank:]]) for y in results]


@dataclass
class _Tapped:
    """A buffer of which step i reads and writes the rows i + tap.

    The loop carries the rows that are in reach as a window. The newest comes from the buffer, or
    from the step itself, and the oldest is final when it leaves.
    """

    buffer: ct.Tensor
    reads: list[int]
    writes: list[int]

    @property
    def depth(self) -> int:
        return max(self.reads + self.writes)

    @property
    def reads_newest(self) -> bool:
        return self.depth in self.reads

    def first_window(self) -> list[ct.Tensor]:
        return [self.buffer[row] for row in range(self.depth)]

    def arriving(self, steps: Size) -> ct.Tensor | None:
        return _first_rows(self.buffer[self.depth :], steps) if self.reads_newest else None

    def advanced(self, window: list[Any], results: Iterator[ct.Tensor]) -> tuple[Any, ct.Tensor]:
        """The next window, and the row that is stacked."""
        for tap in self.writes:
            window[tap] = next(results).astype(self.buffer.dtype)
        return window[1:], window[0 if self.reads_newest else -1]

    def finished(self, stacked: ct.Tensor, window: list[ct.Tensor]) -> ct.Tensor:
        if not self.reads_newest:
            return ct.concat([_first_rows(self.buffer, self.depth), stacked])
        rest = self.buffer[stacked.shape[0] + self.depth :]
        whole = ct.concat([stacked, *(row[None] for row in window), rest])
        return whole.reshape(self.buffer.shape)


def _first_rows(x: ct.Tensor, count: Any) -> ct.Tensor:
    return x if x.shape[0] == count else x[:count].reshape([count, *x.shape[1:]])


def _as_stored(rows: ct.Tensor, planned: Any, room: Any) -> ct.Tensor:
    """A buffer with spare rows ends in zeros, and a short one has the last steps."""
    if room == planned:
        return rows
    if isinstance(room, int) and isinstance(planned, int) and room < planned:
        return rows[-room:]
    spare = ct.zeros([ct.maximum(room - planned, 0), *rows.shape[1:]], rows.dtype)
    kept = ct.concat([rows[ct.maximum(rows.shape[0] - room, 0) :], spare])
    return kept.reshape([room, *rows.shape[1:]]) if rows.shape[0] == planned else kept


def _tapped(info: Any, buffers: list[ct.Tensor]) -> list[_Tapped]:
    writes = [*info.mit_mot_out_slices, *[(0,)] * (info.n_mit_sot + info.n_sit_sot)]
    if any(max(w) > max(r) for r, w in zip(info.mit_mot_in_slices, writes, strict=False)):
        raise Unsupported
    return [
        _Tapped(buffer, [tap - min(read) for tap in read], [tap - min(read) for tap in written])
        for buffer, read, written in zip(buffers, info.tap_array, writes, strict=True)
    ]


@rule("scan.Scan")
def _scan(scope: Scope, node: Node, count: Value, *values: Value) -> list[ct.Tensor]:
    info, steps, given = node.op.info, as_size(count), iter(values)
    if info.as_while and info.n_mit_mot:
        raise Unsupported

    def taken(length: int) -> list[ct.Tensor]:
        return [scope.tensor(x) for x in itertools.islice(given, length)]

    sequences = [_first_rows(x, steps) for x in taken(info.n_seqs)]
    tapped = _tapped(info, taken(len(info.tap_array)))
    states = taken(info.n_untraced_sit_sot)
    rooms = [as_size(room) for room in itertools.islice(given, info.n_nit_sot)]
    captured = list(given)

    def step(carry: Any, x: Any) -> tuple[Any, Any]:
        windows = [[*window, newest] for window, newest in zip(carry[0], x[1], strict=True)]
        read = [
            window[tap] for each, window in zip(tapped, windows, strict=True) for tap in each.reads
        ]
        results = map(
            scope.tensor, scope.call(node.op.fgraph, [*x[0], *read, *carry[1], *captured])
        )
        moved = [
            each.advanced(window, results) for each, window in zip(tapped, windows, strict=True)
        ]
        rows = [row for _, row in moved] + list(itertools.islice(results, info.n_nit_sot))
        return ([window for window, _ in moved], list(results)), rows

    start = [each.first_window() for each in tapped], states
    xs = sequences, [each.arriving(steps) for each in tapped]
    (windows, states), stacks = (_scan_until if info.as_while else ct.scan)(step, start, xs, steps)

    outputs = []
    for each, stacked, window in zip(tapped, stacks, windows, strict=False):
        whole = each.finished(stacked, window)
        if not each.reads_newest:
            planned, room = steps + each.depth, each.buffer.shape[0]
            whole = _as_stored(whole, planned, room)
            if planned == room:
                scope.translation.last_rows[whole] = window[-1]
        outputs.append(whole)
    untapped = zip(stacks[len(tapped) :], rooms, strict=True)
    return [*outputs, *(_as_stored(rows, steps, room) for rows, room in untapped), *states]


def _scan_until(step: Any, start: Any, xs: Any, steps: Size) -> tuple[Any, Any]:
    """The step's last state says whether it is the last. The rows grow as it goes."""

    def row_of(sequences: list[ct.Tensor | None], row: Any) -> list[ct.Tensor | None]:
        return [None if x is None else x[row] for x in sequences]

    def advance(state: Any) -> Any:
        row, _, carry, stacks = state
        (windows, (*states, stops)), rows = step(carry, [row_of(each, row) for each in xs])
        grown = [ct.concat([stack, new[None]]) for stack, new in zip(stacks, rows, strict=True)]
        return row + 1, stops.astype(bool), (windows, states), grown

    def like_rows(sequences: list[ct.Tensor | None]) -> list[ct.Tensor | None]:
        return [None if x is None else ct.zeros(x.shape[1:], x.dtype) for x in sequences]

    empty = [ct.zeros([0, *y.shape], y.dtype) for y in step(start, list(map(like_rows, xs)))[1]]
    first = np.int64(0), np.False_, start, empty
    _, _, last, stacks = ct.while_loop(lambda state: (state[0] < steps) & ~state[1], advance, first)
    return last, stacks
