"""ONNX's own tests, read from the installed package."""

import re
from pathlib import Path

import numpy as np
import onnx
from onnx import numpy_helper

import croton as ct

DATA = Path(onnx.__file__).parent / "backend/test/data"

# Their files hold 1.9e-7, the rounding error of one FFT, where the answer is 0 and 1e-7 is allowed.
# An FFT matches them or not by whether the processor fuses its multiplications.
NOISY = ["test_dft_inverse", "test_dft_inverse_opset19"]


def cases(kind="node"):
    return sorted(path.parent for path in (DATA / kind).glob("*/model.onnx"))


def _read(path, declared):
    kinds = {
        "sequence_type": (onnx.SequenceProto, numpy_helper.to_list),
        "optional_type": (onnx.OptionalProto, numpy_helper.to_optional),
        "tensor_type": (onnx.TensorProto, numpy_helper.to_array),
    }
    message, convert = kinds[declared.type.WhichOneof("value")]
    return convert(message.FromString(path.read_bytes()))


def read_case(folder):
    """The model, its inputs and its expected outputs."""
    model = onnx.load(folder / "model.onnx")
    graph, data = model.graph, folder / "test_data_set_0"
    initialized = {tensor.name for tensor in graph.initializer}
    inputs = [value for value in graph.input if value.name not in initialized]
    return (
        model,
        [_read(data / f"input_{i}.pb", value) for i, value in enumerate(inputs)],
        [_read(data / f"output_{i}.pb", value) for i, value in enumerate(graph.output)],
    )


def assert_same(found, expected):
    """With the tolerances of ONNX's own runner."""
    if isinstance(expected, list | tuple):
        for pair in zip(found, expected, strict=True):
            assert_same(*pair)
    elif expected is None:
        assert found is None
    else:
        assert (found.dtype, found.shape) == (expected.dtype, expected.shape)
        if expected.dtype.kind in "biu":
            np.testing.assert_array_equal(found, expected)
        else:
            rtol = 2**-6 if expected.dtype.name == "bfloat16" else 1e-3
            np.testing.assert_allclose(
                found.astype("float64"), expected.astype("float64"), rtol=rtol, atol=1e-7
            )


def run_cases(folders, run):
    """The names that pass, and the messages of those that are refused and of those that fail."""
    passed, refused, failed = [], {}, {}
    for folder in folders:
        model, inputs, expected = read_case(folder)
        try:
            assert_same(run(model, inputs), expected)
            passed.append(folder.name)
        except (ct.Error, AssertionError) as error:
            is_refusal = re.search(
                "cannot import the model:|not supported by the backend", str(error)
            )
            (refused if is_refusal else failed)[folder.name] = str(error)
    return passed, refused, failed
