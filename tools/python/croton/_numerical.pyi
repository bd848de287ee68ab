"""NumPy's everyday statistics and numerical helpers."""

from collections.abc import Sequence
from typing import Literal

from croton._typing import Axes, Tensor, TensorLike

def allclose(
    a: TensorLike, b: TensorLike, /, rtol: float = ..., atol: float = ..., equal_nan: bool = ...
) -> Tensor:
    """Whether `isclose` holds everywhere."""

def isin(x: TensorLike, candidates: TensorLike, /, *, invert: bool = ...) -> Tensor:
    """Whether each element of `x` is among `candidates`."""

def select(
    condlist: Sequence[TensorLike], choicelist: Sequence[TensorLike], default: TensorLike = ...
) -> Tensor:
    """The choice of the first condition that holds, and `default` where none does."""

def argwhere(x: TensorLike, /) -> Tensor:
    """The positions of the elements that are not 0, one per row."""

def flatnonzero(x: TensorLike, /) -> Tensor:
    """The positions in the flattened tensor of the elements that are not 0."""

def nanmax(x: TensorLike, /, axis: Axes = ..., *, keepdims: bool = ...) -> Tensor:
    """The largest element, leaving NaN out unless there is nothing else."""

def nanmin(x: TensorLike, /, axis: Axes = ..., *, keepdims: bool = ...) -> Tensor:
    """The smallest element, leaving NaN out unless there is nothing else."""

def ptp(x: TensorLike, /, axis: Axes = ..., *, keepdims: bool = ...) -> Tensor:
    """The largest element less the smallest."""

def cov(x: TensorLike, /, *, rowvar: bool = ..., ddof: float = ...) -> Tensor:
    """The covariance matrix of the rows, or else of the columns. A vector gives its variance."""

def corrcoef(x: TensorLike, /, *, rowvar: bool = ...) -> Tensor:
    """The correlation matrix of the rows, or else of the columns."""

def logcumsumexp(x: TensorLike, /, axis: int = ...) -> Tensor:
    """log(cumsum(exp(x))), without overflow."""

def trapezoid(
    y: TensorLike, /, x: TensorLike | None = ..., dx: float = ..., axis: int = ...
) -> Tensor:
    """The integral by the trapezoidal rule, over the positions `x` or else at the spacing `dx`."""

def polyval(coefficients: TensorLike, x: TensorLike, /) -> Tensor:
    """The polynomial at `x`. The first coefficient is that of the highest power."""

def convolve(
    a: TensorLike, b: TensorLike, /, mode: Literal["full", "same", "valid"] = ...
) -> Tensor:
    """The convolution of two vectors that are not empty."""
