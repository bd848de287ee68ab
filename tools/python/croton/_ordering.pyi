"""Functions that depend on the order of elements: running totals, sorting and ranks."""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

from croton import _core

if TYPE_CHECKING:
    from croton._typing import Axes, DTypeLike, SizeLike, Tensor, TensorLike

__all__ = [
    "argsort", "cummax", "cummin", "cumprod", "cumsum", "cumulative_prod", "cumulative_sum",
    "median", "quantile", "searchsorted", "sort", "top_k", "unique_all", "unique_counts",
    "unique_inverse", "unique_values",
]  # fmt: skip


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
    axis: int | None = None,
    dtype: DTypeLike | None = None,
    *,
    include_initial: bool = False,
) -> Tensor:
    """The running sum. Only a vector needs no axis."""
    return _core.cumulative_sum(x, axis=axis, dtype=dtype, include_initial=include_initial)


def cumulative_prod(
    x: TensorLike,
    /,
    axis: int | None = None,
    dtype: DTypeLike | None = None,
    *,
    include_initial: bool = False,
) -> Tensor:
    """The running product. Only a vector needs no axis."""
    return _core.cumulative_prod(x, axis=axis, dtype=dtype, include_initial=include_initial)


def cumsum(
    x: TensorLike,
    /,
    axis: int | None = None,
    dtype: DTypeLike | None = None,
    *,
    include_initial: bool = False,
) -> Tensor:
    """The running sum along an axis, or of the flattened tensor."""
    return _core.cumsum(x, axis=axis, dtype=dtype, include_initial=include_initial)


def cumprod(
    x: TensorLike,
    /,
    axis: int | None = None,
    dtype: DTypeLike | None = None,
    *,
    include_initial: bool = False,
) -> Tensor:
    """The running product along an axis, or of the flattened tensor."""
    return _core.cumprod(x, axis=axis, dtype=dtype, include_initial=include_initial)


def cummax(
    x: TensorLike,
    /,
    axis: int | None = None,
    dtype: DTypeLike | None = None,
    *,
    include_initial: bool = False,
) -> Tensor:
    """The running maximum, which keeps NaN."""
    return _core.cummax(x, axis=axis, dtype=dtype, include_initial=include_initial)


def cummin(
    x: TensorLike,
    /,
    axis: int | None = None,
    dtype: DTypeLike | None = None,
    *,
    include_initial: bool = False,
) -> Tensor:
    """The running minimum, which keeps NaN."""
    return _core.cummin(x, axis=axis, dtype=dtype, include_initial=include_initial)


def sort(
    x: TensorLike, /, axis: int | None = -1, *, descending: bool = False, stable: bool = True
) -> Tensor:
    """A stable sort, in which NaN is larger than everything. An axis of None flattens."""
    return _core.sort(x, axis=axis, descending=descending, stable=stable)


def argsort(
    x: TensorLike, /, axis: int | None = -1, *, descending: bool = False, stable: bool = True
) -> Tensor:
    """The indices that sort x."""
    return _core.argsort(x, axis=axis, descending=descending, stable=stable)


def top_k(x: TensorLike, /, k: SizeLike, axis: int = -1, *, largest: bool = True) -> TopKResult:
    """The first `k` elements of a stable sort, and where they were."""
    return TopKResult(*_core.top_k(x, k, axis=axis, largest=largest))


def searchsorted(
    sorted: TensorLike, values: TensorLike, /, side: str = "left", sorter: TensorLike | None = None
) -> Tensor:
    """Where each value would go in an ascending vector: "left" or "right" of its equals."""
    return _core.searchsorted(sorted, values, side=side, sorter=sorter)


def unique_all(x: TensorLike, /) -> UniqueAllResult:
    """The distinct elements, ascending, with their positions and counts."""
    return UniqueAllResult(*_core.unique_all(x))


def unique_counts(x: TensorLike, /) -> UniqueCountsResult:
    """The distinct elements, ascending, with their counts."""
    return UniqueCountsResult(*_core.unique_counts(x))


def unique_inverse(x: TensorLike, /) -> UniqueInverseResult:
    """The distinct elements, ascending, with the indices that rebuild x."""
    return UniqueInverseResult(*_core.unique_inverse(x))


def unique_values(x: TensorLike, /) -> Tensor:
    """The distinct elements, ascending. Their number depends on the data."""
    return _core.unique_values(x)


def median(x: TensorLike, /, axis: Axes = None, *, keepdims: bool = False) -> Tensor:
    """The middle value. NaN where there is a NaN, or no element."""
    return _core.median(x, axis=axis, keepdims=keepdims)


def quantile(
    x: TensorLike,
    /,
    q: TensorLike,
    axis: Axes = None,
    *,
    method: str = "linear",
    keepdims: bool = False,
) -> Tensor:
    """Quantiles, with the axes of `q` first.

    The method is "linear", "lower", "higher", "nearest" or "midpoint".
    """
    return _core.quantile(x, q, axis=axis, method=method, keepdims=keepdims)
