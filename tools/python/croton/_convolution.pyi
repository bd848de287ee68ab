"""Convolution of [batch, channels, spatial...]."""

from croton._typing import Padding, PerAxis, Tensor, TensorLike

def conv(
    x: TensorLike,
    kernel: TensorLike,
    stride: PerAxis = ...,
    padding: Padding = ...,
    dilation: PerAxis = ...,
    groups: int = ...,
) -> Tensor:
    """Cross-correlation with a kernel of [out channels, in channels / groups, spatial...].

    `padding` is "same", "valid", an int, or an int or a (before, after) pair for each axis.
    """

def conv_transpose(
    x: TensorLike,
    kernel: TensorLike,
    stride: PerAxis = ...,
    padding: Padding = ...,
    *,
    output_padding: PerAxis = ...,
    dilation: PerAxis = ...,
    groups: int = ...,
) -> Tensor:
    """The adjoint of conv, with a kernel of [in channels, out channels / groups, spatial...]."""

def deform_conv(
    x: TensorLike,
    kernel: TensorLike,
    offset: TensorLike,
    stride: PerAxis = ...,
    padding: Padding = ...,
    *,
    dilation: PerAxis = ...,
    groups: int = ...,
    offset_groups: int = ...,
    mask: TensorLike | None = ...,
) -> Tensor:
    """A convolution whose taps are moved, and read by linear interpolation with zeros outside.

    `offset` is [batch, offset_groups * taps * spatial axes, result's spatial...].
    """
