"""A loaded model's inputs, outputs and weights, and what loading refuses."""

import io
import subprocess
import sys

import numpy as np
import pytest
from ai_edge_litert import schema_py_generated as schema
from tflite_helpers import (
    RELU6,
    SAME,
    VALID,
    Slot,
    assert_same,
    ints,
    model_of,
    operator,
    operators_in,
    packed,
    random_arguments,
    run_in_litert,
    stored,
    unpacked,
)
from tflite_models import steps

import croton as ct

RNG = np.random.default_rng(0)
WEIGHTS = RNG.standard_normal((3, 4)).astype("float32")


def dense(weights=None, batch=None):
    inputs = [Slot((batch, 4)), weights or stored(WEIGHTS), stored(np.zeros(3, "float32"))]
    return model_of(operator("FULLY_CONNECTED", inputs, Slot((batch, 3)), "FullyConnected"))


def mobile_network():
    """Residual blocks, in which a step that one layer loses would grow."""
    operators = []

    def then(name, inputs, scale, zero, options=None, **fields):
        operators.append(operator(name, inputs, Slot((), "int8", (scale, zero)), options, **fields))
        return operators[-1].outputs[0]

    def layer(name, x, shape, axis, scale, zero, options, **fields):
        scales = RNG.uniform(0.5, 1.5, shape[axis]) / 50 / (np.prod(shape) / shape[axis]) ** 0.5
        offsets = RNG.integers(-900, 900, shape[axis])
        # A dead channel, as converters write it.
        scales[0], offsets[0] = 2e-9, 2**30 + 128
        kernel = stored(RNG.integers(-127, 128, shape), "int8", (scales, 0, axis))
        bias = stored(offsets, "int32", (scales * x.grid[0], 0))
        return then(name, [x, kernel, bias], scale, zero, options, **fields)

    x = Slot((None, 12, 12, 3), "int8", (1 / 64, -7))
    x = layer("CONV_2D", x, (8, 3, 3, 3), 0, 0.04, 3, "Conv2D", **steps(2, 2))
    for _ in range(3):
        y = layer(
            "CONV_2D", x, (16, 1, 1, 8), 0, 6 / 255, -128, "Conv2D", **steps(1, 1, VALID, RELU6)
        )
        fields = steps(1, 1, SAME) | {"depthMultiplier": 1}
        y = layer("DEPTHWISE_CONV_2D", y, (1, 3, 3, 16), 3, 0.06, 9, "DepthwiseConv2D", **fields)
        y = then("HARD_SWISH", [y], 0.03, -110)
        gate = then("MEAN", [y, ints(1, 2)], 0.02, -100, "Reducer", keepDims=True)
        y = then("MUL", [y, then("LOGISTIC", [gate], 1 / 256, -128)], 0.025, -110, "Mul")
        y = layer("CONV_2D", y, (8, 1, 1, 16), 0, 0.05, -4, "Conv2D", **steps(1, 1))
        x = then("ADD", [x, y], 0.07, 2, "Add")
    x = then("RESHAPE", [x, ints(-1, 288)], *x.grid)
    x = layer("FULLY_CONNECTED", x, (10, 288), 0, 0.1, 5, "FullyConnected")
    then("SOFTMAX", [x], 1 / 256, -128, "Softmax", beta=0.5)
    return model_of(*operators)


def test_a_whole_int8_model_is_exact_and_is_saved_as_it_was():
    model = mobile_network()
    f = ct.tflite.load(model, dynamic=True)
    ct.tflite.save(f, again := io.BytesIO())
    arguments = random_arguments(model, RNG, dynamic=200)
    (expected,) = run_in_litert(model, arguments)
    assert np.isin(expected, [-128, 127]).mean() < 0.5
    assert_same(f(*arguments), expected)
    assert_same(run_in_litert(again.getvalue(), arguments), expected)
    assert set(operators_in(again.getvalue())) == set(operators_in(model))
    assert f.shared == []


