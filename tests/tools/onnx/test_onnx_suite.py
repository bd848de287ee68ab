"""ONNX's own tests: each passes or is refused, but for nine that docs/onnx.md explains."""

import re
import unittest

import numpy as np
import onnx.backend.test
import pytest
from folders import ROOT
from onnx_helpers import run_in_onnxruntime
from onnx_suite import DATA, NOISY, assert_same, cases, read_case, run_cases

import croton as ct
from croton import _core

MANUAL = ROOT / "docs/onnx.md"
# Their files disagree with ONNX Runtime, which Croton follows.
DISPUTED = [
    "test_maxunpool_export_with_output_shape",
    *(f"test_qlinearmatmul_{rank}D_int8_float{bits}" for rank in (2, 3) for bits in (16, 32)),
    *(f"test_resize_downsample_scales_{mode}_align_corners" for mode in ("cubic", "linear")),
]


def backend(mode):
    return lambda model, inputs: ct.onnx.backend.prepare(model, mode=mode).run(inputs)


def test_every_node_test_passes_or_is_refused():
    passed, refused, failed = run_cases(cases(), backend("interpret"))
    assert [name for name in failed if name not in NOISY] == DISPUTED
    assert refused.keys().isdisjoint(NOISY)
    stated = f"{len(set(passed) - set(NOISY)):,} of the {len(cases()):,} node tests"
    assert stated in " ".join(MANUAL.read_text().split())
    for name, message in refused.items():
        assert re.search("not supported|supported from opset|must be known", message), name


@pytest.mark.parametrize("name", NOISY)
def test_noisy_cases_against_numpy_in_float64(name):
    model, inputs, _ = read_case(DATA / "node" / name)
    exact = np.fft.ifft(inputs[0].astype("float64") @ [1, 1j], axis=1)
    for value in (model.graph.input[0], model.graph.output[0]):
        value.type.tensor_type.elem_type = onnx.TensorProto.DOUBLE
    (found,) = backend("interpret")(model, [inputs[0].astype("float64"), *inputs[1:]])
    np.testing.assert_allclose(found, np.stack([exact.real, exact.imag], axis=-1), atol=1e-13)


@pytest.mark.parametrize("name", ["2D_int8_float32", "3D_int8_float32"])
def test_int8_products_saturate_as_in_onnxruntime(name):
    model, inputs, _ = read_case(DATA / "node" / f"test_qlinearmatmul_{name}")
    assert_same([ct.onnx.load(model, mode="interpret")(*inputs)], run_in_onnxruntime(model, inputs))


@pytest.mark.parametrize("kind", ["simple", "pytorch-converted", "pytorch-operator"])
def test_whole_models(kind):
    passed, refused, failed = run_cases(cases(kind), backend("interpret"))
    assert failed == {}
    assert len(passed) > len(refused)


def test_a_sample_compiled():
    passed, _, failed = run_cases(np.random.default_rng(0).choice(cases(), 120), backend("compile"))
    assert failed.keys() <= {*NOISY, *DISPUTED}
    assert len(passed) > 90


def with_run_time_sizes(model, inputs):
    """Opens every size but 1, and fixes small integer inputs, which may be shapes or axes."""
    shapes, constants, arguments = {}, {}, []
    for declared, value in zip(model.graph.input, inputs, strict=True):
        if (
            not declared.type.HasField("tensor_type")
            or value.dtype.isbuiltin != 1
            or value.dtype == object
        ):
            raise ct.Error("cannot import the model: it needs the backend")
        declared.type.tensor_type.ClearField("shape")
        if value.size <= 8 and value.ndim < 2 and (arguments or value.dtype.kind != "f"):
            constants[declared.name] = value
        else:
            shapes[declared.name] = [1 if n == 1 else None for n in value.shape]
            arguments.append(value)
    results = ct.onnx.load(model, shapes=shapes, constants=constants, mode="interpret")(*arguments)
    if isinstance(results, ct.Array):
        results = np.asarray(results).astype("bfloat16")
    return results if isinstance(results, list) else [results]


def test_node_tests_with_run_time_sizes():
    incomparable = re.compile("|".join(["bernoulli", "training_dropout", *NOISY, *DISPUTED]))
    folders = [folder for folder in cases() if not incomparable.search(folder.name)]
    passed, _, failed = run_cases(folders, with_run_time_sizes)
    assert failed == {}
    assert len(passed) > 1300


def test_node_tests_whose_shapes_are_inputs_need_no_constants():
    kinds = "affine_grid|center_crop|col2im|constantofshape|expand|onehot|range|reshape|resize|tile"
    kinds += "|slice_default_axes|split_(?!to)|top_k|upsample|(blackman|hamming|hann)window|melw"
    names = re.compile(f"test_({kinds}|(constant|edge|reflect|wrap)_pad$)")
    left_out = re.compile("|".join(["expanded", *DISPUTED]))
    folders = [f for f in cases() if names.match(f.name) and not left_out.search(f.name)]

    def run(model, inputs):
        results = ct.onnx.load(model, mode="interpret")(*inputs)
        return results if isinstance(results, list) else [results]

    passed, refused, failed = run_cases(folders, run)
    assert (refused, failed) == ({}, {})
    assert len(passed) > 90


def test_onnxs_runner_takes_the_backend():
    suite = onnx.backend.test.BackendTest(ct.onnx.backend, __name__).test_cases[
        "OnnxBackendNodeModelTest"
    ]
    names = ["add", "castlike_FLOAT_to_BFLOAT16", "loop13_seq", "reshape_one_dim", "top_k"]
    result = unittest.TestResult()
    unittest.TestSuite(suite(f"test_{name}_cpu") for name in names).run(result)
    assert (result.testsRun, result.errors, result.failures, result.skipped) == (5, [], [], [])


def test_the_backend_specialises_on_deciding_values_at_each_call():
    model, (data, _), _ = read_case(DATA / "node/test_reduce_sum_keepdims_example")
    prepared = ct.onnx.backend.prepare(model, mode="interpret")
    for scale, axis in enumerate([1, 2, 1]):
        outputs = prepared.run({"axes": np.array([axis]), "data": data * scale})
        assert_same(outputs["reduced"], (data * scale).sum(axis, keepdims=True))
    with pytest.raises(ct.Error, match=r"takes \['data', 'axes'\], but got 1"):
        prepared.run([data])
    with pytest.raises(ct.DeviceError):
        ct.onnx.backend.prepare(model, "TPU")


def test_run_node():
    node = onnx.helper.make_node("Clip", ["x", "", "top"], ["y"])
    x = np.float32([1, 5])
    assert_same(ct.onnx.backend.run_node(node, [x, np.float32(2)]), [np.float32([1, 2])])


def test_the_manual_has_the_table_of_operators():
    table = _core.onnx_operator_table()
    assert MANUAL.read_text().endswith(table), "end it with croton._core.onnx_operator_table()"
