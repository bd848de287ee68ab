"""Functions that call cuBLAS and cuDNN. The runtime's counts prove which did the work."""

import devices
import numpy as np
import pytest
from convolutions import Geometry, plain_conv, plain_pools, random_geometry, transform_error
from on_gpu import agrees, needs_device, whole

import croton as ct

pytestmark = needs_device

PLAIN = Geometry((5, 6), (3, 3), (1, 1), [(1, 1)] * 2, (1, 1))
STRIDED = PLAIN._replace(stride=(2, 2))
FLOATS = ["float16", "bfloat16", "float32", "float64"]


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
        self.error = transform_error(
            *(a.astype("d" if dtype == "float64" else "f") for a in arrays)
        )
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
            np.testing.assert_allclose(got, wanted, rtol=0, atol=self.error)


def assert_calls(f, cublas=0, cudnn=0):
    counts = f.report.gpu_counts
    assert (counts.cublas_calls, counts.cudnn_calls, counts.fallbacks) == (cublas, cudnn, 0)


@pytest.mark.parametrize("dtype", FLOATS)
def test_products_go_to_cublas(rng, dtype):
    a, b = (ct.tensor(name, ("n", 25, 25), dtype) for name in "ab")
    f = on_gpu([a, b], [a @ b.mT, a[1, 1:].T @ b[0, 1:, 1:]])
    left, right = whole(rng, 2, 3, 25, 25, bound=3)
    got = values(f(ct.Array(left, dtype), ct.Array(right, dtype)))
    np.testing.assert_array_equal(got[0], left @ right.transpose(0, 2, 1))
    np.testing.assert_array_equal(got[1], left[1, 1:].T @ right[0, 1:, 1:])
    assert_calls(f, cublas=2)


@pytest.mark.parametrize("kind", ["product", "convolution"])
def test_float32_keeps_all_its_bits_by_default(kind):
    x = ct.tensor("x", (8, 64, 16, 16) if kind == "convolution" else (256, 64), "float32")
    if kind == "convolution":
        f = on_gpu([x], [ct.conv(x, np.eye(64, dtype="float32")[..., None, None])])
    else:
        f = on_gpu([x], [x @ np.eye(64, dtype="float32")])
    given = np.full(x.shape, 1 + 2**-15, "float32")
    np.testing.assert_allclose(values(f(given))[0], given, rtol=2**-18)
    assert_calls(f, cublas=kind == "product", cudnn=kind == "convolution")


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize(
    "options", [{}, {"deterministic": True}, {"conv_algorithm": "timed"}, {"workspace_limit": 0}]
)
def test_every_type_and_option_goes_to_cudnn(dtype, options):
    problem = Problem(dtype=dtype)
    f = problem.function(**options)
    problem.check(f)
    if "workspace_limit" in options:  # Every algorithm of a direction may need some.
        assert f.report.gpu_counts.cudnn_calls + f.report.gpu_counts.fallbacks == 3
    else:
        assert_calls(f, cudnn=3)


@pytest.mark.parametrize("alias", ["none", "small", "fft", "fft_tiling", "winograd_non_fused"])
def test_named_algorithms(alias):
    problem = Problem()
    f = on_gpu(problem.inputs, problem.outputs[:1], conv_algorithm=alias)
    got = values(f(*problem.arrays))[0]
    np.testing.assert_allclose(got, problem.expected[0], rtol=0, atol=problem.error)
    assert_calls(f, cudnn=1)


def test_calls_in_a_replayed_graph_are_counted():
    problem = Problem()
    f = problem.function()
    problem.arrays = [ct.Array(array, device="cuda") for array in problem.arrays]
    for _ in range(4):
        problem.check(f)
    assert f.report.gpu_counts.replays > 0
    assert_calls(f, cudnn=4 * 3)


@pytest.mark.parametrize("static", [True, False])
def test_every_geometry_goes_to_cudnn(static):
    problems = []
    for case in range(6):
        rng = np.random.default_rng(case + 100 * static)
        problems.append(
            Problem(random_geometry(rng, 1 + case % 3), 1 + case % 2, "float64", static)
        )
    for problem in problems:
        f = problem.function()
        problem.check(f)
        assert_calls(f, cudnn=3)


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
def test_a_named_algorithm_that_cannot_work_is_an_error(problem, options, message):
    with pytest.raises(ct.Error, match=message):
        Problem(**problem).function(**options).compile()


