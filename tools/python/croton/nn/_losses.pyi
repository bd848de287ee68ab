"""Losses. A target must have its input's shape, and losses of half-precision inputs are float32."""

from __future__ import annotations

from typing import TYPE_CHECKING, Literal, TypeAlias

from croton import _core

if TYPE_CHECKING:
    from croton._typing import Tensor, TensorLike

    Reduction: TypeAlias = Literal["mean", "sum", "none"]

__all__ = [
    "binary_cross_entropy", "binary_cross_entropy_with_logits", "cross_entropy_loss", "huber_loss",
    "kl_div", "l1_loss", "mse_loss", "nll_loss",
]  # fmt: skip


def mse_loss(input: TensorLike, target: TensorLike, *, reduction: Reduction = "mean") -> Tensor:
    """The squared error."""
    return _core.nn_mse_loss(input, target, reduction=reduction)


def l1_loss(input: TensorLike, target: TensorLike, *, reduction: Reduction = "mean") -> Tensor:
    """The absolute error."""
    return _core.nn_l1_loss(input, target, reduction=reduction)


def huber_loss(
    input: TensorLike, target: TensorLike, *, reduction: Reduction = "mean", delta: float = 1
) -> Tensor:
    """Half the squared error up to `delta`, and linear beyond."""
    return _core.nn_huber_loss(input, target, reduction=reduction, delta=delta)


def binary_cross_entropy(
    input: TensorLike, target: TensorLike, *, reduction: Reduction = "mean"
) -> Tensor:
    """The cross entropy of probabilities, whose logarithms count as -100 at least."""
    return _core.nn_binary_cross_entropy(input, target, reduction=reduction)


def binary_cross_entropy_with_logits(
    input: TensorLike,
    target: TensorLike,
    *,
    reduction: Reduction = "mean",
    pos_weight: TensorLike | None = None,
) -> Tensor:
    """The cross entropy of sigmoid(input). `pos_weight` multiplies the positive term."""
    return _core.nn_binary_cross_entropy_with_logits(
        input, target, reduction=reduction, pos_weight=pos_weight
    )


def cross_entropy_loss(
    input: TensorLike,
    target: TensorLike,
    *,
    reduction: Reduction = "mean",
    weight: TensorLike | None = None,
    label_smoothing: float = 0,
    axis: int = -1,
) -> Tensor:
    """The cross entropy of logits along `axis`, against probabilities or integer labels.

    A negative label counts for nothing. `weight` holds one factor per class; with integer labels,
    the mean is weighted by it.
    """
    return _core.nn_cross_entropy_loss(
        input, target, reduction=reduction, weight=weight, label_smoothing=label_smoothing,
        axis=axis,
    )  # fmt: skip


def nll_loss(
    input: TensorLike,
    target: TensorLike,
    *,
    reduction: Reduction = "mean",
    weight: TensorLike | None = None,
    label_smoothing: float = 0,
    axis: int = -1,
) -> Tensor:
    """`cross_entropy_loss` of log probabilities."""
    return _core.nn_nll_loss(
        input, target, reduction=reduction, weight=weight, label_smoothing=label_smoothing,
        axis=axis,
    )  # fmt: skip


def kl_div(
    input: TensorLike, target: TensorLike, *, reduction: Reduction | Literal["batchmean"] = "mean"
) -> Tensor:
    """target * (log(target) - input). "batchmean" divides the sum by the first axis's size."""
    return _core.nn_kl_div(input, target, reduction=reduction)
