"""Functions that call cuBLAS and cuDNN, on the stand-ins of tests/gpu/libraries."""

import ctypes
import os
import subprocess
import sys

import devices
import numpy as np
import pytest
from test_convolution import Geometry, plain_conv, plain_pools, random_geometry

import croton as ct

pytestmark = pytest.mark.skipif(
    "config.getoption('device') == 'cpu' or config.getoption('hardware')",
    reason="needs --device cuda, on the stand-ins",
)

DIRECTIONS = ("fwd", "bwd_data", "bwd_filter")
PLAIN = Geometry((5, 6), (3, 3), (1, 1), [(1, 1)] * 2, (1, 1))
STRIDED = PLAIN._replace(stride=(2, 2))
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


def on_gpu(inputs, outputs, **options):
    return devices.function(inputs, outputs, device="cuda", **options)


def values(results):
    return [np.asarray(result.to("cpu").astype("float64")) for result in results]


class Problem:
    """A convolution and its two gradients, in whole numbers. A stream remembers what it chose for
    each shape, so every problem has a batch size of its own."""

    batch = 0

    def __init__(self, geometry=PLAIN, groups=1, dtype="float32", static=True):
        Problem.batch += 1
        shapes = [
            (Problem.batch, 2 * groups, *geometry.sizes),
            (groups, 2, *geometry.window),
            (Problem.batch, groups, *geometry.counts()),
        ]
        rng = np.random.default_rng(0)
        arrays = [rng.integers(-2, 3, shape) / 1 for shape in shapes]
        self.expected = [
            np.asarray(ct.Array(e).astype(dtype).astype("float64"))
            for e in plain_conv(*arrays, geometry, groups)
        ]
        self.arrays = [ct.Array(array).astype(dtype) for array in arrays]
        self.inputs = x, kernel, seed = [
            ct.tensor(
                f"x{i}",
                shape if static or i == 1 else (None, shape[1], *[None] * len(shape[2:])),
                dtype,
            )
            for i, shape in enumerate(shapes)
        ]
        y = ct.conv(x, kernel, groups=groups, **geometry.options())
        self.outputs = [y, *ct.vjp(y, [x, kernel], seed)]

    def function(self, **options):
        return on_gpu(self.inputs, self.outputs, **options)

    def check(self, f):
        for got, wanted in zip(values(f(*self.arrays)), self.expected, strict=True):
            np.testing.assert_array_equal(got, wanted)


def test_products_go_to_cublas_and_fall_back_when_it_refuses(libraries, rng):
    a, b = (ct.tensor(name, ("n", 24, 24), "float32") for name in "ab")
    f = on_gpu([a, b], [a @ b.mT], tf32=True)
    for words, count in ("", 3), ("fail=15", 4):
        libraries.steer(words)
        left, right = rng.integers(-3, 4, (2, count, 24, 24)).astype("float32")
        np.testing.assert_array_equal(values(f(left, right))[0], left @ right.transpose(0, 2, 1))
        ((name, details),) = libraries.calls()
        assert (name, details["items"], details["tf32"]) == ("gemm", str(count), "1")


@pytest.mark.parametrize("static", [True, False])
def test_every_geometry_goes_to_cudnn(libraries, static):
    problems = []
    for case in range(6):
        rng = np.random.default_rng(case + 100 * static)
        problems.append(
            Problem(random_geometry(rng, 1 + case % 3), 1 + case % 2, "float64", static)
        )
    for number, problem in enumerate(problems):
        f = problem.function()
        problem.check(f)
        assert libraries.algorithms().keys() == set(DIRECTIONS), number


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


@pytest.mark.parametrize(
    ("problem", "options", "message"),
    [
        (
            {"geometry": STRIDED},
            {"conv_algorithm": "fft"},
            r"py:\d+: conv: .* 'fft' needs a stride of 1; these can work: small, none, large$",
        ),
        ({"dtype": "float64"}, {"conv_algorithm": "winograd"}, "does not take float64 in 2-D"),
        (
            {"geometry": PLAIN._replace(window=(3, 2))},
            {"conv_algorithm": "winograd"},
            "needs a filter of 3x3",
        ),
        (
            {},
            {"conv_algorithm": "none", "deterministic": True},
            "is not deterministic; these can work: deterministic, ",
        ),
        ({}, {"conv_algorithm": "quick"}, "heuristic.*timed.*winograd.*'quick'"),
    ],
)
def test_a_named_algorithm_that_cannot_work_is_an_error(libraries, problem, options, message):
    with pytest.raises(ct.Error, match=message):
        Problem(**problem).function(**options).compile()


