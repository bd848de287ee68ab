"""Losses. A target must have its input's shape, and losses of half-precision inputs are float32."""

from typing import Literal, TypeAlias

from croton._typing import Tensor, TensorLike

Reduction: TypeAlias = Literal["mean", "sum", "none"]

def mse_loss(input: TensorLike, target: TensorLike, *, reduction: Reduction = ...) -> Tensor:
    """The squared error."""

def l1_loss(input: TensorLike, target: TensorLike, *, reduction: Reduction = ...) -> Tensor:
    """The absolute error."""

def huber_loss(
    input: TensorLike, target: TensorLike, *, reduction: Reduction = ..., delta: float = ...
) -> Tensor:
    """Half the squared error up to `delta`, and linear beyond."""

def binary_cross_entropy(
    input: TensorLike, target: TensorLike, *, reduction: Reduction = ...
) -> Tensor:
    """The cross entropy of probabilities, whose logarithms count as -100 at least."""

def binary_cross_entropy_with_logits(
    input: TensorLike,
    target: TensorLike,
    *,
    reduction: Reduction = ...,
    pos_weight: TensorLike | None = ...,
) -> Tensor:
    """The cross entropy of sigmoid(input). `pos_weight` multiplies the positive term."""

def cross_entropy_loss(
    input: TensorLike,
    target: TensorLike,
    *,
    reduction: Reduction = ...,
    weight: TensorLike | None = ...,
    label_smoothing: float = ...,
    axis: int = ...,
) -> Tensor:
    """The cross entropy of logits along `axis`, against probabilities or integer labels.

    A negative label counts for nothing. `weight` holds one factor per class; with integer labels,
    the mean is weighted by it.
    """

def nll_loss(
    input: TensorLike,
    target: TensorLike,
    *,
    reduction: Reduction = ...,
    weight: TensorLike | None = ...,
    label_smoothing: float = ...,
    axis: int = ...,
) -> Tensor:
    """`cross_entropy_loss` of log probabilities."""

def kl_div(
    input: TensorLike, target: TensorLike, *, reduction: Reduction | Literal["batchmean"] = ...
) -> Tensor:
    """target * (log(target) - input). "batchmean" divides the sum by the first axis's size."""
