"""Weights of a few bits in blocks, against ONNX Runtime and NumPy."""

import io
import re

import numpy as np
import onnx
import pytest
from onnx_helpers import assert_agree, one_node, parse, run_in_onnxruntime
from onnxruntime.quantization import QuantFormat
from onnxruntime.quantization.matmul_nbits_quantizer import (
    DefaultWeightOnlyQuantConfig,
    MatMulNBitsQuantizer,
)

import croton as ct

RNG = np.random.default_rng(0)
MICROSOFT = "com.microsoft"


def floats(*shape):
    return RNG.normal(size=shape).astype("float32")


def bytes_of(*shape):
    return RNG.integers(256, size=shape, dtype="uint8")


def quantized(model, **options):
    config = DefaultWeightOnlyQuantConfig(**{"block_size": 16} | options)
    quantizer = MatMulNBitsQuantizer(model, algo_config=config)
    quantizer.process()
    return quantizer.model.model


def product(depth, columns):
    text = f"g (float[n, 3, {depth}] x) => (float[n, 3, {columns}] y) {{ y = MatMul(x, w) }}"
    return parse(text, 21, w=floats(depth, columns) / 4)


FORMS = [
    *({"bits": bits} for bits in (2, 4, 8)),
    {"quant_format": QuantFormat.QDQ},
    {"quant_format": QuantFormat.QDQ, "channel_wised_quantize": True},
]


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("is_symmetric", [False, True])
@pytest.mark.parametrize(("depth", "columns"), [(64, 8), (42, 6)])
def test_the_quantisers_products(form, is_symmetric, depth, columns):
    model, x = (
        quantized(product(depth, columns), is_symmetric=is_symmetric, **form),
        floats(2, 3, depth),
    )
    assert {node.op_type for node in model.graph.node} & {"MatMulNBits", "DequantizeLinear"}
    function = ct.onnx.load(model, mode="interpret")
    assert not function.shared
    assert_agree(function(x), run_in_onnxruntime(model, [x], optimize=False))


@pytest.mark.parametrize("form", QuantFormat)
@pytest.mark.parametrize("is_symmetric", [False, True])
def test_weights_stay_packed(form, is_symmetric):
    depth, columns = 500, 384
    model = quantized(
        product(depth, columns), quant_format=form, is_symmetric=is_symmetric, block_size=128
    )
    function, x = ct.onnx.load(model), floats(2, 3, depth)
    expected = run_in_onnxruntime(model, [x], optimize=False)
    assert_agree(function(x), expected)
    buffers = function.explain().partition("buffers:")[2]
    assert all("n" in shape for shape in re.findall(r"\[(.*?)\]", buffers)), buffers
    exported = io.BytesIO()
    ct.onnx.save(function, exported)
    assert len(exported.getvalue()) < 0.65 * depth * columns
    assert_agree(run_in_onnxruntime(exported.getvalue(), [x]), expected)


def fields(packed, bits):
    """Along the last axis, the lowest bits first."""
    parts = (packed[..., None] >> np.arange(0, 8, bits)) & (2**bits - 1)
    return parts.reshape(*packed.shape[:-1], -1)


def few_bit_product(inputs, bits=4, **options):
    options = {"K": 40, "N": 5, "block_size": 16} | options
    return one_node("MatMulNBits", inputs, domain=MICROSOFT, bits=bits, **options)


@pytest.mark.parametrize("bits", [2, 4, 8])
@pytest.mark.parametrize("dtype", ["float32", "float16"])
def test_float_zero_points_and_a_bias(bits, dtype):
    x, scales, zeros, bias = (floats(*s).astype(dtype) for s in [(2, 40), (15,), (15,), (5,)])
    packed = bytes_of(5, 3, 2 * bits)
    model, _ = few_bit_product([x, packed, scales, zeros, None, bias], bits)
    weights = (fields(packed, bits) - zeros.reshape(5, 3, 1)) * scales.reshape(5, 3, 1)
    function = ct.onnx.load(model, mode="interpret")
    assert [weight.name for weight in function.shared] == ["x5"]
    assert_agree(function(x), [(x @ weights.reshape(5, 48)[:, :40].T + bias).astype(dtype)])


def test_the_gradient_for_the_input():
    packed, scales = bytes_of(5, 3, 8), floats(15)
    function = ct.onnx.load(few_bit_product([floats(2, 40), packed, scales])[0], mode="interpret")
    x = ct.tensor("x", (1, 40), "float32")
    slope = ct.function([x], ct.grad(ct.sum(function(x)), x), mode="interpret")
    weights = (fields(packed, 4) - 8) * scales.reshape(5, 3, 1)
    assert_agree(slope(floats(1, 40)), [np.float32(weights.sum(0).reshape(1, 48)[:, :40])])


