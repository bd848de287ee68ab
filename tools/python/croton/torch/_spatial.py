"""Convolution and pooling, with their backward passes."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import croton as ct
from croton import Tensor
from croton.torch._table import RULES, Ints, Result, Rule, pulled_back, rule
from croton.torch._types import widened


def _per_axis(values: int | Ints, rank: int) -> list[int]:
    values = [values] if isinstance(values, int) else list(values)
    return values * rank if len(values) == 1 else values


@rule("convolution")
def _convolution(
    x: Tensor,
    kernel: Tensor,
    bias: Tensor | None,
    stride: Ints,
    padding: Ints,
    dilation: Ints,
    transposed: bool,
    output_padding: Ints,
    groups: int,
) -> Tensor:
    rank = kernel.ndim - 2
    stride, padding, dilation, extra = (
        _per_axis(each, rank) for each in (stride, padding, dilation, output_padding)
    )
    if transposed:
        y = ct.conv_transpose(
            x, kernel, stride, padding, output_padding=extra, dilation=dilation, groups=groups
        )
    else:
        y = ct.conv(x, kernel, stride, padding, dilation, groups)
    return y if bias is None else y + bias.reshape(-1, *[1] * rank)


@rule("convolution_backward")
def _convolution_backward(
    grad: Tensor, x: Tensor, kernel: Tensor, _bias_shape: Any, *options: Any
) -> list[Tensor]:
    # The last option says which gradients are wanted.
    pulled = pulled_back(lambda x, w: _convolution(x, w, None, *options[:-1]), grad, x, kernel)
    return [*pulled, grad.sum([0, *range(2, grad.ndim)])]


class _Windows(NamedTuple):
    """Each list has an entry for each spatial axis."""

    size: list[int]
    stride: list[int]
    padding: list[int]
    dilation: list[int]
    ceil_mode: bool

    @classmethod
    def of(
        cls,
        rank: int,
        size: Ints,
        stride: Ints = (),
        padding: Any = 0,
        dilation: Any = 1,
        ceil_mode: bool = False,
    ) -> _Windows:
        size, stride, padding, dilation = (
            _per_axis(each, rank) for each in (size, stride or size, padding, dilation)
        )
        return cls(size, stride, padding, dilation, ceil_mode)

    def pool(self, function: Rule, x: Tensor, **options: Any) -> Tensor:
        """PyTorch's input may lack the batch axis."""
        batch = x if x.ndim == len(self.size) + 2 else x[None]
        options |= {"dilation": self.dilation, "ceil_mode": self.ceil_mode}
        y: Tensor = function(batch, self.size, self.stride, self.padding, **options)
        return y if batch is x else y[0]

    def places(self, counts: Sequence[Any]) -> list[Tensor]:
        """For each axis, the positions in each window: [windows, size]."""
        return [
            (ct.arange(count) * stride - padding)[:, None] + ct.arange(size) * dilation
            for count, size, stride, padding, dilation in zip(counts, *self[:4], strict=True)
        ]


def _gathered(x: Tensor, places: Sequence[Tensor]) -> tuple[Tensor, Tensor, Tensor]:
    """Each window along a new last axis: the values, their flat positions, and which exist."""
    rank = len(places)
    lengths = x.shape[-rank:]
    flat, inside = ct.asarray(0), ct.asarray(True)
    for axis, (each, length) in enumerate(zip(places, lengths, strict=True)):
        each = ct.expand_dims(each, [i for i in range(2 * rank) if i % rank != axis])
        flat = flat * length + ct.clip(each, 0, length - 1)
        inside = inside & (each >= 0) & (each < length)
    shape = (*flat.shape[:rank], math.prod(flat.shape[rank:]))
    flat, inside = flat.reshape(shape), inside.reshape(shape)
    return x.reshape(*x.shape[:-rank], math.prod(lengths))[..., flat], flat, inside


def _largest(x: Tensor, places: Sequence[Tensor]) -> tuple[Tensor, Tensor]:
    values, flat, inside = _gathered(x, places)
    values = ct.where(inside, values, values.min(-1, keepdims=True))
    best = ct.argmax(inside & ((values == values.max(-1, keepdims=True)) | ct.isnan(values)), -1)
    chosen = ct.take_along_axis(ct.broadcast_to(flat, values.shape), best[..., None], -1)
    return values.max(-1), chosen[..., 0]


