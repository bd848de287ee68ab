"""Rounding, clipping, and comparing within a tolerance."""

from croton._typing import Tensor, TensorLike

def round(x: TensorLike, /, decimals: int = ...) -> Tensor:
    """Rounds, with halves to the even neighbour."""

def clip(x: TensorLike, /, min: TensorLike | None = ..., max: TensorLike | None = ...) -> Tensor:
    """Limits x to a range. Either bound may be left out."""

def isclose(
    a: TensorLike, b: TensorLike, /, rtol: float = ..., atol: float = ..., equal_nan: bool = ...
) -> Tensor:
    """Whether abs(a - b) <= atol + rtol * abs(b)."""

def nan_to_num(
    x: TensorLike, /, *, nan: float = ..., posinf: float | None = ..., neginf: float | None = ...
) -> Tensor:
    """Replaces NaN, and infinities, by default with the type's finite limits."""
