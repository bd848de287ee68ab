"""Convolution, pooling and resampling of [batch, channels, spatial...], and spectra."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

from croton import _core

if TYPE_CHECKING:
    from croton._typing import Padding, PerAxis, ShapeLike, Tensor, TensorLike

__all__ = [
    "avg_pool", "conv", "conv_transpose", "deform_conv", "global_avg_pool", "global_max_pool",
    "interp", "interpolate", "istft", "max_pool", "roi_align", "stft",
]  # fmt: skip


class StftResult(NamedTuple):
    """The two parts of a spectrum."""

    real: Tensor
    imag: Tensor


def conv(
    x: TensorLike,
    kernel: TensorLike,
    stride: PerAxis = 1,
    padding: Padding = 0,
    dilation: PerAxis = 1,
    groups: int = 1,
) -> Tensor:
    """Cross-correlation with a kernel of [out channels, in channels / groups, spatial...].

    `padding` is "same", "valid", an int, or an int or a (before, after) pair for each axis.
    """
    return _core.conv(x, kernel, stride=stride, padding=padding, dilation=dilation, groups=groups)


def conv_transpose(
    x: TensorLike,
    kernel: TensorLike,
    stride: PerAxis = 1,
    padding: Padding = 0,
    *,
    output_padding: PerAxis = 0,
    dilation: PerAxis = 1,
    groups: int = 1,
) -> Tensor:
    """The adjoint of conv, with a kernel of [in channels, out channels / groups, spatial...]."""
    return _core.conv_transpose(
        x,
        kernel,
        stride=stride,
        padding=padding,
        output_padding=output_padding,
        dilation=dilation,
        groups=groups,
    )


def deform_conv(
    x: TensorLike,
    kernel: TensorLike,
    offset: TensorLike,
    stride: PerAxis = 1,
    padding: Padding = 0,
    *,
    dilation: PerAxis = 1,
    groups: int = 1,
    offset_groups: int = 1,
    mask: TensorLike | None = None,
) -> Tensor:
    """A convolution whose taps are moved, and read by linear interpolation with zeros outside.

    `offset` is [batch, offset_groups * taps * spatial axes, result's spatial...].
    """
    return _core.deform_conv(
        x,
        kernel,
        offset,
        stride=stride,
        padding=padding,
        dilation=dilation,
        groups=groups,
        offset_groups=offset_groups,
        mask=mask,
    )


def max_pool(
    x: TensorLike,
    /,
    window: PerAxis,
    stride: PerAxis | None = None,
    padding: Padding = 0,
    *,
    dilation: PerAxis = 1,
    ceil_mode: bool = False,
) -> Tensor:
    """The maximum of each window, whose first occurrence gets the gradient.

    The stride defaults to the window. `ceil_mode` keeps a last, partial window.
    """
    return _core.max_pool(
        x, window, stride=stride, padding=padding, dilation=dilation, ceil_mode=ceil_mode
    )


def avg_pool(
    x: TensorLike,
    /,
    window: PerAxis,
    stride: PerAxis | None = None,
    padding: Padding = 0,
    *,
    dilation: PerAxis = 1,
    ceil_mode: bool = False,
    count_include_pad: bool = True,
) -> Tensor:
    """The mean of each window. The stride defaults to the window."""
    return _core.avg_pool(
        x,
        window,
        stride=stride,
        padding=padding,
        dilation=dilation,
        ceil_mode=ceil_mode,
        count_include_pad=count_include_pad,
    )


def global_max_pool(x: TensorLike, /) -> Tensor:
    """The maximum over all spatial axes, which stay with size 1."""
    return _core.global_max_pool(x)


def global_avg_pool(x: TensorLike, /) -> Tensor:
    """The mean over all spatial axes, which stay with size 1."""
    return _core.global_avg_pool(x)


def interpolate(
    x: TensorLike,
    /,
    size: ShapeLike | None = None,
    scale_factor: float | Sequence[float] | None = None,
    mode: str = "nearest",
    *,
    align_corners: bool = False,
) -> Tensor:
    """Resizes the spatial axes, to `size` or by `scale_factor`.

    The mode is "nearest", "nearest-exact" or "linear".
    """
    return _core.interpolate(
        x, size=size, scale_factor=scale_factor, mode=mode, align_corners=align_corners
    )


def interp(
    x: TensorLike,
    xp: TensorLike,
    fp: TensorLike,
    left: TensorLike | None = None,
    right: TensorLike | None = None,
) -> Tensor:
    """The piecewise linear function through the points (xp, fp), where xp ascends, at x."""
    return _core.interp(x, xp, fp, left=left, right=right)


def roi_align(
    x: TensorLike,
    /,
    boxes: TensorLike,
    output_size: PerAxis,
    *,
    spatial_scale: float = 1.0,
    sampling_ratio: int = -1,
    aligned: bool = False,
) -> Tensor:
    """Averages bilinear samples over a grid of bins in each box (image, x1, y1, x2, y2)."""
    return _core.roi_align(
        x,
        boxes,
        output_size,
        spatial_scale=spatial_scale,
        sampling_ratio=sampling_ratio,
        aligned=aligned,
    )


def stft(
    x: TensorLike,
    /,
    fft_size: int,
    *,
    window_size: int | None = None,
    stride: int | None = None,
    window_type: str = "hanning",
    center: bool = True,
    pad_mode: str = "reflect",
) -> StftResult:
    """The short-time Fourier transform of [..., samples], as [..., fft_size // 2 + 1, frames].

    The stride defaults to a quarter of the window: "hanning", "hamming" or "rectangular".
    """
    return StftResult(
        *_core.stft(
            x,
            fft_size,
            window_size=window_size,
            stride=stride,
            window_type=window_type,
            center=center,
            pad_mode=pad_mode,
        )
    )


def istft(
    real: TensorLike,
    imag: TensorLike,
    /,
    fft_size: int,
    *,
    window_size: int | None = None,
    stride: int | None = None,
    window_type: str = "hanning",
    center: bool = True,
    pad_mode: str = "reflect",
) -> Tensor:
    """The signal whose stft is nearest to the given one."""
    return _core.istft(
        real,
        imag,
        fft_size,
        window_size=window_size,
        stride=stride,
        window_type=window_type,
        center=center,
        pad_mode=pad_mode,
    )
