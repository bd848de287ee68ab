"""Functions that depend on the order of elements: running totals, sorting and ranks."""

from typing import NamedTuple

from croton._typing import Axes, DTypeLike, SizeLike, Tensor, TensorLike

class TopKResult(NamedTuple):
    """The elements, and where they were."""

    values: Tensor
    indices: Tensor

class UniqueAllResult(NamedTuple):
    """The distinct values, their first positions, each element's value, and their counts."""

    values: Tensor
    indices: Tensor
    inverse_indices: Tensor
    counts: Tensor

class UniqueCountsResult(NamedTuple):
    """The distinct values, and how often each occurs."""

    values: Tensor
    counts: Tensor

class UniqueInverseResult(NamedTuple):
    """The distinct values, and which of them each element is."""

    values: Tensor
    inverse_indices: Tensor

def cumulative_sum(
    x: TensorLike,
    /,
    axis: int | None = ...,
    dtype: DTypeLike | None = ...,
    *,
    include_initial: bool = ...,
) -> Tensor:
    """The running sum. Only a vector needs no axis."""

def cumulative_prod(
    x: TensorLike,
    /,
    axis: int | None = ...,
    dtype: DTypeLike | None = ...,
    *,
    include_initial: bool = ...,
) -> Tensor:
    """The running product. Only a vector needs no axis."""

def cumsum(
    x: TensorLike,
    /,
    axis: int | None = ...,
    dtype: DTypeLike | None = ...,
    *,
    include_initial: bool = ...,
) -> Tensor:
    """The running sum along an axis, or of the flattened tensor."""

def cumprod(
    x: TensorLike,
    /,
    axis: int | None = ...,
    dtype: DTypeLike | None = ...,
    *,
    include_initial: bool = ...,
) -> Tensor:
    """The running product along an axis, or of the flattened tensor."""

def cummax(
    x: TensorLike,
    /,
    axis: int | None = ...,
    dtype: DTypeLike | None = ...,
    *,
    include_initial: bool = ...,
) -> Tensor:
    """The running maximum, which keeps NaN."""

def cummin(
    x: TensorLike,
    /,
    axis: int | None = ...,
    dtype: DTypeLike | None = ...,
    *,
    include_initial: bool = ...,
) -> Tensor:
    """The running minimum, which keeps NaN."""

def sort(
    x: TensorLike, /, axis: int | None = ..., *, descending: bool = ..., stable: bool = ...
) -> Tensor:
    """A stable sort, in which NaN is larger than everything. An axis of None flattens."""

def argsort(
    x: TensorLike, /, axis: int | None = ..., *, descending: bool = ..., stable: bool = ...
) -> Tensor:
    """The indices that sort x."""

def top_k(x: TensorLike, /, k: SizeLike, axis: int = ..., *, largest: bool = ...) -> TopKResult:
    """The first `k` elements of a stable sort, and where they were."""

def searchsorted(
    sorted: TensorLike, values: TensorLike, /, side: str = ..., sorter: TensorLike | None = ...
) -> Tensor:
    """Where each value would go in an ascending vector: "left" or "right" of its equals."""

def unique_all(x: TensorLike, /) -> UniqueAllResult:
    """The distinct elements, ascending, with their positions and counts."""

def unique_counts(x: TensorLike, /) -> UniqueCountsResult:
    """The distinct elements, ascending, with their counts."""

def unique_inverse(x: TensorLike, /) -> UniqueInverseResult:
    """The distinct elements, ascending, with the indices that rebuild x."""

def unique_values(x: TensorLike, /) -> Tensor:
    """The distinct elements, ascending. Their number depends on the data."""

def median(x: TensorLike, /, axis: Axes = ..., *, keepdims: bool = ...) -> Tensor:
    """The middle value. NaN where there is a NaN, or no element."""

def quantile(
    x: TensorLike,
    /,
    q: TensorLike,
    axis: Axes = ...,
    *,
    method: str = ...,
    keepdims: bool = ...,
) -> Tensor:
    """Quantiles, with the axes of `q` first.

    The method is "linear", "lower", "higher", "nearest" or "midpoint".
    """
