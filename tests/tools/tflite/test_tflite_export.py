"""Functions that Croton saves, run in LiteRT with its reference kernels and its default ones."""

import io

import numpy as np
import pytest
from ai_edge_litert.interpreter import Interpreter
from tflite_helpers import (
    assert_same,
    listed,
    operators_in,
    random_values,
    run_in_litert,
    unpacked,
)

import croton as ct

RNG = np.random.default_rng(0)
IMAGES, LINES, ROWS = (2, 4, 7, 8), (2, 4, 9), (3, 8)


def weights(*shape):
    return ct.shared((RNG.standard_normal(shape) / np.prod(shape[1:]) ** 0.5).astype("float32"))


def saved(f, **options):
    ct.tflite.save(f, file := io.BytesIO(), **options)
    return file.getvalue()


def check(f, shapes=None, steps=0):
    """Gives the model's operators."""
    model, rng = saved(f), np.random.default_rng(1)
    shapes = shapes or [x.shape for x in f.inputs]
    arguments = [random_values(rng, s, x.dtype) for s, x in zip(shapes, f.inputs, strict=True)]
    expected = [np.asarray(each) for each in listed(f(*arguments))]
    assert_same(run_in_litert(model, arguments), expected, steps)
    assert_same(
        run_in_litert(model, arguments, reference=False),
        expected,
        3 * ("int8" in str(expected[0].dtype)),
    )
    assert_same(ct.tflite.load(model, dynamic=True, mode="interpret")(*arguments), expected, steps)
    return operators_in(model)


def has_floats(model):
    return any(tensor.type == 0 for tensor in unpacked(model).subgraphs[0].tensors)


def function_of(build, shape, dtype="float32"):
    x = ct.tensor("x", shape, dtype)
    return ct.function([x], build(x), mode="interpret")


def recurrence(x):
    w = weights(8, 8)
    last, rows = ct.scan(lambda h, row: (ct.tanh(h @ w + row), h * x[0]), x[0], x, reverse=True)
    return [last, rows]


def attention(x):
    scores = ct.softmax(x @ weights(8, 8) @ x.mT / 3, axis=-1)
    return ct.nn.LayerNorm(8)(scores @ x + x)


