"""quantize, dequantize and fake_quantize, and the integer forms of graphs made from them."""

import re

import numpy as np
import pytest
import torch

import croton as ct

MODES = ["interpret", "compile"]


def evaluate(y, mode="compile"):
    return ct.function([], y, mode=mode)()


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("dtype", ["int8", "uint8", "int16", "uint16"])
def test_rounding_and_saturation(dtype, mode):
    values = np.array([0.25, 0.75, -0.25, -0.75, 0.2499, 1e9, -1e9, np.inf, -np.inf], "float32")
    x, ends = ct.shared(values), np.iinfo(dtype)
    for rounding, near in [("onnx", [0, 2, 0, -2, 0]), ("tflite", [1, 2, -1, -2, 0])]:
        got = evaluate(ct.quantize(x, 0.5, 5, dtype=dtype, rounding=rounding), mode)
        expected = np.array([step + 5 for step in near] + [ends.max, ends.min] * 2, dtype)
        np.testing.assert_array_equal(got, expected, strict=True)


def test_scales_along_an_axis_and_under_vmap(rng):
    values, scales = rng.normal(size=(5, 3, 4)).astype("float32"), np.float32([0.1, 0.01, 0.03])
    zeros = np.array([0, -7, 90], "int8")
    expected = torch.quantize_per_channel(
        torch.tensor(values), torch.tensor(scales), torch.tensor(zeros), 1, torch.qint8
    )
    x = ct.shared(values)
    whole = ct.quantize(x, scales, zeros, axis=1)
    mapped = ct.vmap(lambda item: ct.quantize(item, scales, zeros, axis=-2))(x)
    for integers in (whole, mapped):
        np.testing.assert_array_equal(evaluate(integers), expected.int_repr())
    reals = evaluate(ct.dequantize(whole, scales, zeros, axis=1))
    np.testing.assert_allclose(reals, expected.dequantize(), 1e-6)


@pytest.mark.parametrize("mapped", [False, True])
def test_fake_quantization_has_pytorchs_gradients(rng, mapped):
    values, weights = rng.normal(size=(2, 3, 40)).astype("float32")
    scales = np.float32([0.1, 0.01, 0.005])
    given = [torch.tensor(each, requires_grad=True) for each in (values, scales)]
    fake = torch._fake_quantize_learnable_per_channel_affine(
        *given, torch.full([3], 9.0), 0, -128, 127
    )
    (fake * torch.tensor(weights)).sum().backward()

    x, scale = ct.shared(values), ct.shared(scales)
    y = ct.fake_quantize(x, scale, 9, axis=0)
    if mapped:
        y = ct.vmap(lambda row, step: ct.fake_quantize(row, step, 9))(x, scale)
    got = evaluate([y, *ct.grad(ct.sum(y * weights), [x, scale])])
    for ours, theirs in zip(got, [fake.detach(), given[0].grad, given[1].grad], strict=True):
        np.testing.assert_allclose(ours, theirs, rtol=1e-4, atol=1e-4)


FOLLOWERS = {
    "relu": lambda xp, y, x: xp.relu(y),
    "clip": lambda xp, y, x: xp.clip(y, -1, 2),
    "residual": lambda xp, y, x: y + x,
    "difference": lambda xp, y, x: y - x,
    "gate": lambda xp, y, x: y * x,
    "max_pool": lambda xp, y, x: xp.max_pool(y, 3, stride=2, padding=1),
    "avg_pool": lambda xp, y, x: xp.avg_pool(y, 6),
    "mean": lambda xp, y, x: xp.mean(y, axis=(2, 3)),
    "concat": lambda xp, y, x: xp.concat([y, x], axis=1),
}


class Torch:
    relu, clip, concat, mean = torch.relu, torch.clip, torch.concat, torch.mean
    max_pool, avg_pool = torch.max_pool2d, torch.nn.functional.avg_pool2d