def _adaptive_places(x: Tensor, counts: Sequence[Any]) -> list[Tensor]:
    """A window that is shorter than the longest is filled with -1."""
    found = []
    for count, length in zip(counts, x.shape[-len(counts) :], strict=True):
        window = ct.arange(count)[:, None]
        places = window * length // count + ct.arange((length + count - 1) // count + 1)
        found.append(ct.where(places * count < (window + 1) * length, places, -1))
    return found


@rule("_adaptive_avg_pool2d _adaptive_avg_pool3d")
def _adaptive_average(x: Tensor, counts: Sequence[Any]) -> Tensor:
    lengths = x.shape[-len(counts) :]
    if all(length % count == 0 for length, count in zip(lengths, counts, strict=True)):
        sizes: list[Any] = [length // count for length, count in zip(lengths, counts, strict=True)]
        if all(isinstance(size, int) for size in sizes):
            return _Windows.of(len(counts), sizes).pool(ct.avg_pool, x)
    values, _, inside = _gathered(widened(x), _adaptive_places(x, counts))
    return (ct.where(inside, values, 0).sum(-1) / inside.sum(-1)).astype(x.dtype)


@rule("adaptive_max_pool2d adaptive_max_pool3d")
def _adaptive_max(x: Tensor, counts: Sequence[Any]) -> tuple[Tensor, Tensor]:
    return _largest(x, _adaptive_places(x, counts))


def _pooling_rules(rank: int) -> dict[str, Rule]:
    def max_values(x: Tensor, *options: Any) -> Tensor:
        return _Windows.of(rank, *options).pool(ct.max_pool, x)

    def max_pool(x: Tensor, *options: Any, result: Result) -> tuple[Tensor, Tensor]:
        places = _Windows.of(rank, *options).places(result.shape[-rank:])
        return max_values(x, *options), _largest(x, places)[1]

    def max_pool_backward(
        grad: Tensor,
        x: Tensor,
        size: Ints,
        stride: Ints,
        padding: Ints,
        dilation: Ints,
        ceil_mode: bool,
        _indices: None,
    ) -> Any:
        options = size, stride, padding, dilation, ceil_mode
        return pulled_back(lambda x: max_values(x, *options), grad, x)[0]

    def average(
        x: Tensor,
        size: Ints,
        stride: Ints = (),
        padding: Any = 0,
        ceil_mode: bool = False,
        counts_padding: bool = True,
        divisor: int | None = None,
    ) -> Tensor:
        windows = _Windows.of(rank, size, stride, padding, 1, ceil_mode)
        y = windows.pool(ct.avg_pool, x, count_include_pad=counts_padding)
        if divisor is None:
            return y
        values, _, inside = _gathered(x, windows.places(y.shape[-rank:]))
        return ct.where(inside, values, 0).sum(-1) / divisor

    def average_backward(grad: Tensor, x: Tensor, *options: Any) -> Any:
        return pulled_back(lambda x: average(x, *options), grad, x)[0]

    def adaptive_average_backward(grad: Tensor, x: Tensor) -> Any:
        return pulled_back(lambda x: _adaptive_average(x, grad.shape[-rank:]), grad, x)[0]

    def adaptive_max_backward(grad: Tensor, x: Tensor, indices: Tensor) -> Tensor:
        def flat(each: Tensor) -> Tensor:
            return each.reshape(*each.shape[:-rank], math.prod(each.shape[-rank:]))

        return ct.scatter_add(ct.zeros_like(flat(x)), flat(indices), flat(grad), -1)

    return {
        f"max_pool{rank}d_with_indices": max_pool,
        f"max_pool{rank}d_with_indices_backward": max_pool_backward,
        f"avg_pool{rank}d": average,
        f"avg_pool{rank}d_backward": average_backward,
        f"_adaptive_avg_pool{rank}d_backward": adaptive_average_backward,
        f"adaptive_max_pool{rank}d_backward": adaptive_max_backward,
    }


RULES.update(_pooling_rules(2) | _pooling_rules(3))