def test_sizes_are_the_files_unless_asked():
    def shape_with(**options):
        return [str(size) for size in ct.tflite.load(dense(), **options).inputs[0].shape]

    assert shape_with() == ["1", "4"]
    assert shape_with(dynamic=True) == ["batch", "4"]
    assert shape_with(shapes={"t0": ("n", 4)}) == ["n", "4"]
    with pytest.raises(ct.ShapeError, match=r"which \[2, 5\] does not fit"):
        shape_with(shapes={"t0": (2, 5)})
    with pytest.raises(ct.Error, match="no input 'x'; it has 't0'"):
        shape_with(shapes={"x": (2, 4)})


def test_float_weights_are_shared_and_can_be_trained():
    f = ct.tflite.load(dense(batch=2), mode="interpret")
    weights, bias = sorted(f.shared, key=lambda each: each.name)
    np.testing.assert_array_equal(weights.get_value(), WEIGHTS)
    slope = ct.function(f.inputs, ct.grad(f.outputs[0].sum(), bias), mode="interpret")
    np.testing.assert_array_equal(slope(np.ones((2, 4), "float32")), [2, 2, 2])


@pytest.mark.parametrize("bits", [8, 4])
def test_integer_weights_of_a_float_layer(bits):
    whole, scales = RNG.integers(-7, 8, (3, 4), "int8"), np.float32([0.1, 0.2, 0.3])
    tables = unpacked(dense(stored(whole, grid=(scales, 0)), 2))
    if bits == 4:
        tables.subgraphs[0].tensors[1].type = schema.TensorType.INT4
        halves = whole.reshape(-1, 2).view("uint8") & 15
        tables.buffers[1].data = halves[:, 0] | halves[:, 1] << 4
    x = RNG.standard_normal((2, 4)).astype("float32")
    found = ct.tflite.load(packed(tables), mode="interpret")(x)
    assert_same(found, x @ (whole.T * scales))
    # LiteRT also rounds the input to 8 bits.
    reach = np.abs(x).max() / 254 * np.abs(whole.T * scales).sum(axis=0).max()
    np.testing.assert_allclose(found, run_in_litert(packed(tables), [x])[0], atol=reach)


def test_bytes_that_follow_the_tables():
    tables = unpacked(dense())
    tables.buffers[1].data, tables.buffers[1].offset, tables.buffers[1].size = None, 4096, 48
    model = packed(tables).ljust(4096, b"\0") + WEIGHTS.tobytes()
    assert_same(ct.tflite.load(model, mode="interpret")(np.ones((1, 4), "f")), WEIGHTS.sum(1)[None])
    with pytest.raises(ct.FormatError, match="buffer 1 lies beyond the end"):
        ct.tflite.load(model[:-1])


def test_scales_and_inner_tensors(tmp_path):
    x, y = Slot((4,), "uint8", (0.5, 100)), Slot((4,), "uint8", (0.25, 3))
    path = tmp_path / "m.tflite"
    path.write_bytes(model_of(operator("RELU", [x], y), operator("Detect", [y], Slot())))
    assert ct.tflite.scales(path) == {"t0": (0.5, 100), "t1": (0.25, 3)}
    f = ct.tflite.load(path, outputs=["t1"], mode="interpret")
    assert list(f(np.uint8([0, 100, 101, 255]))) == [3, 3, 5, 255]
    with pytest.raises(ct.Error, match="no tensor 'other'"):
        ct.tflite.load(path, outputs=["other"])


def test_one_error_names_every_refused_operator():
    x, a, b, c, d, e = (Slot((2, 3)) for _ in range(6))
    shape, words = Slot((2,), "int32"), Slot((2,), "string")
    model = model_of(
        operator("UNIQUE", [x], a),
        operator("UNIQUE", [a], b),
        operator("My\nOwn", [b], c),
        operator("RESHAPE", [x, shape], d),
        operator("NEG", [words], e),
        inputs=[x, shape, words],
        outputs=[c, d, e],
    )
    with pytest.raises(ct.Error) as caught:
        ct.tflite.load(model)
    assert [line.strip() for line in str(caught.value).splitlines()[1:]] == [
        "the input 't2': it has the type string",
        "UNIQUE for 't3' and 1 more: it is not supported",
        r"the custom operator 'My\x0aOwn' for 't5': it is not supported",
        "RESHAPE for 't6': input 1 must not depend on data",
        "NEG for 't7': one of its tensors has the type string",
    ]


