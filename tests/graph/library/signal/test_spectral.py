"""stft and istft, and through them the FFT of real signals, against NumPy."""

import os
import subprocess
import sys

import numpy as np
import pytest
from emitted import driver_results, write_driver
from helpers import check, check_grad, check_vmap, evaluate

import croton as ct

INTERPRET = ("interpret",)
# Every first pass and later radix, lengths with a large prime factor, and those that are split.
LENGTHS = [*range(1, 41), 64, 74, 127, 128, 400, 441, 509, 512, 1024, 2 * 29 * 31, 2048]
LONG_LENGTHS = [4096, 4099, 67 * 73, 3**8, 2 * 2053, 30000]


def frames_of(x, size, stride):
    return np.lib.stride_tricks.sliding_window_view(x, size, -1)[..., ::stride, :]


def hamming(size):
    return np.hamming(size + 1)[:-1] if size > 1 else np.ones(1)


def numpy_stft(x, window, stride):
    return np.fft.rfft(frames_of(x, len(window), stride) * window).swapaxes(-1, -2)


def numpy_istft(spectrum, window, stride):
    size, count = len(window), spectrum.shape[-1]
    frames = np.fft.irfft(spectrum.swapaxes(-1, -2), size) * window
    total = np.zeros((*spectrum.shape[:-2], (count - 1) * stride + size), frames.dtype)
    cover = np.zeros(total.shape[-1], frames.dtype)
    for i in range(count):
        total[..., i * stride :][..., :size] += frames[..., i, :]
        cover[i * stride :][:size] += window**2
    return total / np.where(cover == 0, 1, cover)


