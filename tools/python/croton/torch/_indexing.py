"""Operators that read and write by index, embeddings among them."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import croton as ct
from croton import Tensor
from croton.torch._table import Result, along, pulled_back, rule
from croton.torch._types import as_type, widened

_SUM, _MEAN, _MAX = range(3)  # The modes of an embedding bag.


def _unwrapped(indices: Tensor, size: Any) -> Tensor:
    """For operators to which a negative index is an error, and does not count from the end."""
    return ct.where(indices < 0, size, indices.astype(ct.int64))


def _index_of(indices: Sequence[Tensor | None]) -> tuple[Any, ...]:
    return tuple(
        slice(None) if each is None else each.astype(ct.bool) if each.dtype == ct.uint8 else each
        for each in indices
    )


@rule("index _unsafe_index")
def _index(x: Tensor, indices: Sequence[Tensor | None]) -> Tensor:
    return x[_index_of(indices)]


@rule("index_put _unsafe_index_put")
def _index_put(
    x: Tensor, indices: Sequence[Tensor | None], values: Tensor, accumulate: bool = False
) -> Tensor:
    place = x.at[_index_of(indices)]
    return (place.add if accumulate else place.set)(values.astype(x.dtype))


@rule("index_select")
def _index_select(x: Tensor, dim: int, indices: Tensor) -> Tensor:
    x = ct.atleast_1d(x)
    return ct.take(x, _unwrapped(ct.atleast_1d(indices), x.shape[dim]), dim)


def _places(x: Tensor, dim: int, indices: Tensor) -> tuple[Tensor, ...]:
    """`indices` along one axis, and its own positions along the others, which may be shorter."""
    places = list(ct.meshgrid(*map(ct.arange, indices.shape), indexing="ij"))
    places[dim] = _unwrapped(indices, x.shape[dim])
    return tuple(places)


@rule("gather")
def _gather(x: Tensor, dim: int, indices: Tensor, sparse_grad: bool = False) -> Tensor | None:
    x, indices = ct.atleast_1d(x), ct.atleast_1d(indices)
    return None if indices.size == 0 else x[_places(x, dim, indices)]


@rule("scatter scatter_reduce")
def _scatter(
    x: Tensor,
    dim: int,
    indices: Tensor,
    values: Any,
    reduce: str | None = None,
    include_self: bool = True,
) -> Tensor:
    if indices.size == 0:
        return x
    x, indices, values = ct.atleast_1d(x), ct.atleast_1d(indices), as_type(values, x.dtype)
    values = values[tuple(map(slice, indices.shape))] if values.ndim else values
    return _combined(x, _places(x, dim, indices), values, reduce, include_self)


@rule("scatter_add")
def _scatter_add(x: Tensor, dim: int, indices: Tensor, values: Tensor) -> Tensor:
    return _scatter(x, dim, indices, values, "sum")


@rule("index_reduce")
def _index_reduce(
    x: Tensor, dim: int, indices: Tensor, values: Tensor, reduce: str, include_self: bool = True
) -> Tensor:
    x = ct.atleast_1d(x)
    return _combined(x, along(x, dim, ct.atleast_1d(indices)), values, reduce, include_self)


def _combined(x: Tensor, places: Any, values: Tensor, how: str | None, include_self: bool) -> Any:
    if how is None:
        return x.at[places].set(values)
    if how in ("amax", "amin"):
        place = (x if include_self else x.at[places].set(values)).at[places]
        return place.max(values) if how == "amax" else place.min(values)
    multiplies = how in ("prod", "multiply")
    place = (x if include_self else x.at[places].set(as_type(multiplies, x.dtype))).at[places]
    total = place.multiply(values) if multiplies else place.add(values)
    if how != "mean":
        return total
    counts = ct.maximum(ct.full(x.shape, int(include_self)).at[places].add(1), 1)
    return total / counts if ct.isdtype(x.dtype, "real floating") else total // counts


@rule("masked_scatter")
def _masked_scatter(x: Tensor, mask: Tensor, source: Tensor) -> Tensor:
    x, mask = ct.broadcast_arrays(x, mask)
    # The zero in front serves the places that the mask leaves out.
    taken = ct.pad(source.ravel(), [(1, 0)])[ct.cumsum(mask.ravel())]
    return ct.where(mask, taken.reshape(x.shape), x)


@rule("masked_scatter_backward")
def _masked_scatter_backward(grad: Tensor, mask: Tensor, shape: Sequence[Any]) -> Any:
    source = ct.zeros(shape, grad.dtype)
    return pulled_back(lambda source: _masked_scatter(grad, mask, source), grad, source)[0]


@rule("put")
def _put(x: Tensor, indices: Tensor, values: Tensor, accumulate: bool = False) -> Tensor:
    return _index_put(x.ravel(), [indices.ravel()], values.ravel(), accumulate).reshape(x.shape)


@rule("masked_select")
def _masked_select(x: Tensor, mask: Tensor) -> Tensor:
    x, mask = ct.broadcast_arrays(x, mask)
    return x.ravel()[mask.ravel()]


@rule("nonzero")
def _nonzero(x: Tensor) -> Tensor:
    return ct.argwhere(ct.atleast_1d(x))[:, : x.ndim]


@rule("repeat_interleave.Tensor")
def _repeat_interleave(counts: Tensor, output_size: Any = None) -> Tensor:
    size = counts.sum() if output_size is None else output_size
    return ct.repeat(ct.arange(counts.size), counts.ravel(), size=size)


@rule("bincount")
def _bincount(x: Tensor, weights: Tensor | None = None, minlength: Any = 0) -> Tensor:
    size = ct.pad(x.astype(ct.int64) + 1, [(0, 1)], constant_values=minlength).max()
    return ct.bincount(x, weights, size=size)


@rule("embedding")
def _embedding(weight: Tensor, indices: Tensor, *_: Any) -> Tensor:
    return weight[_unwrapped(indices, weight.shape[0])]


@rule("embedding_dense_backward")
def _embedding_backward(
    grad: Tensor, indices: Tensor, rows: Any, padding_index: int, by_frequency: bool
) -> Tensor:
    grad = widened(grad)
    if by_frequency:
        grad = grad / ct.bincount(indices.ravel(), size=rows)[indices][..., None]
    if padding_index >= 0:
        grad = ct.where((indices == padding_index)[..., None], 0, grad)
    return ct.zeros((rows, grad.shape[-1]), grad.dtype).at[indices].add(grad)


def _bags_of(indices: Tensor, offsets: Tensor, count: Any, padding_index: int) -> Tensor:
    """The bag of each index. Padding goes to a spare one after the last."""
    bags = ct.searchsorted(offsets, ct.arange(indices.shape[0]), side="right") - 1
    return ct.where(indices == padding_index, count, bags)


@rule("_embedding_bag _embedding_bag_forward_only")
def _embedding_bag(
    weight: Tensor,
    indices: Tensor,
    offsets: Tensor,
    _by_frequency: bool = False,
    mode: int = _SUM,
    _sparse: bool = False,
    scales: Tensor | None = None,
    _include_last_offset: bool = False,
    padding_index: int = -1,
    *,
    result: Result,
) -> tuple[Tensor | None, ...]:
    count, width = result.shape
    bags = _bags_of(indices, offsets, count, padding_index)
    rows = widened(_embedding(weight, indices))
    sizes = ct.bincount(bags, size=count + 1)[:count, None]
    if mode == _MAX:
        largest = ct.full((count + 1, width), -ct.inf, rows.dtype).at[bags].max(rows)
        # The first of equals wins. An empty bag gets the -1 at the end.
        order = ct.where(rows == largest[bags], ct.arange(indices.size)[:, None], indices.size)
        first = ct.full(largest.shape, indices.size, ct.int64).at[bags].min(order)[:count]
        chosen = ct.pad(indices, [(0, 1)], constant_values=-1)[first]
        return ct.where(sizes > 0, largest[:count], 0), None, None, chosen
    rows = rows if scales is None else rows * scales[:, None]
    total = ct.zeros((count + 1, width), rows.dtype).at[bags].add(rows)[:count]
    return total / ct.maximum(sizes, 1) if mode == _MEAN else total, None, None, None


@rule("_embedding_bag_backward")
def _embedding_bag_backward(
    grad: Tensor,
    indices: Tensor,
    offsets: Tensor,
    _bags: None,
    _sizes: None,
    chosen: Tensor,
    rows: Any,
    by_frequency: bool,
    mode: int,
    sparse: bool,
    scales: Tensor | None,
    padding_index: int = -1,
) -> Tensor:
    if sparse or by_frequency:
        raise NotImplementedError("sparse or scale_grad_by_freq")
    count, width = grad.shape
    if mode == _MAX:
        return ct.scatter_add(ct.zeros((rows + 1, width), grad.dtype), chosen, grad, 0)[:rows]
    bags = _bags_of(indices, offsets, count, padding_index)
    spread = ct.pad(grad, [(0, 1), (0, 0)])[bags]
    if mode == _MEAN:
        spread = spread / ct.bincount(bags, size=count + 1)[bags][:, None]
    spread = spread if scales is None else spread * scales[:, None]
    return _embedding_backward(spread, indices, rows, -1, False)


@rule("_embedding_bag_per_sample_weights_backward")
def _embedding_bag_scales_backward(
    grad: Tensor,
    weight: Tensor,
    indices: Tensor,
    offsets: Tensor,
    _bags: None,
    _mode: int,
    padding_index: int = -1,
) -> Tensor:
    bags = _bags_of(indices, offsets, grad.shape[0], padding_index)
    return ct.vecdot(ct.pad(grad, [(0, 1), (0, 0)])[bags], weight[indices])
