"""Complex numbers and Fourier transforms."""

from __future__ import annotations

from typing import Any

import croton as ct
from croton import Tensor
from croton.torch._table import RULES, Ints, Result, rule

# PyTorch's codes say whether a transform is divided by 1, by the root of its length or by that.
_FORWARD_NORMS = ["backward", "ortho", "forward"]
_INVERSE_NORMS = _FORWARD_NORMS[::-1]

RULES["complex"] = lambda a, b: ct.complex(a, b)
RULES["polar"] = lambda radius, angle: ct.complex(radius * ct.cos(angle), radius * ct.sin(angle))
RULES["view_as_real"] = lambda z: ct.stack([z.real, z.imag], -1)
RULES["view_as_complex"] = lambda x: ct.complex(x[..., 0], x[..., 1])
RULES["_neg_view"] = lambda x: -x


@rule("_conj _conj_physical prims.conj prims.conj_physical")
def _conj(z: Tensor) -> Tensor:
    return z.conj()


@rule("angle")
def _angle(z: Tensor, *, result: Result) -> Tensor:
    return ct.angle(z.astype(ct.promote_types(z.dtype, result.dtype)))


@rule("_fft_c2c")
def _fft(z: Tensor, axes: Ints, norm: int, forward: bool) -> Tensor:
    if forward:
        return ct.fft.fftn(z, None, axes, _FORWARD_NORMS[norm])
    return ct.fft.ifftn(z, None, axes, _INVERSE_NORMS[norm])


@rule("_fft_r2c")
def _real_fft(x: Tensor, axes: Ints, norm: int, one_sided: bool) -> Tensor:
    return (ct.fft.rfftn if one_sided else ct.fft.fftn)(x, None, axes, _FORWARD_NORMS[norm])


@rule("_fft_c2r")
def _inverse_real_fft(z: Tensor, axes: Ints, norm: int, _length: Any, *, result: Result) -> Tensor:
    return ct.fft.irfftn(z, [result.shape[axis] for axis in axes], axes, _INVERSE_NORMS[norm])