@pytest.mark.parametrize("rounding", ["onnx", "tflite"])
@pytest.mark.parametrize("follower", FOLLOWERS)
def test_layers_stay_in_bytes_and_follow_their_reals(rng, follower, rounding):
    given = rng.integers(-128, 128, (1, 16, 24, 24)).astype("int8")
    weights = rng.integers(-127, 128, (16, 16, 3, 3)).astype("int8")
    scales, bias = rng.uniform(5e-4, 1e-3, 16).astype("float32"), rng.integers(-999, 999, 16)
    x = ct.tensor("x", given.shape, "int8")
    reals = ct.dequantize(x, 0.02, 3)
    y = ct.conv(reals, ct.dequantize(weights, scales, axis=0), padding=1)
    y = y + ct.dequantize(bias.astype("int32"), scales * np.float32(0.02), axis=0)[:, None, None]
    middle = ct.quantize(y, 0.03, -9, rounding=rounding)
    last = FOLLOWERS[follower](ct, ct.dequantize(middle, 0.03, -9), reals)
    last = ct.quantize(last, 0.04, 11, rounding=rounding)

    steps, expected = ct.function([x], [middle, last], mode="interpret")(given)
    exact = torch.tensor((given - 3.0) * 0.02)
    kernel = torch.tensor(weights * scales[:, None, None, None].astype(float))
    sums = torch.conv2d(exact, kernel, torch.tensor(bias * 0.02 * scales), padding=1).numpy()
    assert np.abs(steps - np.clip(sums / 0.03 - 9, -128, 127)).max() < 0.51
    after = FOLLOWERS[follower](Torch, torch.tensor((steps + 9.0) * 0.03), exact).numpy()
    assert np.abs(expected - np.clip(after / 0.04 + 11, -128, 127)).max() <= 1

    f = ct.function([x], last)
    assert np.abs(f(given).astype(int) - expected).max() <= (1 if rounding == "onnx" else 0)
    assert not re.search(r"(float|int)32\[\d{4}", f.explain().split("buffers:")[1])


def test_sums_that_could_overflow_stay_in_floats():
    x = ct.tensor("x", (2, 70000), "uint8")
    y = ct.dequantize(x, 1) @ ct.dequantize(np.full((70000, 4), 127, "int8"), 1)
    got = ct.function([x], y)(np.full(x.shape, 255, "uint8"))
    np.testing.assert_allclose(got, 70000 * 255 * 127, 1e-5)


def test_scales_from_the_data(rng):
    values, weights = rng.normal(size=(9, 40)).astype("float32"), rng.integers(-99, 99, (40, 20))
    x = ct.tensor("x", ("n", 40), "float32")
    step = ct.max(abs(x), axis=1) / 127
    rounded = ct.dequantize(ct.quantize(x, step, axis=0), step, axis=0)
    f = ct.function([x], [rounded, rounded @ ct.dequantize(weights.astype("int8"), 0.5)])
    left, product = f(values)
    np.testing.assert_allclose(product, left @ (weights * 0.5), atol=1e-3)
    assert "contract to int32" in f.explain()


@pytest.mark.parametrize(
    ("arguments", "options", "message"),
    [
        ((0,), {}, "positive float32"),
        ((np.inf,), {}, "positive float32"),
        ((1, 200), {}, "200"),
        ((1, 0.5), {}, "zero point"),
        (([1.0, 2.0],), {}, "needs an axis"),
        (([1.0, 2.0],), {"axis": 0}, "one value for each index"),
        ((1,), {"dtype": "float32"}, "integers of 8 or 16 bits"),
        ((1,), {"rounding": "up"}, "rounding must be"),
    ],
)
def test_refusals(arguments, options, message):
    with pytest.raises(ct.Error, match=message):
        ct.quantize(ct.tensor("x", (3,), "float32"), *arguments, **options)


@pytest.mark.parametrize("rounding", ["tflite", "onnx"])
def test_an_activation_with_a_zero_point_that_varies(rounding):
    steps, zero = np.int8([-40, 0, 20, 100]), ct.shared(np.int8(3))
    q = ct.tensor("q", (4,), "int8")
    f = ct.function(
        [q], ct.quantize(ct.tanh(ct.dequantize(q, 0.05, zero)), 0.03, rounding=rounding)
    )
    zero.set_value(np.int8(30))
    np.testing.assert_array_equal(f(steps), np.round(np.tanh((steps - 30) * 0.05) / 0.03))


def test_the_square_of_a_sum_in_sixteen_bits(rng):
    a, b = rng.integers(-128, 128, (2, 500)).astype("int8")
    total = ct.dequantize(a, 0.03) + ct.dequantize(b, 0.017)
    got = evaluate(ct.quantize(total * total, 0.002, dtype="int16", rounding="tflite"))
    np.testing.assert_allclose(got, (a * 0.03 + b * 0.017) ** 2 / 0.002, atol=0.51)