def test_a_name_that_serves_no_convolution_is_an_error(libraries):
    problem = Problem()
    with pytest.raises(
        ct.CompileError, match="fwd algorithm 'deterministic' does not exist; these"
    ):
        on_gpu(problem.inputs, problem.outputs[0], conv_algorithm="deterministic").compile()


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


def test_a_masked_nan_stays_out_of_what_cudnn_computes(libraries):
    x, kernel = ct.tensor("x", (1, 1, 4)), ct.tensor("kernel", (1, 1, 2))
    y = ct.conv(x, kernel)
    f = on_gpu([x, kernel], [ct.grad(ct.sum(ct.where(ct.isnan(y), 0, y)), kernel)])
    assert values(f([[[1, 2, 3, np.nan]]], [[[1, 1]]]))[0].tolist() == [[[3, 5]]]
    assert "bwd_filter" in libraries.algorithms()


def test_convolutions_in_loops_and_branches_go_to_cudnn(libraries, rng):
    def model(x, kernel):
        def step(h, _):
            return ct.conv(h, kernel, padding=1) - ct.conv(x, kernel[::-1], padding=1), ()

        h, _ = ct.scan(step, x, ct.zeros(3))
        return [
            ct.cond(x[0, 0, 0] < 9, lambda: ct.conv(h, ct.ones((1, 2, 2))), lambda: h[:, :1, 1:])
        ]

    inputs = [ct.tensor("x", (1, 2, 7)), ct.tensor("kernel", (2, 2, 3))]
    arrays = [rng.integers(-2, 3, x.shape) / 1 for x in inputs]
    wanted = ct.function(inputs, model(*inputs), mode="interpret")(*arrays)
    np.testing.assert_array_equal(values(on_gpu(inputs, model(*inputs))(*arrays)), wanted)
    # The second convolution of the step is made once, before the loop.
    assert len(libraries.algorithms()["fwd"]) == 3 + 1 + 1


def test_an_empty_batch_never_reaches_cudnn(libraries):
    x, kernel = ct.tensor("x", (None, 2, 5)), ct.tensor("kernel", (3, 2, 2))
    y = ct.max_pool(ct.conv(x, kernel), 2)
    f = on_gpu([x, kernel], [y, ct.grad(ct.sum(y), kernel)])
    result, gradient = values(f(np.ones((0, 2, 5)), np.ones(kernel.shape)))
    assert result.shape == (0, 3, 2) and gradient.shape == kernel.shape and not gradient.any()
    assert libraries.calls() == []


@pytest.mark.parametrize(
    ("geometry", "ceil_mode", "modes"),
    [
        (Geometry((6, 7), (3, 2), (2, 2), [(1, 1), (0, 0)], (1, 1)), False, "012"),
        (Geometry((8,), (3,), (2,), [(1, 0)], (1,)), False, "012"),
        (Geometry((3, 4, 3), (2, 2, 2), (1, 2, 1), [(0, 0)] * 3, (1, 1, 1)), True, "012"),
        # The last window hangs over, and only cuDNN's mean with padding would count that.
        (Geometry((7,), (3,), (2,), [(1, 0)], (1,)), True, "02"),
        (Geometry((7,), (2,), (2,), [(0, 0)], (1,)), True, ""),
        (Geometry((7,), (2,), (1,), [(0, 0)], (2,)), False, ""),
        (Geometry((7,), (2,), (1,), [(2, 2)], (1,)), False, ""),
    ],
)
def test_pooling_goes_to_cudnn_where_it_means_the_same(libraries, rng, geometry, ceil_mode, modes):
    x = ct.tensor("x", (1, 1, *geometry.sizes))
    options = {**geometry.options(), "ceil_mode": ceil_mode}
    means = [ct.avg_pool(x, geometry.window, count_include_pad=c, **options) for c in (False, True)]
    f = on_gpu([x], [ct.max_pool(x, geometry.window, **options), *means])
    seed = np.ones(geometry.counts(ceil_mode))
    for number, choices in enumerate([[-3.0, -1, 2], [-np.inf], [-np.inf, -np.inf, np.nan, 1]]):
        image = rng.choice(choices, geometry.sizes)
        maxima, _, *expected = plain_pools(image, seed, geometry)
        got = [result[0, 0] for result in values(f(image[None, None]))]
        np.testing.assert_allclose(got, [maxima, *expected], rtol=1e-14)
        if number == 0:
            assert "".join(sorted(details["mode"] for _, details in libraries.calls())) == modes
