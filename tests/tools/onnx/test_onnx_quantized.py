"""What ONNX Runtime's quantiser writes, against ONNX Runtime.

Without VNNI, its products of uint8 and int8 saturate in 16 bits. So wherever it multiplies
integers here, int8 weights have 7 bits. It runs QDQ models in floats, and those have all 8.
"""

import re

import numpy as np
import onnx
import onnxruntime
import pytest
from onnx_helpers import assert_agree, one_node, parse, run_in_onnxruntime
from onnxruntime import quantization
from onnxruntime.quantization import QuantFormat, QuantType

import croton as ct

RNG = np.random.default_rng(0)
MICROSOFT = "com.microsoft"
U8, I8 = QuantType.QUInt8, QuantType.QInt8


def floats(*shape):
    return RNG.normal(size=shape).astype("float32")


def layer(text, shape, opset=20, **weights):
    """A model from x to y, and an argument."""
    model = parse(f"g (float{list(shape)} x) => (y) {{ {text} }}", opset, **weights)
    return onnx.shape_inference.infer_shapes(model), floats(*shape)


class Samples(quantization.CalibrationDataReader):
    def __init__(self, x):
        self.feeds = iter([{"x": x}])

    def get_next(self):
        return next(self.feeds, None)


def copy_of(model):
    return onnx.ModelProto.FromString(model.SerializeToString())


def statically_quantized(folder, model, x, form, activations=U8, weights=I8, **options):
    quantization.quantize_static(
        copy_of(model),
        folder / "static.onnx",
        Samples(x),
        quant_format=form,
        activation_type=activations,
        weight_type=weights,
        per_channel=True,
        reduce_range=form == QuantFormat.QOperator,
        extra_options={"ForceQuantizeNoInputCheck": True} | options,
    )
    return onnx.load(folder / "static.onnx")


def dynamically_quantized(folder, model, weights=I8, per_channel=True):
    quantization.quantize_dynamic(
        copy_of(model),
        folder / "dynamic.onnx",
        weight_type=weights,
        per_channel=per_channel,
        reduce_range=weights == I8 or "LSTM" in operators_in(model),  # That takes int8 regardless.
        extra_options={"DefaultTensorType": onnx.TensorProto.FLOAT},
    )
    return onnx.load(folder / "dynamic.onnx")


def operators_in(model):
    return {node.op_type for node in model.graph.node}


def last_step(model):
    """The scale of the model's result."""
    name = next(node for node in model.graph.node if node.output[0] == "y").input[1]
    return onnx.numpy_helper.to_array(next(x for x in model.graph.initializer if x.name == name))


def assert_within_a_step(found, expected, step):
    """A value that lies halfway between two integers may go either way, but few do."""
    assert (found.dtype, found.shape) == (expected.dtype, expected.shape)
    steps = np.rint(np.abs(found.astype(float) - expected) / step)
    assert steps.max() <= 1
    assert steps.mean() <= 0.02


