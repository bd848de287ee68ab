"""The `croton` command on ONNX models."""

from pathlib import Path

import numpy as np
import onnx
import pytest
from command import croton
from emitted import build_and_run
from onnx_helpers import assert_agree, parse, run_in_onnxruntime

X = np.linspace(-1, 2, 12, dtype="float32").reshape(4, 3)
W = np.float32([[1, 2], [3, 4], [5, -6]])


@pytest.fixture(autouse=True)
def models(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    layer = "g (float[batch, 3] x) => (float[batch, 2] y) { h = MatMul(x, w) y = Relu(h) }"
    onnx.save(parse(layer, w=W), "m.onnx")
    onnx.save(parse("g (float[] x, int64[2] s) => (float[] y) { y = Reshape(x, s) }"), "open.onnx")
    np.save("x.npy", X)


def test_run_inspect_and_emit():
    croton("run", "m.onnx", "-i", "x.npy", "-o", "y.npy")
    assert_agree(np.load("y.npy"), [np.maximum(X @ W, 0)])
    shown = croton("inspect", "m.onnx")
    assert "x: float32[batch, 3]" in shown and "w: float32[3, 2]" in shown
    croton("emit", "m.onnx", "--name", "layer", "--output", "out", "--self-test", "-i", "x.npy")
    build_and_run(Path("out"), "-DLAYER_SELF_TEST", "layer.c")


def test_convert_goes_both_ways():
    croton("convert", "m.onnx", "m.croton")
    croton("convert", "m.croton", "--output", "again.onnx")
    onnx.checker.check_model("again.onnx", full_check=True)
    assert_agree(run_in_onnxruntime("again.onnx", [X]), [np.maximum(X @ W, 0)])
    assert "must end in .croton, .onnx or .tflite" in croton("convert", "m.onnx", "m.txt", status=2)


def test_shapes_and_constants():
    np.save("s.npy", [-1, 2])
    assert "rank is not stated" in croton("inspect", "open.onnx", status=1)
    fixed = ["--shape", "x=rows,3", "--constant", "s=s.npy"]
    croton("run", "open.onnx", *fixed, "-i", "x.npy", "-o", "y.npy")
    assert_agree(np.load("y.npy"), [X.reshape(-1, 2)])
    assert "neither a size nor a name" in croton("inspect", "m.onnx", "--shape", "x=-1,3", status=2)
    assert "only for a .onnx file" in croton("inspect", "m.croton", *fixed, status=2)


def test_a_damaged_model_is_a_failure():
    Path("m.onnx").write_bytes(Path("m.onnx").read_bytes()[:40])
    assert "'m.onnx' is not a valid ONNX model" in croton("inspect", "m.onnx", status=1)