def test_nodes_share_the_weights_that_they_rearrange():
    node = f"{MICROSOFT}.MatMulNBits <K = 256, N = 256, block_size = 256>"
    text = (
        f"g (float[1, 256] x) => (float[1, 256] y) {{ h = {node} (x, w, s) y = {node} (h, w, s) }}"
    )
    exported = io.BytesIO()
    model = parse(text, w=bytes_of(256, 1, 128), s=floats(256))
    ct.onnx.save(ct.onnx.load(model, mode="interpret"), exported)
    assert len(exported.getvalue()) < 1.5 * 256 * 128


@pytest.mark.parametrize(
    ("inputs", "options", "message"),
    [
        ([bytes_of(5, 3, 8), floats(15)], {"bits": 3}, "weights of 3 bits are not supported"),
        ([bytes_of(5, 3, 7), floats(15)], {}, "input 1 must have 5 rows of 24 elements"),
        ([bytes_of(5, 3, 8), floats(14)], {}, "input 2 must have 5 rows of 3 elements"),
        ([bytes_of(5, 3, 8), floats(15), bytes_of(15)], {}, "input 3 must have 5 rows of 2"),
        ([bytes_of(5, 3, 8), floats(15)], {"block_size": 15}, "does not fill whole bytes"),
        ([bytes_of(5, 1, 8), floats(5)], {"block_size": 2**62}, "input 1 must have 5 rows"),
        ([bytes_of(5, 3, 8), floats(15), None, np.zeros(40, "int32")], {}, "input 4 is not"),
    ],
)
def test_refusals(inputs, options, message):
    with pytest.raises(ct.Error, match=message):
        ct.onnx.load(few_bit_product([floats(2, 40), *inputs], **options)[0])


@pytest.mark.parametrize("is_symmetric", [False, True])
@pytest.mark.parametrize(("gathered", "blocked"), [(0, 1), (0, 0), (1, 0), (1, 1)])
def test_the_quantisers_tables(is_symmetric, gathered, blocked):
    text = f"g (int64[2, 2] i) => (float[a, b, c] y) {{ y = Gather <axis = {gathered}> (w, i) }}"
    options = {"op_types_to_quantize": ("Gather",), "quant_axes": (("Gather", blocked),)}
    model = quantized(parse(text, 21, w=floats(21, 37)), is_symmetric=is_symmetric, **options)
    assert [node.op_type for node in model.graph.node] == ["GatherBlockQuantized"]
    index = np.array([[20, 0], [-2, 7]])
    function = ct.onnx.load(model, mode="compile" if is_symmetric else "interpret")
    assert_agree(function(index), run_in_onnxruntime(model, [index]))
    with pytest.raises(IndexError):
        function(index + 30)


@pytest.mark.parametrize("bits", [2, 4, 8])
@pytest.mark.parametrize("has_zeros", [False, True])
def test_tables_of_bytes(bits, has_zeros):
    packed, scales, index = bytes_of(7, 6 * bits), floats(7, 3), np.int32([6, 1])
    zeros = bytes_of(7, -(-3 * bits // 8)) if has_zeros else None
    options = {"domain": MICROSOFT, "bits": bits, "block_size": 16}
    model, _ = one_node("GatherBlockQuantized", [packed, index, scales, zeros], **options)
    centres = fields(zeros, bits)[:, :3, None] if has_zeros else 2 ** (bits - 1)
    table = (fields(packed, bits).reshape(7, 3, 16) - centres) * scales[..., None]
    expected = np.float32(table.reshape(7, 48)[index])
    assert_agree(ct.onnx.load(model, mode="interpret")(scales), [expected])


@pytest.mark.parametrize(
    ("kind", "low", "high"), [("INT2", -2, 2), ("INT4", -8, 8), ("INT8", -128, 128)]
)
@pytest.mark.parametrize("block", [3, 4, 100])
def test_signed_blocks_of_any_length(kind, low, high, block):
    blocks = -(-10 // block)
    codes, zeros = RNG.integers(low, high, (10, 3)), RNG.integers(low, high, (blocks, 3))
    text = f"""g (float[10] x) => (float[10, 3] w, float[3] y) {{
        w = DequantizeLinear <axis = 0, block_size = {block}> (q, s, z)  y = MatMul(x, w) }}"""
    model = parse(text, 25, s=(scales := floats(blocks, 3)))
    for name, values in {"q": codes, "z": zeros}.items():
        dtype = onnx.helper.tensor_dtype_to_np_dtype(getattr(onnx.TensorProto, kind))
        model.graph.initializer.append(onnx.numpy_helper.from_array(values.astype(dtype), name))
    rows, x = np.arange(10) // block, floats(10)
    weights = (codes - zeros[rows]) * scales[rows]
    expected = [np.float32(weights), np.float32(x @ weights)]
    assert_agree(ct.onnx.load(model, mode="interpret")(x), expected)
