"""The short-time Fourier transform and its inverse."""

from typing import NamedTuple

from croton._typing import Tensor, TensorLike

class StftResult(NamedTuple):
    """The two parts of a spectrum."""

    real: Tensor
    imag: Tensor

def stft(
    x: TensorLike,
    /,
    fft_size: int,
    *,
    window_size: int | None = ...,
    stride: int | None = ...,
    window_type: str = ...,
    center: bool = ...,
    pad_mode: str = ...,
) -> StftResult:
    """The short-time Fourier transform of [..., samples], as [..., fft_size // 2 + 1, frames].

    The stride defaults to a quarter of the window: "hanning", "hamming" or "rectangular".
    """

def istft(
    real: TensorLike,
    imag: TensorLike,
    /,
    fft_size: int,
    *,
    window_size: int | None = ...,
    stride: int | None = ...,
    window_type: str = ...,
    center: bool = ...,
    pad_mode: str = ...,
) -> Tensor:
    """The signal whose stft is nearest to the given one."""
