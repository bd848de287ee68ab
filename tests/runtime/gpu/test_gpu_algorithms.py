"""How cuDNN's algorithms are chosen, on stand-ins that record their calls and can be steered."""

import ctypes
import os
import shutil
import subprocess
import sys
import sysconfig
from ctypes.util import find_library
from pathlib import Path

import devices
import numpy as np
import pytest
from convolutions import Geometry
from on_gpu import needs_device, on_stand_in
from test_gpu_libraries import STRIDED, Problem, on_gpu, values

import croton as ct

pytestmark = [needs_device, on_stand_in]

DIRECTIONS = ("fwd", "bwd_data", "bwd_filter")
FMA_MATH, DEFAULT_MATH = "3", "0"


class Libraries:
    def __init__(self, loaded, monkeypatch):
        self._records = [
            loaded[name].stand_in_calls for name in ("libcublas.so.13", "libcudnn.so.9")
        ]
        for record in self._records:
            record.restype = ctypes.c_char_p
        self._monkeypatch = monkeypatch
        self.calls()

    def steer(self, words):
        self._monkeypatch.setenv("STAND_IN_LIBRARIES", words)

    def calls(self):
        """Those since the last time, each as its name and its details."""
        lines = b"".join(record() for record in self._records).decode().splitlines()
        return [(name, dict(w.split("=") for w in words)) for name, *words in map(str.split, lines)]

    def algorithms(self):
        """By direction, the algorithms that were tried."""
        tried = {}
        for name, details in self.calls():
            if name in DIRECTIONS:
                tried.setdefault(name, []).append(int(details["algorithm"]))
        return tried


@pytest.fixture
def libraries(monkeypatch):
    return Libraries(devices.load_stand_ins(), monkeypatch)


def test_products_fall_back_when_cublas_refuses(libraries, rng):
    a, b = (ct.tensor(name, ("n", 24, 24), "float32") for name in "ab")
    f = on_gpu([a, b], [a @ b.mT], tf32=True)
    for words, count, fallbacks in ("", 3, 0), ("fail=15", 4, 1):
        libraries.steer(words)
        left, right = rng.integers(-3, 4, (2, count, 24, 24)).astype("float32")
        np.testing.assert_array_equal(values(f(left, right))[0], left @ right.transpose(0, 2, 1))
        ((name, details),) = libraries.calls()
        assert (name, details["items"], details["tf32"]) == ("gemm", str(count), "1")
        assert (f.report.gpu_counts.cublas_calls, f.report.gpu_counts.fallbacks) == (1, fallbacks)


@pytest.mark.parametrize("dtype", ["float16", "bfloat16"])
def test_halves_reach_cudnn_as_they_are(libraries, dtype):
    problem = Problem(dtype=dtype)
    problem.check(problem.function())
    assert [d["dtype"] for name, d in libraries.calls() if name in DIRECTIONS] == [dtype] * 3


def test_only_padding_that_cudnn_cannot_add_is_copied(libraries):
    for padding, stride, seen in [((1, 0), 2, "1x2x1x6"), ((1, 2), 1, "1x2x1x7")]:
        x, kernel = ct.tensor("x", (1, 2, 6)), ct.tensor("kernel", (1, 2, 3))
        f = on_gpu([x, kernel], ct.conv(x, kernel, stride=stride, padding=[padding]))
        f(np.ones(x.shape), np.ones(kernel.shape))
        details = libraries.calls()[-1][1]
        assert (details["input"], details["padding"]) == (seen, "0x1")


def test_the_heuristic_chooses_among_what_the_options_allow(libraries):
    libraries.steer("estimate=5,0,1")
    for options, chosen, math in [
        ({}, 5, FMA_MATH),
        ({"workspace_limit": 4999, "tf32": True}, 0, DEFAULT_MATH),
    ]:
        problem = Problem()
        problem.check(problem.function(**options))
        ran = [(d["algorithm"], d["math"]) for name, d in libraries.calls() if name in DIRECTIONS]
        assert ran == [(str(chosen), math)] * 3
    problem = Problem(STRIDED)
    problem.check(problem.function(deterministic=True))
    assert libraries.algorithms() == {"fwd": [0], "bwd_data": [1], "bwd_filter": [1]}


