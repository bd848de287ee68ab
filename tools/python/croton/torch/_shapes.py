"""Operators that create, view, join and pad tensors."""

from __future__ import annotations

import itertools
import math
from collections.abc import Sequence
from typing import Any

import croton as ct
from croton import Tensor
from croton.torch._strides import inverse, is_dense, memory_order, positions, strided_view
from croton.torch._table import RULES, Ints, Result, Rule, along, pulled_back, rule
from croton.torch._types import as_type

# PyTorch writes a slice with no end as one that ends here.
_NO_END = 2**63 - 1


def _positive(size: Any) -> Any:
    return max(size, 0) if isinstance(size, int) else ct.maximum(size, 0)


@rule("""empty empty_like empty_permuted empty_strided new_empty new_empty_strided new_zeros zero
    zeros zeros_like _efficientzerotensor prims.empty_strided prims.empty_permuted""")
def _zeros(*_: Any) -> None:
    return None


@rule("ones ones_like new_ones")
def _ones(*_: Any, result: Result) -> Tensor:
    return ct.ones(result.shape, result.dtype)


@rule("full full_like new_full fill scalar_tensor prims.fill")
def _full(*arguments: Any, result: Result) -> Tensor:
    return ct.broadcast_to(as_type(arguments[-1], result.dtype), result.shape)


@rule("arange")
def _arange(*bounds: Any, result: Result) -> Tensor:
    start = bounds[0] if len(bounds) > 1 else 0
    return _iota(None, start=start, step=bounds[2] if len(bounds) > 2 else 1, result=result)


@rule("prims.iota")
def _iota(_length: Any, *, start: Any, step: Any, result: Result) -> Tensor:
    exact = ct.float64 if float in (type(start), type(step)) else ct.int64
    return ct.arange(result.shape[0], dtype=exact) * step + start


@rule("""alias clone detach lift_fresh lift_fresh_copy _to_copy prims.clone prims.view_of
    prims.convert_element_type prims.device_put""")
def _same(x: Tensor, *_: Any) -> Tensor:
    return x


@rule("copy")
def _copy(x: Tensor, source: Any, _non_blocking: bool = False) -> Tensor:
    return ct.broadcast_to(as_type(source, x.dtype), x.shape)


@rule("""view.default _unsafe_view _reshape_alias squeeze unsqueeze prims.collapse_view
    prims.reshape prims.split_dim prims.squeeze""")
def _reshape(x: Tensor, *_: Any, result: Result) -> Tensor:
    return x.reshape(result.shape)


@rule("resize")
def _resize(x: Tensor, _shape: Any, *, result: Result) -> Tensor:
    count = math.prod(result.shape)
    return ct.pad(x.ravel(), [(0, _positive(count - x.size))])[:count].reshape(result.shape)


@rule("expand")
def _expand(x: Tensor, _shape: Any, *, result: Result, implicit: bool = False) -> Tensor:
    return ct.broadcast_to(x, result.shape)


@rule("prims.broadcast_in_dim")
def _broadcast_in_dim(x: Tensor, shape: Sequence[Any], kept: Ints) -> Tensor:
    added = [axis for axis in range(len(shape)) if axis not in kept]
    return ct.broadcast_to(ct.expand_dims(x, added), shape)


@rule("permute prims.transpose")
def _permute(x: Tensor, dims: Ints) -> Tensor:
    return ct.permute_dims(x, dims) if x.ndim else x


@rule("t transpose")
def _transpose(x: Tensor, first: int = 0, second: int = -1) -> Tensor:
    return x.swapaxes(first, second) if x.ndim else x


@rule("flip prims.rev")
def _flip(x: Tensor, dims: Ints) -> Tensor:
    return ct.flip(x, dims) if x.ndim and dims else x


@rule("repeat")
def _repeat(x: Tensor, repeats: Sequence[Any]) -> Tensor:
    return ct.tile(x, repeats)


@rule("diagonal")
def _diagonal(x: Tensor, offset: int = 0, first: int = 0, second: int = 1) -> Tensor:
    return x.diagonal(offset, first, second)


@rule("diagonal_scatter")
def _diagonal_scatter(
    x: Tensor, values: Tensor, offset: int = 0, first: int = 0, second: int = 1
) -> Tensor:
    steps = ct.arange(values.shape[-1])
    place = ct.moveaxis(x, [first, second], [-2, -1]).at[
        ..., steps + max(-offset, 0), steps + max(offset, 0)
    ]
    return ct.moveaxis(place.set(values), [-2, -1], [first, second])


@rule("tril")
def _tril(x: Tensor, diagonal: Any = 0) -> Tensor:
    kept = ct.arange(x.shape[-1]) - ct.arange(x.shape[-2])[:, None] <= diagonal
    return ct.where(kept, x, as_type(0, x.dtype))


@rule("triu")
def _triu(x: Tensor, diagonal: Any = 0) -> Tensor:
    return _tril(x.mT, -diagonal).mT


