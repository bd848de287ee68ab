"""Integers that stand for reals, by a scale and a zero point."""

from croton._typing import DTypeLike, Tensor, TensorLike

def quantize(
    x: TensorLike,
    /,
    scale: TensorLike,
    zero_point: TensorLike = ...,
    *,
    axis: int | None = ...,
    dtype: DTypeLike = ...,
    rounding: str = ...,
) -> Tensor:
    """x / scale + zero_point, rounded and saturated to an integer type.

    The scale and the zero point are numbers, or vectors along `axis`. The rounding is "onnx" or
    "tflite".
    """

def dequantize(
    x: TensorLike, /, scale: TensorLike, zero_point: TensorLike = ..., *, axis: int | None = ...
) -> Tensor:
    """(x - zero_point) * scale, as float32. Products of such results run on the integers."""

def fake_quantize(
    x: TensorLike,
    /,
    scale: TensorLike,
    zero_point: TensorLike = ...,
    *,
    axis: int | None = ...,
    dtype: DTypeLike = ...,
    rounding: str = ...,
) -> Tensor:
    """Quantises and dequantises x. Within the range, the gradient passes straight through."""
