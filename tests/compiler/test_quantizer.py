"""`to_int8`, against the float function and against ONNX Runtime's run of its export."""

import numpy as np
import onnxruntime
import pytest

import croton as ct
from croton import nn


def distance(got, wanted):
    return np.linalg.norm(got - wanted) / np.linalg.norm(wanted)


def trained_norm(rng, channels):
    given = {
        "weight": rng.normal(size=channels),
        "bias": rng.normal(size=channels),
        "running_mean": rng.normal(size=channels) / 4,
        "running_var": rng.uniform(0.2, 2, channels),
    }
    return nn.BatchNorm.from_params(
        **{name: each.astype("float32") for name, each in given.items()}
    )


def residual_network(rng, batch):
    ct.random.seed(0)
    x = ct.tensor("image", (batch, 3, 12, 12), "float32")
    first = ct.relu(trained_norm(rng, 8)(nn.Conv2d(3, 8, 3, padding=1)(x)))
    inner = ct.clip(nn.Conv2d(8, 8, 3, padding=1, groups=8)(first), 0, 6)
    both = ct.relu(first + trained_norm(rng, 8)(nn.Conv2d(8, 8, 1, bias=False)(inner)))
    pooled = ct.avg_pool(ct.max_pool(both, 2), 2)
    return ct.function([x], {"scores": nn.Linear(72, 10)(nn.Flatten()(pooled))})


@pytest.mark.parametrize("rounding", ["tflite", "onnx"])
@pytest.mark.parametrize("batch", [4, "batch"])
def test_a_network_stays_near_and_reports_its_error(rng, batch, rounding, tmp_path):
    f = residual_network(rng, batch)
    samples = rng.normal(size=(6, 4, 3, 12, 12)).astype("float32")
    quantized, report = ct.to_int8(f, samples, rounding=rounding)
    got, wanted = (np.stack([g(x)["scores"] for x in samples]) for g in (quantized, f))
    assert distance(got, wanted) < 0.03
    assert report.layers[-1].error == pytest.approx(distance(got, wanted), rel=1e-3)
    assert [layer.name.split()[0] for layer in report.layers[:2]] == ["image", "relu"]
    assert all(0 < layer.own_error <= layer.error * 1.01 for layer in report.layers)
    assert len(str(report).splitlines()) == 1 + len(report.layers) == 8
    assert not quantized.shared and "float32[" not in quantized.explain().split("buffers:")[1]

    quantized.save(tmp_path / "q.croton")
    again = ct.load(tmp_path / "q.croton", mode="interpret")(samples[0])["scores"]
    np.testing.assert_array_equal(again, got[0])
    ct.onnx.save(quantized, tmp_path / "q.onnx")
    precise = onnxruntime.SessionOptions()
    precise.add_session_config_entry("session.x64quantprecision", "1")
    for options in (None, precise):
        onnxruntime.InferenceSession(tmp_path / "q.onnx", options)
    # Its fused kernels saturate on some processors, so the plain operators are the oracle.
    plain = onnxruntime.SessionOptions()
    plain.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    session = onnxruntime.InferenceSession(tmp_path / "q.onnx", plain)
    assert distance(session.run(None, {"image": samples[0]})[0], got[0]) < 0.02


def test_integer_inputs_and_outputs(rng):
    f = residual_network(rng, 1)
    samples = rng.normal(size=(20, 1, 3, 12, 12)).astype("float32")
    floats, _ = ct.to_int8(f, samples)
    integers, report = ct.to_int8(f, samples, integer_io=True)
    (taken,), (given,) = report.inputs, report.outputs
    steps = np.clip(np.round(samples[0] / np.float32(taken.scale)) + taken.zero_point, -128, 127)
    scores = integers(image=steps.astype("int8"))["scores"]
    assert scores.dtype == np.int8 and "float" not in integers.explain()
    expected = floats(samples[0])["scores"]
    np.testing.assert_allclose(
        (scores.astype(int) - given.zero_point) * given.scale, expected, 1e-6
    )