FUNCTIONS = {
    "padded conv": (IMAGES, lambda x: ct.conv(x, weights(5, 4, 3, 3), stride=2, padding=1)),
    "grouped conv": (IMAGES, lambda x: ct.conv(x, weights(6, 2, 2, 3), groups=2, dilation=(2, 1))),
    "depthwise": (IMAGES, lambda x: ct.conv(x, weights(8, 1, 3, 3), groups=4, padding="same")),
    "line": (LINES, lambda x: ct.max_pool(ct.conv(x, weights(5, 4, 3), padding=[(2, 0)]), 2)),
    "volume": ((1, 2, 4, 5, 6), lambda x: ct.conv(x, weights(3, 2, 2, 3, 2), padding=1)),
    "computed kernel": (IMAGES, lambda x: ct.conv(x, x[:, :, :2, :3])),
    "transposed": (
        IMAGES,
        lambda x: ct.conv_transpose(x, weights(4, 3, 4, 4), stride=2, padding=1),
    ),
    "transposed, cropped": (
        IMAGES,
        lambda x: ct.conv_transpose(x, weights(4, 3, 3, 3), stride=2, padding=1, output_padding=1),
    ),
    "transposed, grouped": (
        IMAGES,
        lambda x: ct.conv_transpose(x, weights(4, 3, 2, 3), stride=2, groups=2, dilation=(1, 2)),
    ),
    "max pools": (
        IMAGES,
        lambda x: [
            ct.max_pool(x, 3, stride=2, padding=1),
            ct.max_pool(x, 2, ceil_mode=True),
            ct.max_pool(x, 2, dilation=2),
        ],
    ),
    "mean pools": (
        IMAGES,
        lambda x: [
            ct.avg_pool(x, 3, stride=1, padding=1),
            ct.avg_pool(x, 3, stride=2, padding=1, count_include_pad=False),
            ct.avg_pool(x, 2, ceil_mode=True),
            ct.global_max_pool(x),
        ],
    ),
    "resizing": (
        IMAGES,
        lambda x: [ct.interpolate(x, scale_factor=2, mode=mode) for mode in ("nearest", "linear")],
    ),
    "attention": ((2, 5, 8), attention),
    "einsum": (
        IMAGES,
        lambda x: [ct.einsum("ncij,jab->ncaib", x, weights(8, 2, 3)), x[0, 0, 0] @ x[1, 1, 1]],
    ),
    "activations": (
        ROWS,
        lambda x: [
            f(x)
            for f in (ct.gelu, ct.silu, ct.elu, ct.leaky_relu, ct.softplus, ct.log_softmax, ct.erf)
        ],
    ),
    "formulas": (
        ROWS,
        lambda x: [
            ct.tan(x / 4),
            ct.atan(x),
            ct.sinh(x),
            ct.log1p(x * x),
            ct.fmod(x, 0.3),
            ct.trunc(x),
            ct.copysign(2, x),
        ],
    ),
    "reductions": (
        IMAGES,
        lambda x: [
            x.var(axis=(0, 2)),
            x.prod(axis=1),
            x.argmax(axis=1),
            x.argmin(),
            ct.logsumexp(x, axis=2),
            (x > 1).any(axis=0),
            (x > 0).sum(),
        ],
    ),
    "orders": (
        ROWS,
        lambda x: [
            ct.sort(x),
            ct.argsort(x, axis=0),
            ct.top_k(x, 2).values,
            ct.cumsum(x, axis=1),
            ct.cumprod(x, axis=1),
        ],
    ),
    "indices": (
        IMAGES,
        lambda x: [
            x[:, ::-1, 1:, -2::-3],
            x[:, [3, 0], :, [1, 1]],
            ct.take_along_axis(x, x.argmax(axis=2, keepdims=True), axis=2),
        ],
    ),
    "updates": (
        ROWS,
        lambda x: [
            x.at[1:, ::2].set(7),
            x.at[[0, 2, 0]].add(x),
            x.at[[1, 1]].set(x[:2]),
            x.at[[1, 1]].max(x[:2]),
        ],
    ),
    "moves": (
        IMAGES,
        lambda x: [
            ct.pad(x, 1, mode="reflect"),
            ct.pad(x, 1, constant_values=2),
            ct.tile(x, (2, 1)),
            ct.roll(x, 2, 1),
            ct.sliding_window_view(x, 3, axis=2)[..., ::2, :, :],
        ],
    ),
    "an input twice, and a constant": (ROWS, lambda x: [x, x, weights(2) + 1]),
    "a gradient": (IMAGES, lambda x: ct.grad(ct.relu(ct.conv(x, weights(3, 4, 3, 3))).mean(), x)),
    "spectra": ((2, 40), lambda x: [*ct.stft(x, 16), ct.istft(*ct.stft(x, 12), 12)]),
    "an LSTM": ((2, 5, 8), lambda x: ct.nn.LSTM(8, 4)(x)[0]),
    "scan": (ROWS, recurrence),
    "while": (ROWS, lambda x: ct.while_loop(lambda y: abs(y).sum() < 99, lambda y: 2 * y + x, x)),
    "cond": (ROWS, lambda x: [ct.cond(t * x.sum() > 0, lambda: x + 1, lambda: x) for t in (1, -1)]),
}


@pytest.mark.parametrize("name", FUNCTIONS)
@pytest.mark.parametrize("is_dynamic", [False, True])
def test_a_float_function(name, is_dynamic):
    shape, build = FUNCTIONS[name]
    check(function_of(build, ("n", *shape[1:]) if is_dynamic else shape), [shape])