def test_a_refusal_moves_on_and_in_the_end_to_generated_kernels(libraries):
    problem = Problem(STRIDED._replace(padding=[(0, 1), (1, 1)]), groups=2)
    f = problem.function()
    libraries.steer("estimate=1,0 refuse=1")
    problem.check(f)
    assert libraries.algorithms() == {direction: [1, 0] for direction in DIRECTIONS}
    libraries.steer("refuse=0,1,2,3")
    problem.check(problem.function())
    assert libraries.algorithms() == {"fwd": [0, 2], "bwd_data": [0], "bwd_filter": [0, 3]}


def test_a_named_algorithm_serves_the_directions_that_have_it(libraries):
    libraries.steer("estimate=1")
    problem = Problem()
    f = problem.function(conv_algorithm="winograd")
    problem.check(f)
    assert libraries.algorithms() == {"fwd": [6], "bwd_data": [4], "bwd_filter": [1]}
    assert "cuDNN 9 fwd: winograd, as named" in f.explain()
    assert "bwd_filter has no 'winograd'" in f.explain()


def test_a_named_algorithm_that_cudnn_refuses_changes_no_shared_value(libraries):
    problem = Problem()
    count = ct.shared(np.zeros(5000, "float32"))
    seed = problem.inputs[2] * ct.sum(count + 1)
    gradient = ct.vjp(problem.outputs[0], problem.inputs[0], seed)
    options = {"conv_algorithm": "fft", "workspace_limit": 1500}
    f = on_gpu(problem.inputs, gradient, updates={count: count + 1}, **options)
    with pytest.raises(
        ct.DeviceError, match=r"'fft' .* 1500 bytes; these can work: deterministic, none"
    ):
        f(*problem.arrays)
    assert not count.get_value().any()


def test_explain_says_what_is_ruled_out_and_follows_the_installed_version(libraries):
    text = Problem(STRIDED).function(deterministic=True).explain()
    assert (
        "cuDNN 9 fwd: the first by cuDNN's heuristic among small, none, large; "
        "not fft, fft_tiling, winograd, winograd_non_fused (needs a stride of 1)"
    ) in text
    assert "; not none, small (is not deterministic)" in text

    libraries.steer("version=7605")
    problem = Problem(Geometry((3, 3, 3), (2, 2, 2), (1, 1, 1), [(0, 0)] * 3, (1, 1, 1)))
    f = problem.function(deterministic=True)
    assert "generated kernels, as no bwd_filter algorithm is left" in f.explain()
    problem.check(f)
    assert libraries.algorithms().keys() == {"fwd", "bwd_data"}


TIMED = """
import ctypes, sys, croton as ct, numpy as np
x, kernel = ct.tensor("x", ("n", 1, 4, 4)), ct.tensor("kernel", (1, 1, 3, 3))
f = ct.function([x, kernel], ct.conv(x, kernel), device=sys.argv[1], conv_algorithm="timed")
for batch in map(int, sys.argv[2:]):
    assert (np.asarray(f(np.ones((batch, 1, 4, 4)), np.ones(kernel.shape))) == 9).all()
calls = ctypes.CDLL("libcudnn.so.9").stand_in_calls
calls.restype = ctypes.c_char_p
print(*(line.split()[1 if line[0] == "f" else 0] for line in calls().decode().splitlines()))
"""


def test_timed_winners_are_cached_per_shape_and_device(libraries, tmp_path):
    def run(fastest, *arguments):
        settings = {"CROTON_CACHE_DIR": str(tmp_path), "STAND_IN_LIBRARIES": f"fastest={fastest}"}
        command = [sys.executable, "-c", TIMED, *arguments]
        return subprocess.check_output(command, env=os.environ | settings, text=True).strip()

    assert run(2, "cuda", "1", "1") == "race algorithm=2 algorithm=2"
    assert run(5, "cuda", "1", "3") == "algorithm=2 race algorithm=5"
    assert run(1, "cuda", "3", "1") == "algorithm=5 algorithm=2"
    assert run(1, "cuda:1", "1") == "race algorithm=1"


WITHOUT_CUDNN = """
import croton as ct, numpy as np
x = ct.tensor("x", (1, 1, 5))
f = ct.function([x], ct.max_pool(ct.conv(x, np.ones((1, 1, 2))), 2), device="cuda")
print(np.asarray(f([[[1, 2, 3, 4, 5]]])).tolist(), f.explain())
"""


