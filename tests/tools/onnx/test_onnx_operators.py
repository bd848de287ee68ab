"""Attributes and shapes that ONNX's own tests leave out, against ONNX Runtime."""

import itertools

import numpy as np
import pytest
from onnx_helpers import assert_agree, one_node, parse, run_in_onnxruntime

import croton as ct

RNG = np.random.default_rng(0)
LOWEST, HIGHEST = np.iinfo("int64").min, np.iinfo("int64").max


def floats(*shape):
    return RNG.normal(size=shape).astype("float32")


def bytes_of(*shape):
    return RNG.integers(256, size=shape, dtype="uint8")


def agree(op, inputs, fixed=False, **options):
    model, arguments = one_node(op, inputs, **options)
    shapes = {x.name: a.shape for x, a in zip(model.graph.input, arguments, strict=True)}
    function = ct.onnx.load(model, shapes=shapes if fixed else None, mode="interpret")
    assert_agree(function(*arguments), run_in_onnxruntime(model, arguments))


@pytest.mark.parametrize("step", [1, 2, -1, -3])
def test_slices_clamp_as_onnx_says(step):
    for start, end in itertools.product(
        [LOWEST, -9, -5, -2, 0, 3, 9, HIGHEST], [LOWEST, -9, -2, 0, 3, 9]
    ):
        agree("Slice", [floats(2, 5), [start], [end], [-1], [step]])


@pytest.mark.parametrize(
    ("op", "gates", "options"),
    [
        (
            "RNN",
            1,
            {
                "activations": ["LeakyRelu", "HardSigmoid"],
                "activation_alpha": [0.1, 0.3],
                "activation_beta": [0.4, 0.4],
            },
        ),
        ("GRU", 3, {}),
        ("GRU", 3, {"linear_before_reset": 1, "clip": 0.7}),
        ("LSTM", 4, {"clip": 0.7}),
        ("LSTM", 4, {"input_forget": 1}),
    ],
)
@pytest.mark.parametrize("lengths", [None, np.int32([5, 1, 3])])
def test_recurrent_layers_in_both_directions(op, gates, options, lengths):
    weights = [floats(2, 4 * gates, 2), floats(2, 4 * gates, 4), floats(2, 8 * gates)]
    inputs = [floats(5, 3, 2), *weights, lengths, floats(2, 3, 4)]
    if op == "LSTM":
        inputs += [floats(2, 3, 4), floats(2, 12)]
    outputs = 3 if op == "LSTM" else 2
    agree(op, inputs, outputs=outputs, hidden_size=4, direction="bidirectional", **options)


@pytest.mark.parametrize("rule", ["SAME_UPPER", "SAME_LOWER", "VALID"])
@pytest.mark.parametrize("strides", [[1, 1], [2, 3]])
def test_automatic_padding(rule, strides):
    x, options = floats(2, 4, 7, 8), {"auto_pad": rule, "strides": strides, "fixed": True}
    agree("Conv", [x, floats(6, 2, 4, 3), floats(6)], group=2, **options)
    agree("ConvTranspose", [x, floats(4, 3, 3, 4), floats(6)], group=2, **options)
    agree("MaxPool", [x], kernel_shape=[2, 4], outputs=2, **options)
    agree("AveragePool", [x], kernel_shape=[2, 4], **options)


@pytest.mark.parametrize("order", [0, 1])
def test_max_pool_indices(order):
    options = {"kernel_shape": [3, 2], "strides": [2, 2], "pads": [1, 0, 1, 1], "ceil_mode": 1}
    agree("MaxPool", [floats(2, 3, 6, 7)], outputs=2, storage_order=order, **options)


@pytest.mark.parametrize("mode", ["nearest", "linear", "cubic"])
@pytest.mark.parametrize(
    "rule", ["half_pixel", "asymmetric", "align_corners", "pytorch_half_pixel"]
)
def test_resize_with_run_time_sizes(mode, rule):
    options = {"mode": mode, "coordinate_transformation_mode": rule}
    agree("Resize", [floats(2, 3, 6, 5), None, np.float32([1, 1, 0.5, 2])], **options)
    agree("Resize", [floats(1, 1, 6, 5), None, None, [1, 1, 11, 4]], **options)


@pytest.mark.parametrize("rule", ["align_corners", "tf_crop_and_resize"])
def test_resize_to_a_length_that_is_rounded_down(rule):
    region, scales = np.float32([0, 0, 0.1, 0.2, 1, 1, 0.8, 0.9]), np.float32([1, 1, 1.5, 1.5])
    options = {"mode": "linear", "coordinate_transformation_mode": rule}
    agree("Resize", [floats(1, 1, 5, 7), region, scales], **options)