IMAGE = (2, 4, 6, 5)
#: A second tensor, with a scale of its own.
SCALED = "h = Mul(x, k) "
K = floats(4, 1, 1)
LAYERS = {
    "QLinearAdd": layer("y = Add(x, b)", IMAGE, b=floats(6, 1)),
    "QLinearMul": layer("y = Mul(x, k)", IMAGE, k=K),
    "QLinearSigmoid": layer("y = Sigmoid(x)", IMAGE),
    "QLinearLeakyRelu": layer("y = LeakyRelu <alpha = 0.3> (x)", IMAGE),
    "QLinearSoftmax": layer("y = Softmax <axis = 1> (x)", IMAGE),
    "QLinearSoftmax of opset 11": layer("y = Softmax <axis = 2> (x)", IMAGE, 11),
    "QLinearAveragePool": layer(
        "y = AveragePool <kernel_shape = [3, 3], pads = [1, 1, 1, 1], strides = [2, 1]> (x)", IMAGE
    ),
    "QLinearGlobalAveragePool": layer(SCALED + "y = GlobalAveragePool(h)", IMAGE, k=K),
    "QLinearConcat": layer(SCALED + "y = Concat <axis = -2> (h, x, h)", IMAGE, k=K),
    "QLinearWhere": layer(SCALED + "y = Where(c, h, x)", IMAGE, k=K, c=floats(5) > 0),
    "QLinearMatMul": layer("y = MatMul(x, w)", IMAGE, w=floats(5, 7)),
    "QLinearMatMul of activations": layer(
        "t = Transpose <perm = [0, 1, 3, 2]> (x) y = MatMul(x, t)", IMAGE
    ),
    "QGemm": layer("y = Gemm <transB = 1> (x, w, b)", (20, 9), w=floats(7, 9), b=floats(7)),
    "QGemm with alpha": layer(
        "y = Gemm <transA = 1, alpha = 0.6> (x, w, b)", (9, 20), w=floats(9, 7), b=floats(7)
    ),
    "QLinearConv": layer(
        "h = Conv <pads = [1, 0, 1, 2], group = 2> (x, w, b) y = Relu(h)",
        IMAGE,
        w=floats(6, 2, 3, 3),
        b=floats(6),
    ),
    "QLinearConv, depthwise": layer(
        "y = Conv <pads = [1, 1, 1, 1], group = 4> (x, w)", IMAGE, w=floats(4, 1, 3, 3)
    ),
    "MaxPool, Pad, Resize and Split": layer(
        SCALED
        + """p = Pad(h, pads) m = MaxPool <kernel_shape = [2, 2]> (p) r = Resize(m, , scales)
        y, rest = Split <axis = 1, num_outputs = 2> (r)""",
        IMAGE,
        k=K,
        pads=[0, 0, 1, 2, 0, 0, 2, 1],
        scales=np.float32([1, 1, 2, 2]),
    ),
}


@pytest.mark.parametrize("name", LAYERS)
@pytest.mark.parametrize("form", QuantFormat)
@pytest.mark.parametrize(("activations", "weights"), [(U8, I8), (I8, I8), (U8, U8)])
def test_static_quantisation(tmp_path, name, form, activations, weights):
    plain, x = LAYERS[name]
    model = statically_quantized(tmp_path, plain, x, form, activations, weights)
    assert form == QuantFormat.QDQ or re.match(r"\w+", name)[0] in operators_in(model)
    function = ct.onnx.load(model, mode="interpret")
    assert not function.shared
    (expected,) = run_in_onnxruntime(model, [x], optimize=False)
    assert_within_a_step(function(x), expected, last_step(model))


@pytest.mark.parametrize(
    ("activations", "weights"), [(QuantType.QUInt16, QuantType.QInt16), (U8, QuantType.QInt4)]
)
def test_microsofts_own_qdq_operators(tmp_path, activations, weights):
    plain, x = LAYERS["QLinearMatMul"]
    model = statically_quantized(
        tmp_path, plain, x, QuantFormat.QDQ, activations, weights, UseQDQContribOps=True
    )
    assert MICROSOFT in {node.domain for node in model.graph.node}
    (expected,) = run_in_onnxruntime(model, [x], optimize=False)
    assert_within_a_step(ct.onnx.load(model, mode="interpret")(x), expected, last_step(model))


NETWORK = layer(
    """a = Conv <pads = [1, 1, 1, 1]> (x, w1, b1)  r = Relu(a)
    p = MaxPool <kernel_shape = [2, 2], strides = [2, 2]> (r)
    c = Conv <pads = [1, 1, 1, 1]> (p, w2, b2)  s = Add(c, p)
    g = GlobalAveragePool(s)  f = Flatten(g)  y = Gemm <transB = 1> (f, w3, b3)""",
    (8, 3, 12, 12),
    **{"w1": floats(16, 3, 3, 3), "b1": floats(16), "w2": floats(16, 16, 3, 3) / 9},
    **{"b2": floats(16), "w3": floats(10, 16), "b3": floats(10)},
)


def fused_operators(path):
    """Those that ONNX Runtime would run for the file."""
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_EXTENDED
    options.optimized_model_filepath = str(path.with_stem("fused"))
    options.log_severity_level = 4
    onnxruntime.InferenceSession(path, options, providers=["CPUExecutionProvider"])
    return operators_in(onnx.load(options.optimized_model_filepath))