def test_a_name_that_serves_no_convolution_is_an_error():
    problem = Problem()
    with pytest.raises(
        ct.CompileError, match="fwd algorithm 'deterministic' does not exist; these"
    ):
        on_gpu(problem.inputs, problem.outputs[0], conv_algorithm="deterministic").compile()


def test_a_masked_nan_stays_out_of_what_cudnn_computes():
    x, kernel = ct.tensor("x", (1, 1, 4)), ct.tensor("kernel", (1, 1, 2))
    y = ct.conv(x, kernel)
    f = on_gpu([x, kernel], [ct.grad(ct.sum(ct.where(ct.isnan(y), 0, y)), kernel)])
    assert values(f([[[1, 2, 3, np.nan]]], [[[1, 1]]]))[0].tolist() == [[[3, 5]]]
    assert_calls(f, cudnn=2)


@pytest.mark.parametrize("static", [True, False])
@pytest.mark.parametrize("dtype", ["float16", "float32"])
def test_tensor_cores_get_the_channels_last(rng, dtype, static):
    def network(x, first, second, bias):
        h = ct.relu(ct.conv(x, first, padding=1) + bias[:, None, None])
        y = ct.conv(ct.max_pool(h, 2), second, padding=(1, 1)) + h[..., :6:2, :4:2]
        return [y, *ct.grad(ct.sum(ct.where(y > 0, y, 0)), [x, first, second, bias])]

    shapes = [(2, 3, 6, 5), (8, 3, 3, 3), (8, 8, 3, 3), (8,)]
    arrays = tuple(whole(rng, *shape, dtype=dtype, bound=1) for shape in shapes)
    kinds = [(2 if static else "n", 3, 6, 5), *shapes[1:]]
    f = agrees(network, arrays, static=kinds, rtol=0, tf32=True)
    assert f.explain().count("channels last") == 6
    assert_calls(f, cudnn=2 * 6)


@pytest.mark.parametrize("dtype", ["float16", "float64"])
@pytest.mark.parametrize("spoilt", ["seed", "kernel"])
def test_the_search_for_a_masked_nan_finds_one_anywhere(rng, dtype, spoilt):
    def slope(x, kernel, seed, keep):
        y = ct.conv(x, kernel, stride=2)
        return ct.grad(ct.sum(ct.where(keep, y * seed, 0)), x)

    shapes = {"x": (3, 4, 5, 5), "kernel": (8, 4, 2, 2), "seed": (3, 8, 2, 2)}
    arrays = {name: whole(rng, *shape, dtype=dtype, bound=2) for name, shape in shapes.items()}
    arrays[spoilt][2, 3, 1, 1] = np.nan
    keep = np.ones(shapes["seed"], bool)
    keep[:, 2:4] = False
    agrees(slope, (*arrays.values(), keep), rtol=0)


def test_convolutions_in_loops_and_branches_go_to_cudnn(rng):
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
    f = on_gpu(inputs, model(*inputs))
    np.testing.assert_array_equal(values(f(*arrays)), wanted)
    # The second convolution of the step is made once, before the loop.
    assert_calls(f, cudnn=3 + 1 + 1)


def test_an_empty_batch_never_reaches_cudnn():
    x, kernel = ct.tensor("x", (None, 2, 5)), ct.tensor("kernel", (3, 2, 2))
    y = ct.max_pool(ct.conv(x, kernel), 2)
    f = on_gpu([x, kernel], [y, ct.grad(ct.sum(y), kernel)])
    result, gradient = values(f(np.ones((0, 2, 5)), np.ones(kernel.shape)))
    assert result.shape == (0, 3, 2) and gradient.shape == kernel.shape and not gradient.any()
    assert f.report.gpu_counts.cudnn_calls == 0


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
def test_pooling_goes_to_cudnn_where_it_means_the_same(rng, geometry, ceil_mode, modes):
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
            assert_calls(f, cudnn=len(modes))
