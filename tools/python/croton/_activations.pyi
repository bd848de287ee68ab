"""The activations that have options, and the loss that goes with softmax."""

from croton._typing import Axes, Tensor, TensorLike

def softplus(x: TensorLike, /, beta: float = ...) -> Tensor:
    """log(1 + exp(beta * x)) / beta."""

def gelu(x: TensorLike, /, approximate: bool = ...) -> Tensor:
    """x * ndtr(x), or with `approximate` the usual tanh formula."""

def relu(x: TensorLike, /) -> Tensor:
    """max(x, 0). Its slope at 0 is 0."""

def silu(x: TensorLike, /) -> Tensor:
    """x * sigmoid(x)."""

def leaky_relu(x: TensorLike, /, negative_slope: float = ...) -> Tensor:
    """x where it is positive, else negative_slope * x."""

def elu(x: TensorLike, /, alpha: float = ...) -> Tensor:
    """x where it is positive, else alpha * expm1(x)."""

def softmax(x: TensorLike, /, axis: Axes = ...) -> Tensor:
    """exp(x), scaled to sum to 1 along the axes."""

def log_softmax(x: TensorLike, /, axis: Axes = ...) -> Tensor:
    """log(softmax(x))."""

def cross_entropy(logits: TensorLike, labels: TensorLike) -> Tensor:
    """One loss per row of `logits`, whose last axis runs over the classes.

    Integer labels have one axis fewer, and a negative one gives 0. Float labels are probabilities.
    """