@rule("unfold")
def _unfold(x: Tensor, dim: int, size: Any, step: int) -> Tensor:
    x = ct.atleast_1d(x)
    return ct.sliding_window_view(x, size, dim)[along(x, dim, slice(None, None, step))]


def _region(x: Tensor, dim: int, start: Any, end: Any, step: Any) -> tuple[Any, ...]:
    return along(
        x, dim, slice(start, None if isinstance(end, int) and end >= _NO_END else end, step)
    )


@rule("slice")
def _slice(x: Tensor, dim: int = 0, start: Any = None, end: Any = None, step: Any = 1) -> Tensor:
    return x[_region(x, dim, start, end, step)]


@rule("slice_scatter")
def _slice_scatter(
    x: Tensor, values: Tensor, dim: int = 0, start: Any = None, end: Any = None, step: Any = 1
) -> Tensor:
    return x.at[_region(x, dim, start, end, step)].set(values.astype(x.dtype))


@rule("slice_backward")
def _slice_backward(grad: Tensor, shape: Sequence[Any], *region: Any) -> Tensor:
    return _slice_scatter(ct.zeros(shape, grad.dtype), grad, *region)


@rule("select")
def _select(x: Tensor, dim: int, index: Any) -> Tensor:
    return x[along(x, dim, index)]


@rule("select_scatter")
def _select_scatter(x: Tensor, values: Tensor, dim: int, index: Any) -> Tensor:
    return x.at[along(x, dim, index)].set(values.astype(x.dtype))


@rule("select_backward")
def _select_backward(grad: Tensor, shape: Sequence[Any], dim: int, index: Any) -> Tensor:
    return _select_scatter(ct.zeros(shape, grad.dtype), grad, dim, index)


@rule("split_with_sizes")
def _split_with_sizes(x: Tensor, sizes: Sequence[Any], dim: int = 0) -> list[Tensor]:
    ends = itertools.accumulate(sizes, initial=0)
    return [_slice(x, dim, start, end) for start, end in itertools.pairwise(ends)]


@rule("cat prims.cat")
def _cat(tensors: Sequence[Tensor], dim: int = 0, *, result: Result) -> Tensor | None:
    # An empty vector may stand among tensors of any rank.
    parts = [x.astype(result.dtype) for x in tensors if x.shape != (0,)]
    return ct.concat(parts, dim) if parts else None


@rule("constant_pad_nd")
def _pad(x: Tensor, widths: Sequence[Any], value: Any = 0, mode: str = "constant") -> Tensor:
    """The widths begin with the last axis, and a negative one crops."""
    pairs = [(0, 0)] * (x.ndim - len(widths) // 2)
    pairs += reversed(list(zip(widths[::2], widths[1::2], strict=True)))
    filling = as_type(value, x.dtype) if mode == "constant" else None
    added = [(_positive(before), _positive(after)) for before, after in pairs]
    x = ct.pad(x, added, mode, constant_values=filling) if x.ndim else x
    for axis, (before, after) in enumerate(pairs):
        x = _slice(x, axis, _positive(-before), x.shape[axis] - _positive(-after))
    return x


def _padding_rules(mode: str) -> tuple[Rule, Rule]:
    def forward(x: Tensor, widths: Sequence[Any]) -> Tensor:
        return _pad(x, widths, mode=mode)

    return forward, lambda grad, x, widths: pulled_back(lambda x: forward(x, widths), grad, x)[0]


for _kind, _mode in ("reflection", "reflect"), ("replication", "edge"):
    for _name in (f"{_kind}_pad{rank}d" for rank in (1, 2, 3)):
        RULES[_name], RULES[f"{_name}_backward"] = _padding_rules(_mode)


def _memory_of(x: Tensor, fake: Any, offset: Any) -> tuple[Tensor, Any]:
    """The elements as they lie in PyTorch's memory, and an offset from the first of them."""
    if not is_dense(fake) or not isinstance(fake.storage_offset(), int):
        raise NotImplementedError("a tensor with gaps")
    start = 0 if offset is None else offset - fake.storage_offset()
    return ct.permute_dims(x, memory_order(fake)).ravel(), start


@rule("as_strided prims.as_strided")
def _as_strided(
    x: Tensor, shape: Sequence[Any], strides: Sequence[Any], offset: Any = None, *, fakes: Any
) -> Tensor:
    memory, start = _memory_of(x, fakes[0], offset)
    if isinstance(start, int) and start < 0:
        raise NotImplementedError("elements outside the tensor")
    return strided_view(memory[start:], shape, strides)


@rule("as_strided_scatter prims.as_strided_scatter")
def _as_strided_scatter(
    x: Tensor,
    values: Tensor,
    shape: Sequence[Any],
    strides: Sequence[Any],
    offset: Any = None,
    *,
    fakes: Any,
) -> Tensor:
    memory, start = _memory_of(x, fakes[0], offset)
    order = memory_order(fakes[0])
    memory = memory.at[positions(shape, strides, start)].set(values)
    return ct.permute_dims(memory.reshape([x.shape[axis] for axis in order]), inverse(order))