@pytest.mark.parametrize(
    "model",
    [
        lambda x, w: (w.T @ x.T).T - 0.5,
        lambda x, w: ct.softmax(2 - x @ w / np.linspace(-3, -1, 24, dtype="float32")),
        lambda x, w: (x @ w) * ct.sigmoid(x @ (w / 2)),
        lambda x, w: ct.gelu(x @ w) @ w.T + x,
        lambda x, w: ct.einsum("nk,khd->nhd", x, w.reshape(16, 4, 6)) + 1,
        lambda x, w: ct.conv_transpose(x.reshape(-1, 4, 2, 2), w.reshape(4, 6, 4, 4), stride=2) + 1,
        lambda x, w: ct.concat([ct.relu(x @ w), ct.tanh(x @ w)], axis=1)[:, 12:36] @ w.T,
        lambda x, w: x @ (w * 1e-12) + np.arange(24, dtype="float32"),
        lambda x, w: x @ (w * 0) + 1,
    ],
)
def test_other_kinds_of_layer(rng, model):
    x = ct.tensor("x", (50, 16), "float32")
    f = ct.function([x], model(x, ct.shared(rng.normal(size=(16, 24)).astype("float32") / 4)))
    sample = rng.normal(size=x.shape).astype("float32")
    quantized, _ = ct.to_int8(f, [(sample,)])
    assert distance(quantized(sample), f(sample)) < 0.05
    assert "contract to float32" not in quantized.explain()


def test_grids_from_training_are_kept(rng):
    x, w = (
        ct.tensor("x", (30, 16), "float32"),
        ct.shared(rng.normal(size=(16, 8)).astype("float32")),
    )
    steps = ct.shared(rng.uniform(0.2, 0.4, 8).astype("float32"))
    y = ct.fake_quantize(x, 0.25, 3) @ ct.fake_quantize(w, steps, axis=1)
    f = ct.function([x], ct.fake_quantize(ct.relu(y), 0.37, 0, dtype="uint8"))
    sample = rng.normal(size=x.shape).astype("float32")
    quantized, report = ct.to_int8(f, [sample])
    grids = [(round(layer.scale, 6), layer.zero_point) for layer in report.layers]
    assert grids == [(0.25, 3), (0.37, -128)]
    assert np.mean(quantized(sample) == f(sample)) > 0.98


def test_refusals(rng):
    x, w = ct.tensor("x", (2, 4), "float32"), ct.shared(np.ones((4, 4), "float32"))
    f, sample = ct.function([x], x @ w), np.ones((2, 4), "float32")
    for function, samples, message in [
        (f, [], "at least one sample"),
        (f, [(sample, sample)], "one array per input"),
        (f, [sample[:1]], "shape"),
        (f, [sample * np.nan], "x is not always finite"),
        (ct.function([x], x + 1), [sample], "no product or convolution"),
        (ct.function([x], x @ w, {w: w + 1}), [sample], "only predicts"),
    ]:
        with pytest.raises((ct.Error, TypeError), match=message):
            ct.to_int8(function, samples)


def test_a_trained_weight_may_be_the_least_byte():
    x, w = ct.tensor("x", (1, 2), "float32"), ct.shared(np.float32([[-2], [0.01]]))
    y = ct.fake_quantize(x, 1.0) @ ct.fake_quantize(w, 0.01)
    f = ct.function([x], ct.fake_quantize(y, 0.01))
    quantized, _ = ct.to_int8(f, [np.float32([[1, 1]])])
    np.testing.assert_allclose(quantized(np.float32([[1, 120]])), [[-0.08]], 1e-5)


def test_an_unused_input_becomes_integers_too():
    u, x = ct.tensor("u", (3,), "float32"), ct.tensor("x", (1, 2), "float32")
    f = ct.function([u, x], x @ np.float32([[1], [2]]))
    sample = np.ones(3, "float32"), np.ones((1, 2), "float32")
    quantized, report = ct.to_int8(f, [sample], integer_io=True)
    assert [each.dtype for each in quantized.inputs] == ["int8", "int8"]
    assert [each.name for each in report.inputs] == ["u", "x"]
