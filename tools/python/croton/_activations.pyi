"""The activations that have options, and the loss that goes with softmax."""

from __future__ import annotations

from typing import TYPE_CHECKING

from croton import _core

if TYPE_CHECKING:
    from croton._typing import Axes, Tensor, TensorLike

__all__ = ["cross_entropy", "elu", "gelu", "leaky_relu", "log_softmax", "softmax", "softplus"]


def softplus(x: TensorLike, /, beta: float = 1.0) -> Tensor:
    """log(1 + exp(beta * x)) / beta."""
    return _core.softplus(x, beta=beta)


def gelu(x: TensorLike, /, approximate: bool = False) -> Tensor:
    """x * ndtr(x), or with `approximate` the usual tanh formula."""
    return _core.gelu(x, approximate=approximate)


def leaky_relu(x: TensorLike, /, negative_slope: float = 0.01) -> Tensor:
    """x where it is positive, else negative_slope * x."""
    return _core.leaky_relu(x, negative_slope=negative_slope)


def elu(x: TensorLike, /, alpha: float = 1.0) -> Tensor:
    """x where it is positive, else alpha * expm1(x)."""
    return _core.elu(x, alpha=alpha)


def softmax(x: TensorLike, /, axis: Axes = -1) -> Tensor:
    """exp(x), scaled to sum to 1 along the axes."""
    return _core.softmax(x, axis=axis)


def log_softmax(x: TensorLike, /, axis: Axes = -1) -> Tensor:
    """log(softmax(x))."""
    return _core.log_softmax(x, axis=axis)


def cross_entropy(logits: TensorLike, labels: TensorLike) -> Tensor:
    """One loss per row of `logits`, whose last axis runs over the classes.

    Integer labels have one axis fewer, and a negative one gives 0. Float labels are probabilities.
    """
    return _core.cross_entropy(logits, labels)
