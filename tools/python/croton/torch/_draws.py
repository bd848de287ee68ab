"""Random operators. They draw from Croton's generator, which each call seeds from PyTorch's."""

from __future__ import annotations

from typing import Any

import croton as ct
from croton import Tensor
from croton.random import Stream
from croton.torch._table import Result, rule
from croton.torch._types import as_type, widened, working


@rule("rand rand_like")
def _rand(_shape: Any, *, result: Result, stream: Stream) -> Tensor:
    return stream.uniform(result.shape, result.dtype)


@rule("uniform")
def _uniform(_x: Any, low: Any = 0, high: Any = 1, *, result: Result, stream: Stream) -> Tensor:
    return stream.uniform(result.shape, result.dtype, low=low, high=high)


@rule("randn randn_like")
def _randn(_shape: Any, *, result: Result, stream: Stream) -> Tensor:
    return stream.normal(result.shape, working(result.dtype))


@rule("normal")
def _normal(mean: Any, std: Any = 1, _shape: Any = None, *, result: Result, stream: Stream) -> Any:
    return _randn(None, result=result, stream=stream) * std + mean


@rule("normal_functional")
def _normal_like(_x: Any, mean: Any = 0, std: Any = 1, *, result: Result, stream: Stream) -> Any:
    return _normal(mean, std, result=result, stream=stream)


@rule("randint")
def _randint(*arguments: Any, result: Result, stream: Stream) -> Tensor:
    low, high = (0, *arguments[:-1])[-2:]
    return stream.integers(low, high, result.shape)


@rule("randint_like")
def _randint_like(_x: Any, *bounds: Any, result: Result, stream: Stream) -> Tensor:
    return _randint(*bounds, None, result=result, stream=stream)


@rule("randperm")
def _randperm(count: Any, *, stream: Stream) -> Tensor:
    return stream.permutation(count)


@rule("bernoulli")
def _bernoulli(x: Tensor, p: Any = None, *, stream: Stream) -> Tensor:
    return stream.bernoulli(as_type(x if p is None else p, ct.float32), x.shape)


@rule("multinomial")
def _multinomial(weights: Tensor, count: Any, replacement: bool = False, *, stream: Stream) -> Any:
    weights = widened(weights)
    if replacement:
        return stream.categorical(ct.log(weights), shape=(count, *weights.shape[:-1])).T
    # The first to finish, in a race in which each runs at the rate of its weight.
    times = stream.exponential(shape=weights.shape, dtype=weights.dtype)
    return ct.top_k(weights / times, count).indices


@rule("native_dropout")
def _dropout(x: Tensor, p: float, training: bool | None, *, stream: Stream) -> tuple[Tensor, ...]:
    if training is False:
        return x, ct.ones(x.shape, ct.bool)
    kept = _bernoulli(x, 1 - p, stream=stream)
    return _dropout_backward(x, kept, 1 / (1 - p) if p < 1 else 0), kept


@rule("native_dropout_backward")
def _dropout_backward(grad: Tensor, kept: Tensor, scale: float) -> Tensor:
    return widened(grad) * kept * scale
