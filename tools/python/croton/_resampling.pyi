"""Reading tensors between their elements."""

from collections.abc import Sequence

from croton._typing import PerAxis, ShapeLike, Tensor, TensorLike

def interpolate(
    x: TensorLike,
    /,
    size: ShapeLike | None = ...,
    scale_factor: float | Sequence[float] | None = ...,
    mode: str = ...,
    *,
    align_corners: bool = ...,
) -> Tensor:
    """Resizes the spatial axes, to `size` or by `scale_factor`.

    The mode is "nearest", "nearest-exact" or "linear".
    """

def interp(
    x: TensorLike,
    xp: TensorLike,
    fp: TensorLike,
    left: TensorLike | None = ...,
    right: TensorLike | None = ...,
) -> Tensor:
    """The piecewise linear function through the points (xp, fp), where xp ascends, at x."""

def roi_align(
    x: TensorLike,
    /,
    boxes: TensorLike,
    output_size: PerAxis,
    *,
    spatial_scale: float = ...,
    sampling_ratio: int = ...,
    aligned: bool = ...,
) -> Tensor:
    """Averages bilinear samples over a grid of bins in each box (image, x1, y1, x2, y2)."""
