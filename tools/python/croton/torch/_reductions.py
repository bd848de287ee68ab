"""Reductions, running totals and sorting."""

from __future__ import annotations

import math
from typing import Any

import croton as ct
from croton import Tensor
from croton.torch._table import RULES, Ints, Result, Rule, along, rule
from croton.torch._types import promoted, widened, working


def _axes(x: Tensor, dim: int | Ints | None) -> int | Ints | None:
    """To PyTorch, no axes mean all."""
    return None if x.ndim == 0 or dim == [] else dim


def _reduction(function: Rule) -> Rule:
    def reduce(x: Tensor, dim: Any = None, _keepdim: bool = False, *, result: Result) -> Any:
        return function(widened(x.astype(result.dtype)), _axes(x, dim))

    return reduce


def _running(function: Rule) -> Rule:
    def run(x: Tensor, dim: int, *, result: Result) -> Any:
        return function(ct.atleast_1d(widened(x.astype(result.dtype))), dim)

    return run


for _names, _rule in {
    "sum prims.sum": _reduction(ct.sum),
    "prod prims.prod": _reduction(ct.prod),
    "mean": _reduction(ct.mean),
    "nansum": _reduction(ct.nansum),
    "amax max.default prims.amax": _reduction(ct.max),
    "amin min.default prims.amin": _reduction(ct.min),
    "logsumexp": _reduction(ct.logsumexp),
    "cumsum": _running(ct.cumsum),
    "cumprod": _running(ct.cumprod),
    "logcumsumexp": _running(ct.logcumsumexp),
}.items():
    rule(_names)(_rule)

RULES["any"] = lambda x, dim=None, _keepdim=False: ct.any(x, dim if x.ndim else None)
RULES["all"] = lambda x, dim=None, _keepdim=False: ct.all(x, dim if x.ndim else None)
RULES["argmax"] = lambda x, dim=None, _keepdim=False: ct.argmax(ct.atleast_1d(x), dim)
RULES["argmin"] = lambda x, dim=None, _keepdim=False: ct.argmin(ct.atleast_1d(x), dim)


@rule("max.dim")
def _max(x: Tensor, dim: int, _keepdim: bool = False) -> tuple[Tensor, Tensor]:
    return ct.atleast_1d(x).max(dim), ct.atleast_1d(x).argmax(dim)


@rule("min.dim")
def _min(x: Tensor, dim: int, _keepdim: bool = False) -> tuple[Tensor, Tensor]:
    return ct.atleast_1d(x).min(dim), ct.atleast_1d(x).argmin(dim)


@rule("var.correction prims.var")
def _var(x: Tensor, dim: Any = None, correction: Any = None, keepdim: bool = False) -> Tensor:
    return ct.var(widened(x), _axes(x, dim), correction=1 if correction is None else correction)


@rule("var_mean.correction")
def _var_mean(x: Tensor, dim: Any = None, **options: Any) -> tuple[Tensor, Tensor]:
    return _var(x, dim, **options), widened(x).mean(_axes(x, dim))


def _running_extreme(function: Rule) -> Rule:
    def run(x: Tensor, dim: int) -> tuple[Tensor, Tensor]:
        x = ct.atleast_1d(x).swapaxes(dim, -1)
        values = function(x, -1)
        places = ct.where((x == values) | ct.isnan(x), ct.arange(x.shape[-1]), 0)
        return values.swapaxes(dim, -1), ct.cummax(places, -1).swapaxes(dim, -1)

    return run


RULES["cummax"], RULES["cummin"] = _running_extreme(ct.cummax), _running_extreme(ct.cummin)


@rule("sort")
def _sort(
    x: Tensor, dim: int = -1, descending: bool = False, stable: bool | None = None
) -> tuple[Tensor, Tensor]:
    x = ct.atleast_1d(x)
    return ct.sort(x, dim, descending=descending), ct.argsort(x, dim, descending=descending)


@rule("topk")
def _topk(x: Tensor, k: Any, dim: int = -1, largest: bool = True, _sorted: bool = True) -> Any:
    return ct.top_k(ct.atleast_1d(x), k, dim, largest=largest)


@rule("kthvalue")
def _kthvalue(x: Tensor, k: Any, dim: int = -1, _keepdim: bool = False) -> list[Tensor]:
    return [each[along(each, dim, k - 1)] for each in _sort(x, dim)]


@rule("median")
def _median(x: Tensor, dim: int | None = None, _keepdim: bool = False) -> Any:
    """The lower of two middle values, or a NaN if there is one."""
    rows = x.ravel() if dim is None else ct.moveaxis(ct.atleast_1d(x), dim, -1)
    last = rows.shape[-1] - 1
    has_nan = ct.isnan(rows).any(-1)
    found = [ct.where(has_nan, each[..., last], each[..., last // 2]) for each in _sort(rows)]
    return found[0] if dim is None else found


@rule("searchsorted")
def _searchsorted(
    ordered: Tensor,
    values: Any,
    out_int32: bool = False,
    right: bool = False,
    side: str | None = None,
    sorter: Tensor | None = None,
) -> Any:
    ordered = ordered if sorter is None else ct.take_along_axis(ordered, sorter, -1)

    def search(row: Tensor, wanted: Tensor) -> Any:
        if row.ndim > 1:
            return ct.vmap(search)(row, wanted)
        return ct.searchsorted(row, wanted, "right" if right else side or "left")

    return search(*promoted(ordered, values))


@rule("bucketize")
def _bucketize(values: Any, boundaries: Tensor, **options: Any) -> Any:
    return _searchsorted(boundaries, values, **options)


@rule("linalg_vector_norm")
def _vector_norm(
    x: Tensor, order: float = 2, dim: Any = None, _keepdim: bool = False, *, result: Result
) -> Tensor:
    # PyTorch does not guard the squares against overflow, which would read the elements twice.
    x, axes = abs(x).astype(working(result.dtype)), _axes(x, dim)
    if math.isinf(order):
        return x.max(axes) if order > 0 else x.min(axes)
    return (x != 0).sum(axes) if order == 0 else (x**order).sum(axes) ** (1 / order)


@rule("_unique2")
def _unique(
    x: Tensor, _sorted: bool = True, inverse: bool = False, counts: bool = False
) -> tuple[Tensor | None, ...]:
    found = ct.unique_all(x)
    return (
        found.values,
        found.inverse_indices if inverse else None,
        found.counts if counts else None,
    )
