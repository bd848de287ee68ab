"""ct.fft against NumPy."""

import numpy as np
import pytest
from helpers import check, check_grad, check_vmap, evaluate

import croton as ct


def transforms(fft, x, z, norm):
    results = {}
    for name in "fft", "ifft", "rfft", "irfft", "hfft", "ihfft":
        given = x if name in ("rfft", "ihfft") else z
        for n, axis in (None, -1), (7, 0), (4, 1):
            results[name, n] = getattr(fft, name)(given, n=n, axis=axis, norm=norm)
    for name in "fft", "ifft", "rfft", "irfft":
        given = x if name == "rfft" else z
        results[name, "all"] = getattr(fft, name + "n")(given, norm=norm)
        results[name, "some"] = getattr(fft, name + "n")(given, s=(5, 3), axes=(2, 0), norm=norm)
        results[name, "plane"] = getattr(fft, name + "2")(given, norm=norm)
    return results | {
        "of reals": fft.fft(x, norm=norm),
        "shifted": fft.fftshift(z),
        "back": fft.ifftshift(x, 1),
    }


@pytest.mark.parametrize(
    ("norm", "mode"), [("backward", "compile"), ("ortho", "interpret"), ("forward", "interpret")]
)
def test_every_transform(norm, mode, rng):
    x = rng.normal(size=(3, 5, 6))
    z = x + 1j * rng.normal(size=x.shape)
    expected = transforms(np.fft, x, z, norm)
    check(
        lambda *each: transforms(ct.fft, *each, norm),
        [x, z],
        expected,
        rtol=1e-12,
        atol=1e-13,
        modes=[mode],
        static=[True],
    )


def test_lengths_at_run_time_and_narrow_types(rng, mode):
    x, n = ct.vector("x", "float32"), ct.scalar("n", "int64")
    outputs = [ct.fft.fft(x), ct.fft.irfft(ct.fft.rfft(x), n=x.shape[0]), ct.fft.fft(x, n=n)]
    f = ct.function(
        [x, n], [*outputs, ct.fft.fftfreq(x.shape[0], 0.5), ct.fft.rfftfreq(n)], mode=mode
    )
    for length in 1, 8, 97:
        values = rng.normal(size=length).astype("float32")
        expected = [
            np.fft.fft(values),
            values,
            np.fft.fft(values, 10),
            np.fft.fftfreq(length, 0.5),
            np.fft.rfftfreq(10),
        ]
        for got, wanted in zip(f(values, 10), expected, strict=True):
            np.testing.assert_allclose(got, wanted, 1e-5, 2e-5, strict=True)


def test_derivatives_and_batches(rng):
    def filtered(x, gain):
        return [
            ct.fft.irfft(ct.fft.rfft(x) * gain),
            abs(ct.fft.ifft(x * 1j + 1)),
            ct.fft.hfft(x * (1 + 2j)),
        ]

    check_grad(filtered, [rng.normal(size=6), rng.normal(size=4)], order=2, modes=["interpret"])
    check_vmap(
        filtered, [rng.normal(size=(3, 6)), rng.normal(size=4)], in_axes=(0, None), atol=1e-13
    )


def test_errors():
    with pytest.raises(ct.ShapeError, match="at least one sample"):
        evaluate(ct.fft.fft, np.zeros(0), static=False)
    with pytest.raises(ct.Error, match="norm must be"):
        ct.fft.fft(np.zeros(3), norm="none")
    with pytest.raises(ct.DTypeError, match="complex"):
        ct.fft.rfft(np.zeros(3, complex))
    with pytest.raises(ct.ShapeError, match="s has 1 lengths"):
        ct.fft.fftn(np.zeros((2, 2)), s=[2], axes=[0, 1])
