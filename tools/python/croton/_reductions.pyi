"""Reductions, by default over all axes. `keepdims` leaves each in place with size 1."""

from croton._typing import Axes, DTypeLike, Tensor, TensorLike

def sum(
    x: TensorLike, /, axis: Axes = ..., dtype: DTypeLike | None = ..., *, keepdims: bool = ...
) -> Tensor:
    """The sum. By default, bools and integers are widened to 64 bits."""

def prod(
    x: TensorLike, /, axis: Axes = ..., dtype: DTypeLike | None = ..., *, keepdims: bool = ...
) -> Tensor:
    """The product. By default, bools and integers are widened to 64 bits."""

def nansum(
    x: TensorLike, /, axis: Axes = ..., dtype: DTypeLike | None = ..., *, keepdims: bool = ...
) -> Tensor:
    """The sum, leaving NaN out."""

def trace(x: TensorLike, /, offset: int = ..., axis1: int = ..., axis2: int = ...) -> Tensor:
    """The sum along a diagonal."""

def max(x: TensorLike, /, axis: Axes = ..., *, keepdims: bool = ...) -> Tensor:
    """The largest element, or NaN if there is one. Ties share the gradient."""

def min(x: TensorLike, /, axis: Axes = ..., *, keepdims: bool = ...) -> Tensor:
    """The smallest element, or NaN if there is one. Ties share the gradient."""

def argmax(x: TensorLike, /, axis: int | None = ..., *, keepdims: bool = ...) -> Tensor:
    """The position of the first NaN, or else of the first largest element."""

def argmin(x: TensorLike, /, axis: int | None = ..., *, keepdims: bool = ...) -> Tensor:
    """The position of the first NaN, or else of the first smallest element."""

def all(x: TensorLike, /, axis: Axes = ..., *, keepdims: bool = ...) -> Tensor:
    """Whether no element is 0."""

def any(x: TensorLike, /, axis: Axes = ..., *, keepdims: bool = ...) -> Tensor:
    """Whether some element is not 0."""

def count_nonzero(x: TensorLike, /, axis: Axes = ..., *, keepdims: bool = ...) -> Tensor:
    """The number of elements that are not 0."""

def mean(x: TensorLike, /, axis: Axes = ..., *, keepdims: bool = ...) -> Tensor:
    """The arithmetic mean."""

def nanmean(x: TensorLike, /, axis: Axes = ..., *, keepdims: bool = ...) -> Tensor:
    """The mean, leaving NaN out."""

def average(
    x: TensorLike,
    /,
    axis: Axes = ...,
    weights: TensorLike | None = ...,
    *,
    keepdims: bool = ...,
) -> Tensor:
    """The weighted mean. The weights have x's shape, or that of the axes."""

def logsumexp(x: TensorLike, /, axis: Axes = ..., *, keepdims: bool = ...) -> Tensor:
    """log(sum(exp(x))), without overflow."""