@pytest.mark.parametrize(
    ("path", "value", "message"),
    [
        ("version", 4, "version 4"),
        ("subgraphs", [], "no graph"),
        ("graph.outputs", [9], "refers to tensor 9"),
        ("graph.inputs", [], "nothing has given it a value"),
        ("operator.opcodeIndex", 5, "operator code 5"),
        ("operator.inputs", [0, -2], "tensor -2"),
        ("weights.buffer", 7, "buffer 7"),
        ("weights.shape", [3, 2**30], "has 12 bytes, but int8"),
        ("weights.shape", [3, -4], "negative size"),
        ("weights.shape", [1] * 65, "limit of 64 axes"),
        ("grid.scale", [1.0, np.nan, 1.0], "the scale nan"),
        ("grid.zeroPoint", [0, 0], "3 scales, but 2 zero points"),
        ("grid.zeroPoint", [0, 0, 300], "zero point 300"),
        ("grid.quantizedDimension", 1, "3 scales for axis 1"),
    ],
)
def test_a_file_that_contradicts_itself(path, value, message):
    tables = unpacked(dense(stored(np.ones((3, 4)), "int8", ([1, 2, 3], 0))))
    graph = tables.subgraphs[0]
    weights = graph.tensors[1]
    owners = {"": tables, "graph": graph, "operator": graph.operators[0], "weights": weights}
    owner, _, field = path.rpartition(".")
    setattr((owners | {"grid": weights.quantization})[owner], field, value)
    with pytest.raises(ct.FormatError, match=f"not a valid TFLite model: .*{message}"):
        ct.tflite.load(packed(tables))


def test_a_truncated_file(tmp_path):
    model = dense()
    for length in range(len(model) - 4):
        with pytest.raises(ct.FormatError):
            ct.tflite.load(model[:length])
    (tmp_path / "m.tflite").write_bytes(b"")
    with pytest.raises(ct.FormatError, match=r"m\.tflite' is not a valid TFLite model"):
        ct.tflite.load(tmp_path / "m.tflite")


def test_the_limit_on_shared_parts():
    tables = unpacked(dense(stored(np.zeros((2**16, 4), "float32"))))
    tables.subgraphs[0].tensors += tables.subgraphs[0].tensors[1:2] * 120
    with pytest.raises(ct.FormatError, match="unfolds to more than the limit"):
        ct.tflite.load(packed(tables))


def test_the_limits_on_loops():
    x, y, goes_on = Slot((1,)), Slot((2,)), Slot((), "bool")
    fields = {"condSubgraphIndex": 1, "bodySubgraphIndex": 2}
    loop = operator("WHILE", [x], y, "While", **fields)
    test = [operator("LOGICAL_NOT", [stored(False)], goes_on)], [x], [goes_on]
    with pytest.raises(ct.FormatError, match="nest deeper than the limit of 16"):
        ct.tflite.load(model_of(loop, bodies=[test, ([loop], [x], [y])]))
    # Its carry changes shape, so it is unrolled, and it never ends.
    unused = [operator("NEG", [x], Slot())] * 500
    step = [*unused, operator("FILL", [ints(2), stored(0, "float32")], y)], [x], [y]
    with pytest.raises(ct.FormatError, match="unroll to more than the limit"):
        ct.tflite.load(model_of(loop, bodies=[test, step]))


def test_the_command_reads_and_writes_it(tmp_path):
    def croton(*words):
        command = [sys.executable, "-m", "croton", *words]
        return subprocess.run(command, cwd=tmp_path, text=True, capture_output=True)

    (tmp_path / "m.tflite").write_bytes(dense())
    assert croton("convert", "m.tflite", "m.onnx", "--shape", "t0=n,4").returncode == 0
    assert croton("convert", "m.onnx", "again.TFLite").returncode == 0
    x = RNG.standard_normal((5, 4)).astype("float32")
    assert_same(run_in_litert((tmp_path / "again.TFLite").read_bytes(), [x]), x @ WEIGHTS.T)
    assert (
        "only for a .onnx file" in croton("convert", "m.tflite", "m.onnx", "--shared", "w").stderr
    )
