"""`grid_sample`, which reads an image between its pixels."""

from __future__ import annotations

import itertools
import math
from typing import Any

import croton as ct
from croton import Tensor
from croton.torch._table import pulled_back, rule
from croton.torch._types import widened

_LINEAR, _NEAREST, _CUBIC = range(3)
_ZEROS, _BORDER, _REFLECTION = range(3)
# The slope at 1 of the cubic convolution kernel.
_A = -0.75


def _brought_inside(place: Tensor, length: Any, padding: int, align_corners: bool) -> Tensor:
    if padding == _REFLECTION:
        low, width = (0, ct.maximum(length - 1, 1)) if align_corners else (-0.5, length)
        place = low + width - abs((place - low) % (2 * width) - width)
    if padding == _ZEROS:
        return place
    # Unlike `clip`, this has the slope 0 at the border itself.
    return ct.where(place <= 0, 0, ct.where(place >= length - 1, length - 1, place))


def _taps(grid: Tensor, length: Any, mode: int, padding: int, align_corners: bool) -> list[Any]:
    """The pixels that are read along one axis, with their weights."""
    place = (grid + 1) / 2 * (length - 1) if align_corners else ((grid + 1) * length - 1) / 2
    if mode != _CUBIC:
        place = _brought_inside(place, length, padding, align_corners)
    if mode == _NEAREST:
        return [(ct.rint(place), 1)]
    below = ct.floor(place)
    t = place - below
    if mode == _LINEAR:
        return [(below, 1 - t), (below + 1, t)]
    near = [((_A + 2) * d - (_A + 3)) * d * d + 1 for d in (t, 1 - t)]
    far = [_A * (((d - 5) * d + 8) * d - 4) for d in (1 + t, 2 - t)]
    return [
        (_brought_inside(below + step, length, padding, align_corners), weight)
        for step, weight in enumerate([far[0], *near, far[1]], -1)
    ]


@rule("grid_sampler_2d grid_sampler_3d")
def _grid_sample(x: Tensor, grid: Tensor, *options: Any) -> Tensor:
    lengths, pixels = x.shape[2:], ct.moveaxis(widened(x), 1, -1)
    images = ct.expand_dims(ct.arange(x.shape[0]), list(range(1, x.ndim - 1)))
    # The grid's coordinates begin with the last axis.
    taps = [_taps(widened(grid)[..., -1 - i], size, *options) for i, size in enumerate(lengths)]
    total: Any = 0
    for corner in itertools.product(*taps):
        index, inside = [images], ct.asarray(True)
        for (place, _), length in zip(corner, lengths, strict=True):
            index.append(ct.clip(place.astype(ct.int64), 0, length - 1))
            inside = inside & (place >= 0) & (place < length)
        weight = ct.asarray(math.prod(weight for _, weight in corner), pixels.dtype)
        total += ct.where(inside[..., None], pixels[tuple(index)] * weight[..., None], 0)
    return ct.moveaxis(total, -1, 1).astype(x.dtype)


@rule("grid_sampler_2d_backward grid_sampler_3d_backward")
def _grid_sample_backward(grad: Tensor, x: Tensor, grid: Tensor, *options: Any) -> list[Tensor]:
    return pulled_back(lambda x, grid: _grid_sample(x, grid, *options[:-1]), grad, x, grid)