def test_unpooling_puts_the_maxima_back_in_an_image_of_odd_size():
    model = parse("""g (float[2, 3, 5, 7] x) => (float[2, 3, 5, 7] y) {
        pooled, places = MaxPool<kernel_shape = [2, 2], strides = [2, 2]>(x)
        shape = Shape(x)
        y = MaxUnpool<kernel_shape = [2, 2], strides = [2, 2]>(pooled, places, shape)
    }""")
    x = floats(2, 3, 5, 7)
    assert_agree(ct.onnx.load(model, mode="interpret")(x), run_in_onnxruntime(model, [x]))


def test_a_loop_whose_carry_grows_by_a_run_time_size():
    text = """g (float[n] x) => (float[?] y) {
        y = Loop(steps, starts, x) <body = b (int64 i, bool c, float[?] v) => (bool d, float[?] w) {
            d = Identity(c)
            w = Concat<axis = 0>(v, x)
        }>
    }"""
    model = parse(text, steps=np.int64(3), starts=True)
    x = floats(5)
    assert_agree(ct.onnx.load(model, mode="interpret")(x), run_in_onnxruntime(model, [x]))


@pytest.mark.parametrize("mode", ["nearest", "linear", "cubic"])
@pytest.mark.parametrize("edge", ["zeros", "border", "reflection"])
@pytest.mark.parametrize("corners", [0, 1])
def test_grid_sample_beyond_the_edges(mode, edge, corners):
    inputs = [floats(2, 3, 4, 5), floats(2, 6, 3, 2)]
    agree("GridSample", inputs, mode=mode, padding_mode=edge, align_corners=corners)


@pytest.mark.parametrize("threshold", [0.0, 9.0])
def test_suppression_with_many_classes(threshold):
    limits = [[4], np.float32([0.1]), np.float32([threshold])]
    agree("NonMaxSuppression", [floats(2, 30, 4), floats(2, 3, 30), *limits])


def test_quantised_products_and_convolutions():
    def quantised(x, scale, zero):
        return [x, np.float32(scale), np.uint8(zero)]

    a, result = quantised(bytes_of(1, 2, 5, 6), 0.02, 120), [np.float32(0.07), np.uint8(100)]
    agree("QLinearMatMul", [*a, *quantised(bytes_of(6, 2), [0.01, 0.03], [99, 130]), *result])
    kernel = quantised(bytes_of(2, 2, 3, 3), [0.01, 0.003], [128, 128])
    agree("QLinearConv", [*a, *kernel, *result, np.int32([500, -900])], pads=[1, 1, 1, 1])


@pytest.mark.parametrize(
    ("op", "inputs", "options"),
    [
        ("Div", [[7, -7, 7, -7, 6], [2, 2, -2, -2, -3]], {}),
        ("Softmax", [floats(2, 3, 4)], {"opset": 11, "axis": 1}),
        ("Hardmax", [floats(2, 3, 4)], {"opset": 11, "axis": 1}),
        ("Pad", [floats(4, 5), [-1, 2, 1, -2]], {}),
        ("Split", [floats(7, 2)], {"opset": 11, "split": [3, 4], "outputs": 2}),
        ("Squeeze", [floats(1, 3, 1)], {"opset": 11, "axes": [-1]}),
        ("ReduceMean", [np.int32([[-3, -4], [3, 4]]), [1]], {}),
        ("GatherElements", [floats(4, 5), [[-1, 0], [2, 2]]], {"axis": 1}),
        ("GlobalLpPool", [floats(2, 3, 4, 2)], {"p": 3}),
        ("LRN", [floats(2, 6, 3, 2)], {"size": 3, "alpha": 0.5}),
        (
            "Upsample",
            [floats(1, 2, 3, 2), np.float32([1, 1, 2, 3])],
            {"opset": 9, "mode": "linear"},
        ),
        ("Unique", [np.round(floats(40, 2))], {"axis": 0, "sorted": 0, "outputs": 4}),
        ("DFT", [floats(2, 6, 2), 9], {"inverse": 1}),
        ("Range", [np.float32(1), np.float32(-2), np.float32(-0.7)], {}),
        (
            "RoiAlign",
            [floats(2, 3, 8, 8), 6 * abs(floats(4, 4)), [0, 1, 1, 0]],
            {"opset": 11, "output_height": 2},
        ),
    ],
)
def test_other_operators(op, inputs, options):
    agree(op, inputs, **options)


