"""How PyTorch's strides relate to Croton's tensors, whose arrays are always dense."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import torch

import croton as ct
from croton.torch._sizes import example_of


def memory_order(tensor: torch.Tensor) -> list[int]:
    """The axes from the largest stride to the smallest. Those of size 1 stay where they are."""
    long_axes = [axis for axis, size in enumerate(tensor.shape) if example_of(size) != 1]
    ordered = iter(sorted(long_axes, key=lambda axis: -example_of(tensor.stride(axis))))
    return [next(ordered) if axis in long_axes else axis for axis in range(tensor.ndim)]


def is_dense(tensor: torch.Tensor) -> bool:
    """Whether the elements fill their memory, in any order, with no gaps and no overlaps."""
    expected = 1
    for axis in reversed(memory_order(tensor)):
        size = example_of(tensor.shape[axis])
        if size > 1 and example_of(tensor.stride(axis)) != expected:
            return example_of(tensor.numel()) == 0
        expected *= size
    return True


def inverse(order: Sequence[int]) -> list[int]:
    return [order.index(axis) for axis in range(len(order))]


def span_of(shape: Sequence[Any], strides: Sequence[Any]) -> Any:
    """The number of elements from the first to the last."""
    return 1 + sum((size - 1) * stride for size, stride in zip(shape, strides, strict=True))


def positions(shape: Sequence[Any], strides: Sequence[Any], offset: Any = 0) -> ct.Tensor:
    """Where each element lies in memory."""
    found = ct.asarray(offset, ct.int64)
    for size, stride in zip(shape, strides, strict=True):
        found = found[..., None] + ct.arange(size) * stride
    return found


def strided_view(memory: ct.Tensor, shape: Sequence[Any], strides: Sequence[Any]) -> ct.Tensor:
    """The elements of a vector that those strides reach."""
    if 0 in shape:
        return ct.zeros(shape, memory.dtype)
    if not all(isinstance(stride, int) for stride in strides):
        return memory[positions(shape, strides)]
    # Each axis in turn picks every few windows of the last one, which is only index arithmetic.
    x = memory[: span_of(shape, strides)]
    for axis, stride in enumerate(strides):
        rest = span_of(shape[axis + 1 :], strides[axis + 1 :])
        x = ct.sliding_window_view(x, rest, -1)[..., :: stride or 1, :]
    return ct.broadcast_to(x[..., 0], shape)