@pytest.mark.parametrize("dtype", ["int8", "uint8", "int16", "int32"])
def test_plain_integers(dtype):
    def build(x):
        return [x * x + 3, x // 7, x % 5, abs(x), x > 9, ct.pad(x, 1), x.max(axis=0), x @ x.T]

    model = saved(f := function_of(build, ROWS, dtype))
    x = random_values(np.random.default_rng(0), ROWS, dtype)
    assert_same(run_in_litert(model, [x]), f(x))
    assert_same(run_in_litert(model, [x], reference=False), f(x))


def test_images_of_any_size():
    def build(x):
        y = ct.conv(ct.conv(x, weights(5, 4, 3, 3)), weights(5, 5, 3, 3), stride=2, padding="same")
        return [ct.interpolate(ct.max_pool(y, 2), scale_factor=2), y.mean(axis=(2, 3))]

    f = function_of(build, ("n", 4, "h", "w"))
    for shape in [(1, 4, 9, 12), (2, 4, 14, 7)]:
        model, x = saved(f), random_values(RNG, shape, "float32")
        assert_same(run_in_litert(model, [x]), f(x))
        assert_same(run_in_litert(model, [x], reference=False), f(x))
    Interpreter(model_content=model).allocate_tensors()


def network(x):
    def normalised(y):
        count = y.shape[1]
        scale, shift, mean = (RNG.standard_normal(count).astype("f") for _ in range(3))
        norm = ct.nn.BatchNorm.from_params(scale, shift, mean, 1 + mean**2)
        return norm(y, training=False)

    y = ct.relu(normalised(ct.conv(x, weights(6, 4, 3, 3), padding=1) + weights(6, 1, 1)))
    z = ct.clip(normalised(ct.conv(y, weights(6, 1, 3, 3), padding=1, groups=6)), 0, 6)
    gate = ct.sigmoid(ct.conv(ct.global_avg_pool(z), weights(6, 6, 1, 1)))
    y = ct.max_pool(ct.relu(z * gate + y), 2)
    return ct.softmax(y.reshape(y.shape[0], -1) @ weights(5, 72).T + weights(5))


@pytest.mark.parametrize("batch", [1, 2, "n"])
def test_layers_are_fused_and_only_the_input_is_transposed(batch):
    found = check(
        function_of(network, (batch, *IMAGES[1:])), [(2 if batch == "n" else batch, *IMAGES[1:])]
    )
    wanted = """TRANSPOSE CONV_2D DEPTHWISE_CONV_2D MEAN CONV_2D LOGISTIC MUL ADD MAX_POOL_2D
        FULLY_CONNECTED SOFTMAX"""
    assert [name for name in found if name != "RESHAPE"] == wanted.split()


def rounded(x, scale, zero=0, dtype="int8", rounding="tflite"):
    zero += 128 if dtype == "uint8" else 0
    return ct.dequantize(ct.quantize(x, scale, zero, dtype=dtype, rounding=rounding), scale, zero)


def layer(product, x, scale, shape, axis=0, bias_shape=(-1,)):
    """As a quantiser leaves it, for an input of that scale."""
    scales = RNG.uniform(0.5, 1, shape[axis]).astype("float32") / 127 / np.prod(shape[1:]) ** 0.5
    kernel = ct.dequantize(RNG.integers(-127, 128, shape, "int8"), scales, axis=axis)
    bias = RNG.integers(-2000, 2000, shape[axis], "int32")
    return product(x, kernel) + ct.dequantize(bias, scales * np.float32(scale), axis=0).reshape(
        bias_shape
    )


def quantised_network(x, dtype):
    def image_layer(y, scale, shape, product=ct.conv, axis=0, **options):
        return layer(lambda a, b: product(a, b, **options), y, scale, shape, axis, (-1, 1, 1))

    x = ct.dequantize(x, 0.02, 3 if dtype == "int8" else 131)
    y = rounded(ct.relu(image_layer(x, 0.02, (6, 4, 3, 3), padding=1)), 0.01, -128, dtype)
    z = rounded(
        ct.clip(image_layer(y, 0.01, (6, 1, 3, 3), padding=1, groups=6), -0.2, 0.4), 0.004, 0, dtype
    )
    y = rounded(ct.silu(rounded(y + z, 0.012, -90, dtype)), 0.01, -100, dtype)
    y = ct.max_pool(y, 3, stride=2, padding=1)
    options = {"stride": 2, "padding": 1, "output_padding": 1}
    z = ct.relu(image_layer(y, 0.01, (6, 3, 3, 3), ct.conv_transpose, 1, **options))
    z = rounded(z, 0.005, -128, dtype)[:, :, ::2, 1::2]
    y = ct.pad(
        rounded(ct.concat([y, z], axis=1), 0.011, -110, dtype), [(0, 0), (0, 0), (1, 1), (0, 0)]
    )
    logits = layer(ct.matmul, y.reshape(y.shape[0], -1), 0.011, (216, 10), 1)
    return ct.quantize(logits, 0.03, 0 if dtype == "int8" else 128, dtype=dtype, rounding="tflite")


@pytest.mark.parametrize("dtype", ["int8", "uint8"])
def test_a_quantised_function_has_only_int8_operators(dtype):
    f = function_of(lambda x: quantised_network(x, dtype), ("n", *IMAGES[1:]), dtype)
    found = check(f, [(5, *IMAGES[1:])])
    assert found.count("TRANSPOSE") == 1
    assert {"CONV_2D", "DEPTHWISE_CONV_2D", "TRANSPOSE_CONV", "FULLY_CONNECTED"} <= set(found)
    assert not has_floats(saved(f))
    assert ct.tflite.scales(saved(f))["x"] == (np.float32(0.02), 3 if dtype == "int8" else 131)


@pytest.mark.parametrize(
    ("build", "wanted"),
    [
        (lambda x: ct.avg_pool(x, 2), "DEPTHWISE_CONV_2D"),
        (lambda x: ct.softmax(x), "SOFTMAX"),
        (lambda x: x * ct.clip(x / 6 + 0.5, 0, 1), "HARD_SWISH"),
        (ct.sigmoid, "GATHER"),
    ],
)
def test_a_result_of_any_scale_needs_no_floats(build, wanted):
    def whole(x):
        return ct.quantize(build(ct.dequantize(x, 0.03, 5)), 1 / 250, -100, rounding="tflite")

    found = check(function_of(whole, IMAGES, "int8"), steps=1)
    assert wanted in found
    assert "DEQUANTIZE" not in found


def test_what_the_quantiser_gives_has_only_int8_operators():
    def build(x):
        y = ct.relu(ct.conv(x, weights(6, 4, 3, 3), padding=1) + weights(6, 1, 1))
        y = ct.avg_pool(y + ct.conv(y, weights(6, 1, 3, 3), padding=1, groups=6), 2)
        y = ct.clip(ct.conv(ct.max_pool(y, 2, stride=1), weights(5, 6, 1, 1)), 0, 6)
        return ct.softmax(y.reshape(y.shape[0], -1) @ weights(5, 30).T + weights(5))

    samples = [random_values(RNG, IMAGES, "float32") for _ in range(4)]
    f, _ = ct.to_int8(function_of(build, ("n", *IMAGES[1:])), samples, integer_io=True)
    wanted = """TRANSPOSE CONV_2D DEPTHWISE_CONV_2D ADD AVERAGE_POOL_2D MAX_POOL_2D CONV_2D RESHAPE
        FULLY_CONNECTED SOFTMAX"""
    assert check(f, [(20, *IMAGES[1:])]) == wanted.split()
    assert not has_floats(saved(f))


def test_a_quantised_onnx_model_with_unsigned_activations():
    f = function_of(lambda x: quantised_network(x, "uint8"), IMAGES, "uint8")
    ct.onnx.save(f, file := io.BytesIO())
    model, x = saved(ct.onnx.load(file.getvalue())), random_values(RNG, IMAGES, "uint8")
    assert not has_floats(model)
    assert_same(run_in_litert(model, [x]), f(x))


def test_what_has_no_int8_kernel_stays_in_floats():
    def build(x):
        kernel = ct.dequantize(RNG.integers(-99, 99, (8, 3), "int8"), 0.01, [1, 2, 3], axis=1)
        y = rounded(x, 0.03, rounding="onnx")
        return ct.quantize(y @ kernel / (2 + abs(y[:, :3])), 0.02)

    assert "DEQUANTIZE" in check(function_of(build, ROWS), steps=1)


def test_names_reach_the_signature(tmp_path):
    x, y = ct.tensor("x", (2,), "float32"), ct.tensor("y", (2,), "float32")
    ct.tflite.save(ct.function([y, x], {"sum": x + y, "less": x - y}), tmp_path / "m.tflite")
    run = Interpreter(str(tmp_path / "m.tflite")).get_signature_runner()
    found = run(x=np.float32([5, 6]), y=np.float32([1, 1]))
    assert {name: list(value) for name, value in found.items()} == {"sum": [6, 7], "less": [4, 5]}
    with pytest.raises(ct.Error, match="the output name 'a' is empty, or is taken"):
        saved(ct.function([x], [x + 1, x + 2]), output_names=["a", "a"])


def test_one_error_names_all_that_cannot_be_written(tmp_path):
    x, wide = ct.tensor("x", (3, 3), "float32"), ct.tensor("wide", (3,), "float64")
    count = ct.shared(np.float32(0), "count")
    outputs = [ct.linalg.cholesky(x) + 1, ct.nextafter(x, 0), x[x > 0], wide]
    path = tmp_path / "m.tflite"
    path.write_bytes(b"old")
    with pytest.raises(ct.Error) as caught:
        ct.tflite.save(ct.function([x, wide], outputs, updates={count: count + 1}), path)
    for part in (
        "cholesky",
        "nextafter",
        "depend on data",
        "'wide' is float64",
        "'count'",
        __file__.rpartition("/")[2],
    ):
        assert part in str(caught.value)
    assert path.read_bytes() == b"old"
