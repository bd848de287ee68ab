"""Softmax, normalisation and the loss of a classifier, with their backward passes."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import croton as ct
from croton import Tensor
from croton.torch._table import Ints, Result, rule
from croton.torch._types import as_type, widened

_NONE, _MEAN, _SUM = range(3)  # How a loss is reduced.


@rule("_softmax")
def _softmax(x: Tensor, dim: int, _to_float: bool = False) -> Tensor:
    return ct.softmax(ct.atleast_1d(widened(x)), dim)


@rule("_safe_softmax")
def _safe_softmax(x: Tensor, dim: int, _dtype: Any = None, *, result: Result) -> Tensor:
    x = ct.atleast_1d(x.astype(result.dtype))
    return ct.where(x.max(dim, keepdims=True) == -math.inf, 0, _softmax(x, dim))


@rule("_log_softmax")
def _log_softmax(x: Tensor, dim: int, _to_float: bool) -> Tensor:
    return ct.log_softmax(ct.atleast_1d(widened(x)), dim)


@rule("_softmax_backward_data")
def _softmax_backward(grad: Tensor, y: Tensor, dim: int, _dtype: Any) -> Tensor:
    grad, y = ct.atleast_1d(widened(grad)), widened(y)
    return y * (grad - (grad * y).sum(dim, keepdims=True))


@rule("_log_softmax_backward_data")
def _log_softmax_backward(grad: Tensor, y: Tensor, dim: int, _dtype: Any) -> Tensor:
    grad = ct.atleast_1d(widened(grad))
    return grad - ct.exp(widened(y)) * grad.sum(dim, keepdims=True)


@rule("nll_loss_backward nll_loss2d_backward")
def _nll_loss_backward(
    grad: Tensor,
    _x: None,
    labels: Tensor,
    weight: Tensor | None,
    reduction: int,
    ignored: int,
    total_weight: Tensor,
    *,
    result: Result,
) -> Tensor:
    # PyTorch's decomposition scatters into zeros, which would not fuse with softmax's gradient.
    counts = labels != ignored
    grad = widened(grad) / total_weight if reduction == _MEAN else widened(grad)
    grad = grad if weight is None else grad * weight[ct.where(counts, labels, 0)]
    axis = min(1, len(result.shape) - 1)
    is_label = ct.one_hot(labels, result.shape[axis], dtype=ct.bool, axis=axis)
    return ct.where(is_label, ct.expand_dims(ct.where(counts, -grad, 0), axis), 0)


def _count(x: Tensor, axes: Ints) -> Tensor:
    return as_type(math.prod(x.shape[axis] for axis in axes), x.dtype)


def _moments(x: Tensor, axes: Ints) -> tuple[Tensor, Tensor]:
    mean = x.mean(axes, keepdims=True)
    return mean, ct.square(x - mean).mean(axes, keepdims=True)


def _affine(centred: Tensor, scale: Tensor, weight: Tensor | None, bias: Tensor | None) -> Tensor:
    scaled = centred * (scale if weight is None else scale * weight)
    return scaled if bias is None else scaled + bias


def _through_moments(grad: Tensor, normal: Tensor, axes: Ints) -> Tensor:
    """The gradient of what was normalised, but for the factor 1 / deviation."""
    count = _count(grad, axes)
    shift, slope = (x.sum(axes, keepdims=True) / count for x in (grad, grad * normal))
    return grad - shift - normal * slope


def _per_channel(x: Tensor, *vectors: Tensor | None) -> list[Any]:
    added = list(range(1, x.ndim - 1))
    return [None if each is None else ct.expand_dims(widened(each), added) for each in vectors]


def _all_but_channels(x: Tensor) -> list[int]:
    return [axis for axis in range(x.ndim) if axis != 1]


@rule("native_layer_norm")
def _layer_norm(
    x: Tensor, shape: Sequence[Any], weight: Tensor | None, bias: Tensor | None, eps: float
) -> tuple[Tensor, ...]:
    x = widened(x)
    mean, variance = _moments(x, range(-len(shape), 0))
    scale = ct.rsqrt(variance + eps)
    return _affine(x - mean, scale, weight, bias), mean, scale


@rule("native_layer_norm_backward")
def _layer_norm_backward(
    grad: Tensor,
    x: Tensor,
    shape: Sequence[Any],
    mean: Tensor,
    scale: Tensor,
    weight: Tensor | None,
    _bias: None,
    _wanted: Any,
) -> tuple[Tensor, ...]:
    grad, normal = widened(grad), (widened(x) - mean) * scale
    inner, outer = range(-len(shape), 0), range(x.ndim - len(shape))
    weighted = grad if weight is None else grad * weight
    pulled = _through_moments(weighted, normal, inner) * scale
    return pulled, (grad * normal).sum(outer), grad.sum(outer)


@rule("_native_batch_norm_legit_no_training")
def _batch_norm_by_statistics(
    x: Tensor,
    weight: Tensor | None,
    bias: Tensor | None,
    mean: Tensor,
    variance: Tensor,
    _momentum: float,
    eps: float,
) -> tuple[Tensor | None, ...]:
    weight, bias, mean, variance = _per_channel(x, weight, bias, mean, variance)
    return _affine(widened(x) - mean, ct.rsqrt(variance + eps), weight, bias), None, None


@rule("_native_batch_norm_legit.no_stats")
def _batch_norm_by_batch(
    x: Tensor, weight: Any, bias: Any, _training: bool, _momentum: float, eps: float
) -> tuple[Tensor, ...]:
    x = widened(x)
    mean, variance = _moments(x, _all_but_channels(x))
    scale = ct.rsqrt(variance + eps)
    y = _affine(x - mean, scale, *_per_channel(x, weight, bias))
    return y, mean.ravel(), scale.ravel(), variance.ravel()


@rule("_native_batch_norm_legit_functional")
def _batch_norm(
    x: Tensor,
    weight: Tensor | None,
    bias: Tensor | None,
    old_mean: Tensor,
    old_variance: Tensor,
    training: bool,
    momentum: float,
    eps: float,
) -> tuple[Tensor | None, ...]:
    if not training:
        results = _batch_norm_by_statistics(x, weight, bias, old_mean, old_variance, momentum, eps)
        return *results, old_mean, old_variance
    y, mean, scale, variance = _batch_norm_by_batch(x, weight, bias, training, momentum, eps)
    count = _count(widened(x), _all_but_channels(x))
    new_mean = (1 - momentum) * widened(old_mean) + momentum * mean
    unbiased = variance * (count / (count - 1))
    return y, mean, scale, new_mean, (1 - momentum) * widened(old_variance) + momentum * unbiased


@rule("native_batch_norm_backward")
def _batch_norm_backward(
    grad: Tensor,
    x: Tensor,
    weight: Tensor | None,
    running_mean: Tensor,
    running_variance: Tensor,
    mean: Tensor,
    scale: Tensor,
    training: bool,
    eps: float,
    _wanted: Any,
) -> tuple[Tensor, ...]:
    if not training:
        mean, scale = running_mean, ct.rsqrt(widened(running_variance) + eps)
    weight, mean, scale = _per_channel(x, weight, mean, scale)
    grad, normal, axes = widened(grad), (widened(x) - mean) * scale, _all_but_channels(x)
    pulled = _through_moments(grad, normal, axes) if training else grad
    return _affine(pulled, scale, weight, None), (grad * normal).sum(axes), grad.sum(axes)


def _in_groups(x: Tensor, groups: int) -> Tensor:
    return x.reshape(x.shape[0], groups, x.shape[1] // groups, *x.shape[2:])


def _for_each_channel(x: Tensor, per_group: Tensor) -> Tensor:
    """[batch, groups], arranged to broadcast against x."""
    repeated = ct.repeat(widened(per_group), x.shape[1] // per_group.shape[1], 1)
    return ct.expand_dims(repeated, list(range(2, x.ndim)))


def _group_mean(x: Tensor, groups: int, weight: Tensor | None = None) -> Tensor:
    # By way of each channel's mean, so that x keeps its axes and its layout.
    means = x.mean(range(2, x.ndim))
    return _in_groups(means if weight is None else means * weight, groups).mean(2)


@rule("native_group_norm")
def _group_norm(
    x: Tensor, weight: Any, bias: Any, _n: Any, _c: Any, _hw: Any, groups: int, eps: float
) -> tuple[Tensor, ...]:
    mean = _group_mean(widened(x), groups)
    centred = widened(x) - _for_each_channel(x, mean)
    scale = ct.rsqrt(_group_mean(ct.square(centred), groups) + eps)
    y = _affine(centred, _for_each_channel(x, scale), *_per_channel(x, weight, bias))
    return y, mean, scale


@rule("native_group_norm_backward")
def _group_norm_backward(
    grad: Tensor,
    x: Tensor,
    mean: Tensor,
    scale: Tensor,
    weight: Tensor | None,
    _n: Any,
    _c: Any,
    _hw: Any,
    groups: int,
    _wanted: Any,
) -> tuple[Tensor, ...]:
    grad, scale, axes = widened(grad), _for_each_channel(x, scale), _all_but_channels(x)
    normal = (widened(x) - _for_each_channel(x, mean)) * scale
    shift, slope = (
        _for_each_channel(x, _group_mean(each, groups, weight)) for each in (grad, grad * normal)
    )
    weighted = grad if weight is None else grad * _per_channel(x, weight)[0]
    return (weighted - shift - normal * slope) * scale, (grad * normal).sum(axes), grad.sum(axes)