@pytest.mark.parametrize("dtype", ["float16", "float32", "float64"])
def test_bit_casts_are_exact(dtype):
    limits, integers = np.finfo(dtype), dtype.replace("float", "int")
    values = [0, 1, np.inf, limits.max, limits.tiny, limits.smallest_subnormal, 1 - limits.epsneg]
    drawn = np.frombuffer(RNG.bytes(800), dtype)
    x = np.concatenate([np.array(values, dtype), -np.array(values, dtype), drawn[~np.isnan(drawn)]])
    codes = {"float16": (5, 10), "float32": (6, 1), "float64": (7, 11)}[dtype]
    for source, code in zip([x, x.view(integers)], codes, strict=True):
        model, _ = one_node("BitCast", [source], opset=26, to=code)
        assert ct.onnx.load(model)().tobytes() == x.tobytes()


def test_random_operators_draw_afresh():
    def load(op, inputs, **options):
        model, arguments = one_node(op, inputs, **options)
        function = ct.onnx.load(model, mode="interpret")
        return lambda: function(*arguments)

    normal = load("RandomNormal", [], shape=[4000], mean=3.0, scale=2.0, seed=1.0)
    first = normal()
    np.testing.assert_allclose([first.mean(), first.std()], [3, 2], atol=0.1)
    assert not np.array_equal(first, normal())
    ones = np.ones((40, 100), "float32")
    uniform = load("RandomUniformLike", [ones], low=1.0, high=2.0, seed=1.0)()
    np.testing.assert_allclose([uniform.min(), uniform.max()], [1, 2], atol=0.01)
    assert load("Bernoulli", [ones / 4], seed=1.0)().mean() == pytest.approx(0.25, abs=0.03)
    classes = load(
        "Multinomial", [np.log(np.float32([[1, 3], [9, 1]]))], sample_size=2000, seed=1.0
    )
    np.testing.assert_allclose(classes().mean(axis=1), [0.75, 0.1], atol=0.04)
    kept, mask = load("Dropout", [ones, np.float32(0.75), True], outputs=2, seed=1)()
    np.testing.assert_array_equal(kept, 4 * mask)
    assert mask.mean() == pytest.approx(0.25, abs=0.03)


CUBE, MATRIX = floats(2, 3, 4), floats(3, 5)
IMAGE = np.arange(8, dtype="float32").reshape(1, 2, 2, 2)
COSINES = np.cos(np.arange(4) * np.pi / 2, dtype="float32")
SIGNED = [np.int8([-8, -8, 8, 64]), np.int8([1, 8, -1, 1])]
HALVES = [np.float16(-60000), np.float16(60000), np.float16(40000)]


# ONNX Runtime does not have these opsets.
@pytest.mark.parametrize(
    ("op", "opset", "inputs", "options", "expected"),
    [
        ("Range", 27, HALVES, {"stash_type": 1}, np.float16([-60000, -20000, 20000])),
        ("BitShift", 28, SIGNED, {"direction": "RIGHT"}, np.int8([-4, -1, 0, 32])),
        ("BitShift", 28, SIGNED, {"direction": "LEFT"}, np.int8([-16, 0, 0, -128])),
        ("Mod", 28, [[-3.5, 3.5, -1], [2, -2, np.inf]], {}, np.array([0.5, -0.5, np.inf])),
        ("SpaceToDepth", 28, [IMAGE], {"blocksize": 2, "mode": "CRD"}, IMAGE.reshape(1, 8, 1, 1)),
        ("Gemm", 29, [CUBE, MATRIX], {"transA": 1}, CUBE.swapaxes(1, 2) @ MATRIX),
        ("Gemm", 29, [CUBE[0, :, 0], MATRIX], {"transA": 1}, CUBE[0, :, 0] @ MATRIX),
        ("HammingWindow", 28, [4], {}, (25 - 21 * COSINES) / 46),
        ("HammingWindow", 29, [4], {}, 0.54 - 0.46 * COSINES),
        ("HammingWindow", 29, [4], {"alpha": 0.75, "beta": 0.25}, 0.75 - 0.25 * COSINES),
        (
            "MeanVarianceNormalization",
            29,
            [[1.0, 3]],
            {"axes": [0], "epsilon": 1.0},
            np.array([-0.5, 0.5]),
        ),
    ],
)
def test_what_changed_after_opset_26(op, opset, inputs, options, expected):
    model, arguments = one_node(op, inputs, opset=opset, **options)
    assert_agree(ct.onnx.load(model, mode="interpret")(*arguments), [expected])
