"""The parts of the Array API that portable code uses around its arithmetic."""

import numpy as np
import pytest
from helpers import check

import croton as ct


def portable(x):
    xp = x.__array_namespace__()
    here = {"device": x.device, "dtype": x.dtype}
    return [
        *(make(2, **here) for make in (xp.zeros, xp.ones, xp.arange, xp.eye)),
        *(make(x, **here) for make in (xp.zeros_like, xp.ones_like)),
        xp.full(2, 3, **here),
        xp.full_like(x, 3, **here),
        xp.linspace(0, 4, 3, **here),
        xp.asarray([1, 2], copy=True, **here),
        xp.asarray(x, copy=False).to_device(x.device),
        xp.from_dlpack(np.arange(3), device=x.device),
        xp.astype(x, xp.int32, device=x.device),
        xp.clip(x, -1, 300),
        xp.clip(x, -1, 100),
    ]


@pytest.mark.skipif(np.lib.NumpyVersion(np.__version__) < "2.1.0", reason="needs NumPy 2.1")
def test_portable_code_gives_what_it_does_with_numpy():
    x = np.uint8([3, 255])
    check(portable, [x], portable(x), modes=["interpret"])


def test_inspection_names_the_types():
    info = ct.__array_namespace_info__()
    assert info.dtypes(kind=("bool", "real floating")).keys() == {"bool", "float32", "float64"}
    assert info.default_dtypes()["real floating"] == ct.zeros(1).dtype
    assert info.devices() == [info.default_device()] == [ct.zeros(1).device]


def test_what_cannot_be_honoured_is_refused():
    with pytest.raises(ct.DeviceError, match=r"test_array_api.py:\d+: zeros: .*croton.function"):
        ct.zeros(2, device="cuda")
    with pytest.raises(ValueError, match="copy cannot be False"):
        ct.asarray(np.ones(2), copy=False)
    with pytest.raises(ct.DTypeError, match="clip: the number 300 does not fit"):
        ct.clip(ct.vector(dtype="uint8"), 300)
