"""Discrete Fourier transforms."""

from croton._inspection import Device
from croton._typing import Axes, DTypeLike, ShapeLike, SizeLike, Tensor, TensorLike

def fft(x: TensorLike, /, n: SizeLike | None = ..., axis: int = ..., norm: str = ...) -> Tensor:
    """The spectrum along an axis, of a signal that is cut or padded to the length `n`.

    `norm` says which direction divides by the length: "backward", "forward", or "ortho" for its
    root in both.
    """

def ifft(x: TensorLike, /, n: SizeLike | None = ..., axis: int = ..., norm: str = ...) -> Tensor:
    """The inverse of fft."""

def rfft(x: TensorLike, /, n: SizeLike | None = ..., axis: int = ..., norm: str = ...) -> Tensor:
    """The first n // 2 + 1 bins of a real signal's spectrum."""

def irfft(x: TensorLike, /, n: SizeLike | None = ..., axis: int = ..., norm: str = ...) -> Tensor:
    """The inverse of rfft. The length is even, unless `n` says otherwise."""

def hfft(x: TensorLike, /, n: SizeLike | None = ..., axis: int = ..., norm: str = ...) -> Tensor:
    """The real spectrum of a Hermitian signal, given its first half."""

def ihfft(x: TensorLike, /, n: SizeLike | None = ..., axis: int = ..., norm: str = ...) -> Tensor:
    """The inverse of hfft."""

def fftn(x: TensorLike, /, s: ShapeLike | None = ..., axes: Axes = ..., norm: str = ...) -> Tensor:
    """fft over several axes, by default all, with the lengths `s`."""

def ifftn(x: TensorLike, /, s: ShapeLike | None = ..., axes: Axes = ..., norm: str = ...) -> Tensor:
    """ifft over several axes, by default all, with the lengths `s`."""

def rfftn(x: TensorLike, /, s: ShapeLike | None = ..., axes: Axes = ..., norm: str = ...) -> Tensor:
    """rfft over several axes, by default all, with the lengths `s`."""

def irfftn(
    x: TensorLike, /, s: ShapeLike | None = ..., axes: Axes = ..., norm: str = ...
) -> Tensor:
    """irfft over several axes, by default all, with the lengths `s`."""

def fft2(x: TensorLike, /, s: ShapeLike | None = ..., axes: Axes = ..., norm: str = ...) -> Tensor:
    """fft over the last two axes."""

def ifft2(x: TensorLike, /, s: ShapeLike | None = ..., axes: Axes = ..., norm: str = ...) -> Tensor:
    """ifft over the last two axes."""

def rfft2(x: TensorLike, /, s: ShapeLike | None = ..., axes: Axes = ..., norm: str = ...) -> Tensor:
    """rfft over the last two axes."""

def irfft2(
    x: TensorLike, /, s: ShapeLike | None = ..., axes: Axes = ..., norm: str = ...
) -> Tensor:
    """irfft over the last two axes."""

def fftfreq(
    n: SizeLike, /, d: float = ..., *, dtype: DTypeLike = ..., device: Device = None
) -> Tensor:
    """The frequency of each bin of fft, for `n` samples that lie `d` apart."""

def rfftfreq(
    n: SizeLike, /, d: float = ..., *, dtype: DTypeLike = ..., device: Device = None
) -> Tensor:
    """The frequency of each bin of rfft, for `n` samples that lie `d` apart."""

def fftshift(x: TensorLike, /, axes: Axes = ...) -> Tensor:
    """Moves the bin of frequency 0 to the middle."""

def ifftshift(x: TensorLike, /, axes: Axes = ...) -> Tensor:
    """The inverse of fftshift."""
