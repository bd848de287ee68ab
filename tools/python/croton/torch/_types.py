"""Element types, by PyTorch's rules, and the arrays that both libraries share."""

from __future__ import annotations

import functools
from typing import Any

import numpy as np
import torch
from torch._subclasses.fake_tensor import unset_fake_temporarily
from torch.utils.dlpack import to_dlpack

import croton as ct
from croton._dtypes import DTYPES

_TO_TORCH = {dtype: getattr(torch, name) for name, dtype in DTYPES.items()}
_FROM_TORCH = {theirs: ours for ours, theirs in _TO_TORCH.items()}


def dtype_of(dtype: torch.dtype) -> ct.DType:
    if dtype not in _FROM_TORCH:
        raise NotImplementedError(f"the type {dtype}")
    return _FROM_TORCH[dtype]


def is_complex(dtype: ct.DType) -> bool:
    return ct.isdtype(dtype, "complex floating")


def working(dtype: ct.DType) -> ct.DType:
    """The type in which PyTorch computes a result of this one."""
    return ct.float32 if dtype in (ct.float16, ct.bfloat16) else dtype


def widened(x: ct.Tensor) -> ct.Tensor:
    return x.astype(working(x.dtype))


def as_type(value: Any, dtype: ct.DType) -> ct.Tensor:
    """A tensor, a size or a number as a tensor. A number that does not fit wraps or overflows."""
    if isinstance(value, ct.Tensor) and is_complex(value.dtype) and not is_complex(dtype):
        value = value != 0 if dtype == ct.bool else value.real
    if isinstance(value, ct.Tensor | ct.Size):
        return ct.astype(value, dtype)
    with np.errstate(all="ignore"):
        return ct.constant(np.array(value).astype(working(dtype))).astype(dtype)


def promoted(*values: Any) -> list[ct.Tensor]:
    """In one type. Numbers, and tensors with no axes, widen others only to another kind."""

    def stand_in(value: Any) -> Any:
        if isinstance(value, ct.Tensor):
            return torch.empty([1] * min(value.ndim, 1), dtype=_TO_TORCH[value.dtype])
        return 0 if isinstance(value, ct.Size) else value

    with unset_fake_temporarily():
        first, *rest = map(stand_in, values)
        dtypes = [torch.result_type(first, other) for other in rest]
    dtype = dtype_of(functools.reduce(torch.promote_types, dtypes))
    return [as_type(value, dtype) for value in values]


def array_of(tensor: torch.Tensor) -> ct.Array:
    """A copy of a weight or a constant."""
    dtype_of(tensor.dtype)
    with unset_fake_temporarily():
        return ct.Array(to_dlpack(tensor.detach().cpu().resolve_conj().resolve_neg()))
