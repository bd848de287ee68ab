"""DFT and STFT against NumPy, and exported transforms in ONNX Runtime."""

import numpy as np
import onnx
import pytest
from helpers import check_grad, inputs_like
from onnx_helpers import one_node, parse, run_in_onnxruntime

import croton as ct


def load(op, inputs, static=True, mode="interpret", **attributes):
    model, arguments = one_node(op, inputs, **attributes)
    shapes = {x.name: a.shape for x, a in zip(model.graph.input, arguments, strict=True)}
    return ct.onnx.load(model, shapes=shapes if static else None, mode=mode)


def as_complex(x):
    return x.astype("float64") @ np.array([1, 1j])[: x.shape[-1]]


def assert_near(got, want, roundings=8):
    assert got.shape[:-1] == want.shape
    error = np.linalg.norm(as_complex(got) - want)
    assert error <= roundings * np.finfo(got.dtype).eps * np.linalg.norm(want), want.shape


# The parts of the input, the attributes, and NumPy's function.
KINDS = {
    "real": (1, {}, np.fft.fft),
    "complex": (2, {}, np.fft.fft),
    "inverse": (2, {"inverse": 1}, np.fft.ifft),
    "one-sided": (1, {"onesided": 1}, lambda x, **options: np.fft.rfft(x.real, **options)),
    "to reals": (2, {"inverse": 1, "onesided": 1}, np.fft.irfft),
}


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_static_lengths(rng, kind, dtype):
    parts, attributes, in_numpy = KINDS[kind]
    shapes = [(2, 1), (5, 2), (3, 24), (5, 37), (1, 38), (2, 105), (2, 4096), (1, 4099), (1, 4100)]
    for shape in shapes:
        x = rng.normal(size=(*shape, parts)).astype(dtype)
        f = load("DFT", [x, shape[1]], **attributes)
        assert_near(f(x), in_numpy(as_complex(x), n=shape[1]))


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("static", [True, False])
def test_cutting_and_padding_along_each_axis(rng, kind, static):
    parts, attributes, in_numpy = KINDS[kind]
    x = rng.normal(size=(6, 5, 4, parts))
    for axis, length in [(0, 4), (1, 13), (2, 10), (2, 3)]:
        f = load("DFT", [x, length, axis], static, **attributes)
        assert_near(f(x), in_numpy(as_complex(x), n=length, axis=axis))


@pytest.mark.parametrize("kind", ["inverse", "one-sided", "to reals"])
def test_run_time_lengths(rng, kind, mode):
    parts, attributes, in_numpy = KINDS[kind]
    f = load("DFT", [np.ones((2, 2, parts), "float32")], False, mode, **attributes)
    for shape in [(1, 2), (5, 3), (2, 16), (9, 17), (1, 100), (4, 257), (0, 4), (1, 4099)]:
        x = rng.normal(size=(*shape, parts)).astype("float32")
        assert_near(f(x), in_numpy(as_complex(x)))
    with pytest.raises(ct.ShapeError, match="dft_length must be positive"):
        f(np.ones((2, 1 if kind == "to reals" else 0, parts), "float32"))


@pytest.mark.parametrize("kind", KINDS)
def test_second_derivatives(rng, kind):
    parts, attributes, _ = KINDS[kind]
    x = rng.normal(size=(2, 6, parts))
    f = load("DFT", [x], False, **attributes)
    for static in (True, False):
        check_grad(lambda x: ct.sin(f(x)), [x], order=2, modes=("interpret",), static=static)


@pytest.mark.parametrize(("parts", "one_sided"), [(1, 1), (1, 0), (2, 0)])
def test_stft(rng, parts, one_sided):
    x, window = rng.normal(size=(2, 50, parts)), rng.normal(size=12)
    frames = np.lib.stride_tricks.sliding_window_view(as_complex(x), 12, 1)[:, ::5]
    want = np.fft.fft(frames * window)[..., : 7 if one_sided else 12]
    assert_near(load("STFT", [x, 5, window], False, onesided=one_sided)(x), want)


def test_a_length_beyond_31_bits_is_refused():
    x = np.ones((1, 4, 1))
    with pytest.raises(ct.ShapeError, match="points is too long"):
        load("DFT", [x, 2**31]).source()


def test_integers_are_refused():
    model, _ = one_node("DFT", [np.ones((1, 4, 1), "int32")])
    with pytest.raises(ct.Error, match="needs floats"):
        ct.onnx.load(model)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize(
    ("size", "stride", "static"), [(16, 4, True), (15, 6, False), (20, 2, False)]
)
def test_export(rng, tmp_path, dtype, size, stride, static):
    signal = rng.normal(size=(2, 3, 50)).astype(dtype)
    (x,) = inputs_like([signal], static)
    real, imag = ct.stft(x, size, stride=stride)
    back = ct.istft(imag, real, size, stride=stride)
    f = ct.function([x], [real, imag, back, ct.grad(ct.sum(back**2), x)], mode="interpret")
    path = str(tmp_path / "f.onnx")
    ct.onnx.save(f, path)
    assert "DFT" in {node.op_type for node in onnx.load(path).graph.node}
    tolerance = {"float32": 2e-5, "float64": 1e-10}[dtype]
    for results in (
        run_in_onnxruntime(path, [signal]),
        ct.onnx.load(path, mode="interpret")(signal),
    ):
        for got, want in zip(results, f(signal), strict=True):
            np.testing.assert_allclose(got, want, rtol=0, atol=tolerance * abs(want).max())


@pytest.mark.parametrize("kind", KINDS)
def test_export_of_each_kind(rng, tmp_path, kind):
    parts, attributes, in_numpy = KINDS[kind]
    x = rng.normal(size=(3, 9 if kind == "to reals" else 8, parts))
    ct.onnx.save(load("DFT", [x], False, **attributes), tmp_path / "f.onnx")
    assert_near(run_in_onnxruntime(str(tmp_path / "f.onnx"), [x])[0], in_numpy(as_complex(x)))


def test_the_phase_of_silence_is_0_in_a_signal_of_two_axes():
    text = """g (float[1, n] x) => (float[] phase)
      <int64 step = {4}, int64 length = {8}, int64 zero = {0}, int64 one = {1}> {
      spectra = STFT(x, step, , length)
      real = Gather <axis = 3> (spectra, zero)
      imaginary = Gather <axis = 3> (spectra, one)
      ratio = Div(imaginary, real)
      phase = Atan(ratio)
    }"""
    x = np.float32([[0] * 8 + [1, 3, -2, 5]])
    bins = np.fft.rfft(x[0, 4:].astype("float64"))
    found = ct.onnx.load(parse(text), mode="interpret")(x)
    np.testing.assert_allclose(found, [[np.zeros(5), np.arctan(bins.imag / bins.real)]], atol=1e-5)