@pytest.mark.parametrize("form", QuantFormat)
def test_a_network_compiles_and_is_exported_for_integer_kernels(tmp_path, form):
    plain, x = NETWORK
    model = statically_quantized(tmp_path, plain, x, form)
    (expected,) = run_in_onnxruntime(model, [x], optimize=False)
    function = ct.onnx.load(model)
    assert_within_a_step(function(x), expected, last_step(model))
    ct.onnx.save(function, path := tmp_path / "again.onnx")
    (again,) = run_in_onnxruntime(path, [x], optimize=False)
    assert_within_a_step(again, expected, last_step(model))
    fused = fused_operators(path) - {"QuantizeLinear", "DequantizeLinear", "Reshape", "MaxPool"}
    assert fused == {"QLinearConv", "QLinearAdd", "QLinearGlobalAveragePool", "QGemm"}


@pytest.mark.parametrize("dtype", ["int8", "uint8"])
def test_layers_that_are_written_by_hand_are_fused_too(tmp_path, dtype):
    def rounded(x, zero=0):
        zero += 128 * (dtype == "uint8")
        return ct.dequantize(ct.quantize(x, 0.04, zero, dtype=dtype), 0.04, zero)

    def parameters(*shape):
        scales = RNG.uniform(0.002, 0.004, shape[0]).astype("float32")
        weights = RNG.integers(-63, 64, shape, "int8")
        bias = RNG.integers(-999, 999, shape[0], "int32")
        return ct.dequantize(weights, scales, axis=0), ct.dequantize(bias, scales * 0.04, axis=0)

    x = ct.tensor("x", ("n", 2, 5, 5), "float32")
    (kernel, shift), (matrix, bias) = parameters(4, 2, 3, 3), parameters(6, 36)
    hidden = rounded(ct.clip(ct.conv(rounded(x), kernel) + shift[:, None, None], 0, 0.5), -128)
    function = ct.function(
        [x], rounded(ct.relu(hidden.reshape((-1, 36)) @ matrix.T + bias), -128), mode="interpret"
    )
    ct.onnx.save(function, path := tmp_path / "layers.onnx")
    fused = fused_operators(path)
    assert {"QLinearConv", "QGemm"} <= fused
    sample = floats(30, 2, 5, 5)
    assert_within_a_step(function(sample), run_in_onnxruntime(path, [sample])[0], 0.04)


def recurrent(direction, sides):
    text = f'y, h, c = LSTM <hidden_size = 4, direction = "{direction}"> (x, w, r, b)'
    weights = {"w": floats(sides, 16, 3), "r": floats(sides, 16, 4), "b": floats(sides, 32)}
    return layer(text, (5, 2, 3), **weights)


def attention(options="", inputs="", **more):
    text = f"y, present = {MICROSOFT}.Attention <num_heads = 2 {options}> (x, w, b {inputs})"
    model, x = layer(text, (2, 5, 8), w=floats(8, 24) / 3, b=floats(24), **more)
    model.graph.output[0].type.tensor_type.elem_type = onnx.TensorProto.FLOAT
    return model, x


def embedding():
    tables = {"w": floats(9, 8), "p": floats(6, 8), "s": floats(2, 8), "g": floats(8)}
    text = f"""g (int32[2, 5] x) => (float[2, 5, 8] y, int32[2] lengths) {{
        y, lengths = {MICROSOFT}.EmbedLayerNormalization(x, kinds, w, p, s, g, b, mask) }}"""
    kinds, mask = RNG.integers(2, size=(2, 5), dtype="int32"), np.int32(np.arange(5) < [[3], [5]])
    model = parse(text, kinds=kinds, mask=mask, b=floats(8), **tables)
    return model, RNG.integers(9, size=(2, 5), dtype="int32")


