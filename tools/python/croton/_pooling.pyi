"""Pooling of [batch, channels, spatial...]."""

from croton._typing import Padding, PerAxis, Tensor, TensorLike

def max_pool(
    x: TensorLike,
    /,
    window: PerAxis,
    stride: PerAxis | None = ...,
    padding: Padding = ...,
    *,
    dilation: PerAxis = ...,
    ceil_mode: bool = ...,
) -> Tensor:
    """The maximum of each window, whose first occurrence gets the gradient.

    The stride defaults to the window. `ceil_mode` keeps a last, partial window.
    """

def avg_pool(
    x: TensorLike,
    /,
    window: PerAxis,
    stride: PerAxis | None = ...,
    padding: Padding = ...,
    *,
    dilation: PerAxis = ...,
    ceil_mode: bool = ...,
    count_include_pad: bool = ...,
) -> Tensor:
    """The mean of each window. The stride defaults to the window."""

def global_max_pool(x: TensorLike, /) -> Tensor:
    """The maximum over all spatial axes, which stay with size 1."""

def global_avg_pool(x: TensorLike, /) -> Tensor:
    """The mean over all spatial axes, which stay with size 1."""