class Case:
    """A signal and an unrelated spectrum, with what NumPy makes of each."""

    def __init__(self, rng, size, count, stride=None, signals=2, dtype="float64"):
        self.size, self.stride = size, stride or size // 3 + 1
        # The last sample of several frames lies in none of them.
        samples = (count - 1) * self.stride + size + (count > 1 and self.stride > 1)
        shapes = [(signals, samples), *[(signals, size // 2 + 1, count)] * 2]
        self.arrays = [rng.normal(size=shape).astype(dtype) for shape in shapes]

    def in_croton(self, x, real, imag):
        options = {"stride": self.stride, "window_type": "hamming", "center": False}
        return [*ct.stft(x, self.size, **options), ct.istft(real, imag, self.size, **options)]

    def in_numpy(self):
        x, real, imag = (array.astype("float64") for array in self.arrays)
        window = hamming(self.size)
        spectrum = numpy_stft(x, window, self.stride)
        return spectrum, numpy_istft(real + 1j * imag, window, self.stride)

    def judge(self, results):
        """The error is a few roundings of the whole result, as NumPy's own is."""
        dtype = self.arrays[0].dtype
        real, imag, signal = results
        assert real.dtype == imag.dtype == signal.dtype == dtype
        for got, want in zip([real + 1j * imag, signal], self.in_numpy(), strict=True):
            assert got.shape == want.shape
            # In float64 the reference has an error of the same order.
            allowed = (4 if dtype == np.float32 else 8) * np.finfo(dtype).eps
            assert np.linalg.norm(got - want) <= allowed * np.linalg.norm(want), self.size


def check_cases(cases, **options):
    def each(*tensors):
        triples = zip(cases, *[iter(tensors)] * 3, strict=True)
        return [y for case, *inputs in triples for y in case.in_croton(*inputs)]

    results = evaluate(each, *(array for case in cases for array in case.arrays), **options)
    for i, case in enumerate(cases):
        case.judge(results[3 * i : 3 * i + 3])


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize(("signals", "count"), [(1, 1), (1, 3), (5, 1), (2, 11)])
def test_every_kind_of_length(rng, dtype, signals, count):
    for size in LENGTHS + (LONG_LENGTHS if signals == 1 else []):
        check_cases([Case(rng, size, count, signals=signals, dtype=dtype)])


@pytest.mark.parametrize("stride", [1000, 9000, 40000])
def test_many_long_frames(rng, stride):
    check_cases([Case(rng, 36000, 8, stride, signals=1)])


@pytest.mark.parametrize(("dtype", "static"), [("float32", True), ("float64", False)])
def test_compiled(rng, dtype, static):
    shapes = [(16, 1), (512, 1), (30, 3), (1, 9), (64, 37), (105, 19), (74, 9), (37, 17)]
    cases = [Case(rng, *shape, signals=1 + (shape[1] > 3), dtype=dtype) for shape in shapes]
    cases += [Case(rng, 8, 21, stride, dtype=dtype) for stride in (1, 8, 11)]
    cases += [Case(rng, 24, 1, signals=19, dtype=dtype)]
    check_cases(cases, mode="compile", static=static)


def test_compiled_long_frames(rng):
    cases = [Case(rng, 4096, 2, dtype="float32"), Case(rng, 4099, 1, signals=1, dtype="float32")]
    check_cases(cases, mode="compile")


@pytest.mark.parametrize(
    ("size", "length", "stride", "window_type", "center", "pad_mode"),
    [
        (16, 16, 4, "hanning", True, "reflect"),
        (16, 11, 3, "hamming", True, "constant"),
        (9, 9, 5, "rectangular", False, "reflect"),
    ],
)
def test_stft_and_back(rng, size, length, stride, window_type, center, pad_mode):
    x = rng.normal(size=(2, 24))
    shape = {"hanning": np.hanning, "hamming": np.hamming, "rectangular": np.ones}[window_type]
    window = np.pad(shape(length + 1)[:-1], ((size - length) // 2, (size - length + 1) // 2))
    padded = np.pad(x, [(0, 0), (size // 2 * center,) * 2], pad_mode)
    spectrum = numpy_stft(padded, window, stride)

    def both_ways(x):
        options = {"window_size": length, "stride": stride, "window_type": window_type}
        parts = ct.stft(x, size, center=center, pad_mode=pad_mode, **options)
        return [*parts, ct.istft(*parts, size, center=center, **options)]

    check(both_ways, [x], [spectrum.real, spectrum.imag, x], atol=1e-13, modes=INTERPRET)


@pytest.mark.parametrize("samples", [1, 3, 8, 9, 10])
def test_a_short_signal_is_reflected_again_and_again(rng, samples):
    x = rng.normal(size=samples)
    want = numpy_stft(np.pad(x, 8, "reflect"), np.hanning(17)[:-1], 4)
    check(lambda x: list(ct.stft(x, 16)), [x], [want.real, want.imag], atol=1e-13, modes=INTERPRET)


def test_other_types():
    x = np.arange(12)
    want = numpy_stft(x, np.hanning(5)[:-1], 1)
    for given, result in [("int32", "float64"), ("float16", "float16")]:
        check(
            lambda x: list(ct.stft(x, 4, center=False)),
            [x.astype(given)],
            [want.real.astype(result), want.imag.astype(result)],
            atol=1e-6,
            modes=INTERPRET,
        )


def test_no_signals_and_no_frames():
    def both(x, none):
        return [ct.stft(x, 4).real, ct.istft(none, none, 4, center=False)]

    arrays = [np.zeros((0, 8)), np.zeros((5, 3, 0))]
    check(both, arrays, [np.zeros((0, 3, 9)), np.zeros((5, 3))])


def test_a_nan_spoils_only_its_own_frames(rng):
    x = rng.normal(size=160).astype("float32")
    x[83] = np.nan
    real = evaluate(lambda x: ct.stft(x, 8, stride=8, center=False).real, x, mode="compile")
    np.testing.assert_array_equal(np.isnan(real), np.tile(np.arange(20) == 10, (5, 1)))


def squared_and_back(x):
    results = []
    for size, stride in [(4, 1), (7, 3), (37, 2), (6, 9)]:
        real, imag = ct.stft(x, size, stride=stride)
        results += [ct.sin(real), ct.sin(ct.istft(real * imag, imag, size, stride=stride) / 8)]
    return results


def test_third_derivatives(rng):
    check_grad(squared_and_back, [rng.normal(size=(2, 11)) / 4], order=3, modes=INTERPRET)


def test_compiled_gradient(rng):
    check_grad(lambda x: squared_and_back(x)[1], [rng.normal(size=(2, 11))], static=False)


@pytest.mark.parametrize("size", [4096, 4099])
def test_gradients_of_long_frames(rng, size):
    case = Case(rng, size, 2, signals=1)
    check_grad(case.in_croton, case.arrays, step=1e-2, modes=INTERPRET)


def test_samples_in_no_frame_have_no_slope():
    def slope(x):
        return ct.grad(ct.sum(ct.stft(ct.sqrt(x), 4, stride=4, center=False).real), x)

    assert evaluate(slope, np.array([1.0, 2, 3, 4, 0]))[-1] == 0


def test_vmap(rng):
    check_vmap(squared_and_back, [rng.normal(size=(2, 3, 11))], in_axes=1, modes=INTERPRET)
    parts = list(rng.normal(size=(2, 5, 5)))
    parts[0] = np.stack([parts[0], -parts[0]])
    check_vmap(lambda *two: ct.istft(*two, 8), parts, in_axes=(0, None), modes=INTERPRET)


def test_saved(rng, tmp_path):
    case = Case(rng, 74, 5)
    inputs = [ct.tensor(f"x{i}", (*a.shape[:-1], None)) for i, a in enumerate(case.arrays)]
    ct.function(inputs, case.in_croton(*inputs), mode="interpret").save(tmp_path / "f.croton")
    case.judge(ct.load(tmp_path / "f.croton", mode="interpret")(*case.arrays))


@pytest.mark.parametrize(
    ("compiler", "size", "count"), [("sanitized", 74, 11), ("gcc", 120, 1), ("tcc", 14, 5)]
)
def test_emitted(rng, tmp_path, compiler, size, count):
    case = Case(rng, size, count, signals=1, dtype="float32")
    inputs = [ct.tensor(f"x{i}", a.shape, a.dtype) for i, a in enumerate(case.arrays)]
    f = ct.function(inputs, case.in_croton(*inputs), mode="interpret")
    like = f(*case.arrays)
    write_driver(tmp_path, f, case.arrays, like)
    case.judge(driver_results(tmp_path, compiler, like * 2)[3:])


def test_one_emitted_frame_needs_no_more_memory_than_its_spectrum(tmp_path):
    x = ct.tensor("x", (512,), "float32")
    ct.function([x], list(ct.stft(x, 512, center=False)), mode="interpret").emit(tmp_path)
    assert "#define MODEL_WORKSPACE_BYTES 0\n" in (tmp_path / "model.h").read_text()
    source = (tmp_path / "model.c").read_text()
    assert not [word for word in ("double", "sin(", "cos(", "sinf", "cosf") if word in source]


@pytest.mark.parametrize("size", [2**19, 2**19 - 1])
def test_a_long_frame_has_no_table_of_its_length(size):
    x = ct.tensor("x", (size,), "float32")
    f = ct.function([x], ct.stft(x, size, center=False).real, mode="interpret")
    assert len(f.source()) < size


THREADED = """
import hashlib, numpy as np, croton as ct
x = ct.tensor("x", (3, 50000), "float32")
real, imag = ct.stft(x, 256, stride=48)
f = ct.function([x], [real, ct.istft(real, imag * imag, 256, stride=48)])
results = f(np.random.default_rng(0).standard_normal((3, 50000), "float32"))
print(hashlib.sha256(b"".join(y.tobytes() for y in results)).hexdigest())
"""


def test_threads_do_not_change_the_bits():
    def digest(threads):
        environment = os.environ | {"CROTON_THREADS": str(threads)}
        return subprocess.check_output([sys.executable, "-c", THREADED], env=environment)

    assert digest(1) == digest(2) == digest(7)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda x: ct.stft(x, 4, window_size=5), "stft: needs 1 <= window_size"),
        (lambda x: ct.stft(x, 4, window_type="kaiser"), "stft: the window type"),
        (lambda x: ct.stft(x, 6, center=False), "stft: a frame does not fit .* 6 is more than 5"),
        (lambda x: ct.istft(x, x, 4), "istft: .* with 3 frequencies"),
        (lambda x: ct.istft(x[:3, :0], x[:3, :0], 4), "istft: .* has too few frames"),
    ],
)
def test_refusals(call, message):
    with pytest.raises(ct.Error, match=rf"test_spectral.py:\d+: {message}"):
        call(ct.tensor("x", (5, 5)))


def test_a_short_signal_is_refused_at_run_time():
    with pytest.raises(ct.ShapeError, match="a frame does not fit"):
        evaluate(
            lambda x: ct.stft(x, 8, center=False).real, np.ones(5), mode="compile", static=False
        )