DYNAMIC = {
    "MatMulInteger": LAYERS["QLinearMatMul"],
    "MatMulInteger for Gemm": LAYERS["QGemm"],
    "ConvInteger": LAYERS["QLinearConv"],
    "Gather": layer("r = Gather(w, i) y = Add(r, x)", (3, 4), w=floats(9, 4), i=[8, 0, -2]),
    "DynamicQuantizeLSTM": recurrent("forward", 1),
    "DynamicQuantizeLSTM, both ways": recurrent("bidirectional", 2),
    "QAttention": attention(", scale = 0.3"),
    "QAttention with lengths": attention("", ", m", m=np.int32([3, 5])),
    "QAttention with a past": attention(
        ", unidirectional = 1",
        ", m, past",
        m=np.int32(np.arange(8) != [[1], [4]]),
        past=floats(2, 2, 2, 3, 4),
    ),
    "QEmbedLayerNormalization": embedding(),
}


@pytest.mark.parametrize("name", DYNAMIC)
@pytest.mark.parametrize(("weights", "per_channel"), [(I8, True), (I8, False), (U8, True)])
def test_dynamic_quantisation(tmp_path, name, weights, per_channel):
    plain, x = DYNAMIC[name]
    model = dynamically_quantized(tmp_path, plain, weights, per_channel)
    assert re.match(r"\w+", name)[0] in operators_in(model)
    function = ct.onnx.load(model, mode="compile" if weights == U8 else "interpret")
    assert_agree(function(x), run_in_onnxruntime(model, [x], optimize=False))


def integers(dtype, *shape):
    return RNG.integers(*((0, 256) if dtype == "uint8" else (-64, 64)), shape, dtype)


def scales(*shape):
    return RNG.uniform(0.002, 0.01, shape).astype("float32")


@pytest.mark.parametrize("dtype", ["uint8", "int8"])
@pytest.mark.parametrize("each", [(), (7,)])
def test_the_products_that_its_optimiser_fuses(dtype, each):
    weights, scale, zero = integers(dtype, 5, 7), scales(*each), integers(dtype, *each)
    a = integers("uint8", 2, 3, 5)
    for op, inputs in [
        ("DynamicQuantizeMatMul", [floats(2, 3, 5), weights, scale, zero, floats(7)]),
        ("DynamicQuantizeMatMul", [floats(3, 5), weights, scale]),
        ("MatMulIntegerToFloat", [a, weights, scales(), scale, np.uint8(99), zero, floats(7)]),
        ("QGemm", [a[0], scales(), np.uint8(99), weights, scale, zero, np.int32([[9], [8], [70]])]),
    ]:
        model, arguments = one_node(op, inputs, domain=MICROSOFT)
        found = ct.onnx.load(model, mode="interpret")(*arguments)
        assert_agree(found, run_in_onnxruntime(model, arguments))


@pytest.mark.parametrize(
    ("op", "options"),
    [("QLinearAveragePool", {"kernel_shape": [3, 3]}), ("QLinearGlobalAveragePool", {})],
)
def test_pooling_with_the_channels_last(op, options):
    inputs = [integers("uint8", 2, 5, 4, 6), np.float32(0.1), np.uint8(9), np.float32(0.093)]
    model, _ = one_node(op, [*inputs, np.uint8(3)], domain=MICROSOFT, channels_last=1, **options)
    found = ct.onnx.load(model, mode="interpret")()
    assert_within_a_step(found, run_in_onnxruntime(model, [])[0], 1)


def test_scales_for_each_row_and_column_of_a_batch():
    a, b = integers("uint8", 2, 9, 5), integers("int8", 2, 5, 7)
    left = [a, scales(2, 9, 1), integers("uint8", 2, 9, 1)]
    right = [b, scales(2, 1, 7), integers("int8", 2, 1, 7)]
    model, arguments = one_node("QLinearMatMul", [*left, *right, np.float32(0.01), np.int8(3)])
    x, w = ((q - zero.astype(float)) * scale for q, scale, zero in (left, right))
    expected = np.clip(np.rint(x @ w / 0.01) + 3, -128, 127).astype("int8")
    assert_within_a_step(ct.onnx.load(model, mode="interpret")(*arguments), expected, 1)