def test_without_cudnn_generated_kernels_do_the_work(libraries, tmp_path):
    # This is found before any that is installed, and has none of cuDNN's functions.
    (tmp_path / "libcudnn.so.9").symlink_to(devices.BUILT / "libraries" / "libcublas.so.13")
    settings = {"LD_LIBRARY_PATH": f"{tmp_path}:{devices.library_path()}"}
    command = [sys.executable, "-c", WITHOUT_CUDNN]
    done = subprocess.run(command, env=os.environ | settings, text=True, capture_output=True)
    assert done.stdout.startswith("[[[5.0, 9.0]]]"), done.stderr
    assert "generated kernels, since cuDNN is not installed" in done.stdout
    assert done.stderr.count("install cuDNN 9") == 1


def test_a_cuda_graph_replays_the_libraries_calls(libraries):
    start = np.arange(2 * 40, dtype="float64").reshape(1, 2, 40) % 3
    x, kernel = ct.shared(start), np.array([[[0.0], [1]], [[1], [1]]])
    f = on_gpu([], [], updates={x: ct.conv(x, kernel) - 1}, conv_algorithm="timed")
    for _ in range(8):
        f()
        start = kernel[:, :, 0] @ start - 1
    np.testing.assert_array_equal(x.get_value(), start)
    names = [name for name, _ in libraries.calls()]
    assert names.count("race") == 1 and 1 < names.count("fwd") < 8


def renamed_stand_in(name, soname, folder):
    shutil.copy(next(path for path in devices.STAND_INS if path.name == name), folder / soname)
    patchelf = Path(sysconfig.get_path("scripts"), "patchelf")
    subprocess.check_call([patchelf, "--set-soname", soname, folder / soname])
    return folder / soname


@pytest.mark.skipif(find_library("cublas") == "libcublas.so.12", reason="cuBLAS 12 is installed")
def test_a_library_is_used_once_someone_else_has_loaded_it(tmp_path):
    script = """
        ctypes.CDLL(sys.argv[1])
        x = ct.tensor("x", ("n", 40))
        f = ct.function([x], x @ x.T, device="cuda")
        f(np.ones((40, 40)))
        ctypes.CDLL(sys.argv[2])
        f(np.ones((50, 40)))
        print(f.report.gpu_counts.fallbacks, f.report.gpu_counts.cublas_calls)
    """
    # Under a driver for CUDA 12, any installed libraries of 13 are passed over.
    nvrtc = renamed_stand_in("libnvrtc.so.13", "libnvrtc.so.12", tmp_path)
    cublas = renamed_stand_in("libcublas.so.13", "libcublas.so.12", tmp_path)
    assert devices.run_python(script, nvrtc, cublas, STAND_IN_CUDA=12080) == "1 1"


def test_nvrtc_12_compiles_for_gpus_that_13_dropped(tmp_path):
    script = """
        import contextlib
        x = ct.vector("x")
        for arch in ("sm_90", "sm_70"):
            with contextlib.suppress(ct.DeviceError):
                ct.function([x], x + 1).compile(arch=arch)
            print("libnvrtc.so.12" in open("/proc/self/maps").read())
    """
    renamed_stand_in("libnvrtc.so.13", "libnvrtc.so.12", tmp_path)
    folders = f"{tmp_path}:{devices.library_path()}"
    said = devices.run_python(script, LD_LIBRARY_PATH=folders)
    assert said.split() == ["False", "True"]


def test_pips_libraries_come_before_the_toolkits(tmp_path):
    folder = tmp_path / "nvidia" / "cudnn" / "lib"
    folder.mkdir(parents=True)
    (folder / "libcudnn.so.9").symlink_to(devices.BUILT / "libraries" / "libcudnn.so.9")
    # Without its cache, the loader knows no cuDNN that the system may have.
    command = ["/lib64/ld-linux-x86-64.so.2", "--inhibit-cache", sys.executable]
    settings = {"LD_LIBRARY_PATH": "", "PYTHONPATH": f"{tmp_path}:{os.environ['PYTHONPATH']}"}
    command += ["-m", "croton", "doctor"]
    said = subprocess.check_output(command, env=os.environ | settings, text=True)
    assert f"{folder}/libcudnn.so.9" in said


def test_a_chosen_fft_does_not_spread_an_infinity(libraries):
    x, kernel = ct.tensor("x", (1, 1, 9)), ct.tensor("kernel", (1, 1, 2))
    libraries.steer("estimate=5")
    f = on_gpu([x, kernel], [ct.conv(x, kernel)])
    got = values(f([[[np.inf, *range(8)]]], [[[1, 1]]]))[0]
    assert libraries.algorithms() == {"fwd": [5]}
    assert got.tolist() == [[[np.inf, *range(1, 15, 2)]]]
