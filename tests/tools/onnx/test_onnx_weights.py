"""The shared values of an imported model are its weights, so that training leaves the rest."""

import io

import numpy as np
import onnx
import pytest
from command import croton
from onnx_helpers import assert_agree, parse, run_in_onnxruntime

import croton as ct

X = np.linspace(-1, 2, 9, dtype="float32").reshape(3, 3)
ROW, ONE = np.float32([1, 2, 3]), np.float32([0.5])


def model_of(nodes, **initializers):
    return parse(f"g (float[3, 3] x) => (float[] y) {{ {nodes} }}", **initializers)


def names(function):
    return sorted(value.name for value in function.shared)


def attention(scale):
    nodes = """q = MatMul(x, w)  k = Transpose(x)  raw = MatMul(q, k)  scaled = Mul(raw, scale)
               scores = Add(scaled, mask)  p = Softmax(scores)  y = MatMul(p, x)"""
    return model_of(nodes, w=X / 2, scale=scale, mask=np.triu(X * 0 - 1e4, 1))


@pytest.mark.parametrize("scale", [ONE[0], ONE, ONE[None]])
def test_fine_tuning_changes_the_weights_alone(scale):
    f = ct.onnx.load(attention(scale), mode="interpret")
    (w,) = f.shared
    loss = ct.mean(f.outputs[0] ** 2)
    ct.function(f.inputs, loss, {w: w - ct.grad(loss, w)}, mode="interpret")(X)
    assert np.abs(w.get_value() - X / 2).max() > 1e-3
    expected = attention(scale)
    expected.graph.initializer[0].CopyFrom(onnx.numpy_helper.from_array(w.get_value(), "w"))
    assert_agree(f(X), run_in_onnxruntime(expected, [X]))


BRANCH = """on = Constant <value = bool {1}> ()
  y = If(on) <then_branch = p () => (float[] u) { u = Div(x, a) },
              else_branch = q () => (float[] v) { v = Neg(x) }>"""
FUNCTION = """g (float[3, 3] x) => (float[] y) { y = local.Layer(x, w, a) }
  <domain: "local", opset_import: ["" : 20]>
  Layer (p, q, r) => (s) { t = MatMul(p, q) s = Mul(t, r) }"""


@pytest.mark.parametrize(
    ("model", "weights"),
    [
        (model_of("p = Pow(x, a) y = Add(p, b)", a=np.float32(2), b=np.float32(1e-5)), []),
        (model_of("y = Clip(x, a, b)", a=np.float32(0), b=np.float32(1)), []),
        (model_of("c = Cast <to = 1> (a) u = Unsqueeze(c, at) y = Mul(x, u)", a=2.0, at=[0]), []),
        (model_of(BRANCH, a=ONE), []),
        (parse(FUNCTION, w=X, a=ONE), ["w"]),
        (model_of("y = BatchNormalization(x, a, b, c, d)", a=ROW, b=ROW, c=ROW, d=ROW), ["a", "b"]),
        (model_of("q = QuantizeLinear(x, a) y = DequantizeLinear(q, a)", a=ROW), []),
        (model_of("h = Mul(x, a) y = Add(h, b)", a=ROW, b=ROW * -1e5), ["a", "b"]),
        (model_of("h = MatMul(x, w) y = Add(b, h)", w=ROW[:, None], b=ONE), ["b", "w"]),
        (model_of("y = Gemm(x, w, b)", w=ROW[:, None], b=ONE), ["b", "w"]),
        (model_of("h = MatMul(x, x) y = Add(h, b)", b=ONE), []),
        (model_of("y = PRelu(x, a)", a=ONE), ["a"]),
        (model_of("y = Mul(x, weight)", weight=ONE), ["weight"]),
    ],
)
def test_the_use_of_an_initialiser_decides(model, weights):
    f = ct.onnx.load(model, mode="interpret")
    assert names(f) == weights
    assert_agree(f(X), run_in_onnxruntime(model, [X]))


def test_a_scalar_can_be_taken_for_a_weight_and_stays_one():
    f = ct.onnx.load(attention(ONE), shared=["scale"])
    file = io.BytesIO()
    ct.onnx.save(f, file)
    assert names(f) == names(ct.onnx.load(file.getvalue())) == ["scale", "w"]
    with pytest.raises(ct.Error, match="shared 'gain': no float initialiser has that name"):
        ct.onnx.load(attention(ONE), shared=["gain"])


def test_the_command_trains_the_weights_alone(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    onnx.save(attention(ONE), "m.onnx")
    np.save("x.npy", X)
    train = ["train", "m.onnx", "-i", "x.npy", "--target", "x.npy"]
    croton(*train, "-o", "plain")
    croton(*train, "-o", "more", "--shared", "scale")
    assert names(ct.load("plain/model.croton")) == ["w"]
    assert names(ct.load("more/model.croton")) == ["scale", "w"]
