"""Imported operators on constants, on values whose squares leave the range, and on hidden NaN."""

import numpy as np
import pytest
from onnx_helpers import one_node

import croton as ct

RNG = np.random.default_rng(0)


def imported(op, inputs, mode, **options):
    model, arguments = one_node(op, inputs, **options)
    return ct.onnx.load(model, mode=mode), arguments


def first_result(op, inputs, mode, **options):
    function, arguments = imported(op, inputs, mode, **options)
    results = function(*arguments)
    return results[0] if isinstance(results, list) else results


def normalized(op, x, mode):
    """Over the last axis of [1, 1, n], with a scale of 1, and less the bias."""
    one, bias = np.ones(1, x.dtype), np.full(1, 0.25, x.dtype)
    if op == "MeanVarianceNormalization":
        return first_result(op, [x], mode, axes=[2])
    if op == "BatchNormalization":
        return first_result(op, [x, one, bias, one, one], mode, outputs=3, training_mode=1) - bias
    options = {"num_groups": 1} if op == "GroupNormalization" else {}
    return first_result(op, [x, one, bias], mode, opset=21, **options) - bias


CENTRING = [
    f"{kind}Normalization" for kind in ["Layer", "Instance", "Group", "Batch", "MeanVariance"]
]


@pytest.mark.parametrize("op", CENTRING)
def test_a_constant_normalises_to_the_bias(op, mode):
    for value in [np.float32(54321.9), np.float32(-0.1), np.float32(3e38), np.float64(1e17 / 3)]:
        for length in [7, 768, 5001]:
            assert not normalized(op, np.full((1, 1, length), value), mode).any()


@pytest.mark.parametrize("op", CENTRING)
def test_huge_values_normalise_as_others_do(op, mode):
    x = RNG.normal(size=(1, 1, 40))
    found = normalized(op, (x * 1e30).astype("float32"), mode)
    np.testing.assert_allclose(found, (x - x.mean()) / x.std(), atol=1e-6)


@pytest.mark.parametrize("x", [np.full((1, 5), 0.1), RNG.normal(size=(1, 5))])
def test_the_gradient_of_a_layer_norm(x, mode):
    f, _ = imported("LayerNormalization", [x, np.ones(5)], mode, epsilon=0.25)
    seed, deviation = np.arange(5.0), np.sqrt(x.var() + 0.25)
    y = (x - x.mean()) / deviation
    slope = ct.grad(ct.sum(f.outputs[0] * seed), f.inputs[0])
    expected = (seed - seed.mean() - y * np.mean(seed * y)) / deviation
    np.testing.assert_allclose(ct.function(f.inputs, slope, mode=mode)(x), expected, atol=1e-12)


@pytest.mark.parametrize("unit", [1e20, 1e-30, 6e37])
@pytest.mark.parametrize(
    ("op", "options", "expected"),
    [
        ("ReduceL2", {}, 5),
        ("GlobalLpPool", {}, 5),
        ("GlobalLpPool", {"p": 3}, 91 ** (1 / 3)),
        ("LpPool", {"kernel_shape": [2], "pads": [0, 1]}, [5, 4]),
        ("LpPool", {"kernel_shape": [2], "p": 4}, 337**0.25),
    ],
)
def test_norms_stay_in_range(op, options, expected, unit, mode):
    found = first_result(op, [np.float32([[[3 * unit, -4 * unit]]])], mode, **options)
    np.testing.assert_allclose(found[0, 0], np.multiply(expected, unit), rtol=1e-6)


@pytest.mark.parametrize("unit", [1e20, 8e37])
def test_dividing_by_a_huge_norm(unit, mode):
    x = np.float32([[3 * unit, -4 * unit]])
    exact = x.astype("float64")
    for op, inputs, options, expected in [
        ("LpNormalization", [x], {}, [[0.6, -0.8]]),
        ("LpNormalization", [x], {"p": 1}, [[3 / 7, -4 / 7]]),
        ("LpNormalization", [1 / x], {}, [[0.8, -0.6]]),
        (
            "RMSNormalization",
            [x, np.float32([1, 1])],
            {"opset": 23},
            np.divide([[3, -4]], 12.5**0.5),
        ),
        ("LRN", [x], {"size": 3, "alpha": 3.0}, exact / np.sum(exact**2) ** 0.75),
    ]:
        np.testing.assert_allclose(first_result(op, inputs, mode, **options), expected, rtol=1e-6)


SEEN = np.array([[True, True, False]] * 2)
MASKS = {
    "bools": ([SEEN], {}),
    "floats": ([np.where(SEEN, 0, -np.inf)], {}),
    "short": ([SEEN[:, :2]], {}),
    "lengths": ([None, None, None, [2]], {}),
    "causal": ([], {"is_causal": 1}),
    "capped": ([SEEN], {"softcap": 2.0}),
}


@pytest.mark.parametrize("bad", [np.nan, np.inf])
@pytest.mark.parametrize("kind", MASKS)
def test_a_masked_key_reaches_neither_attention_nor_its_gradient(kind, bad, mode):
    def results(inputs):
        f, arguments = imported("Attention", inputs, mode, opset=24, **options)
        slope = ct.grad(ct.sum(f.outputs[0] ** 2), f.inputs[0])
        return ct.function(f.inputs, [f.outputs[0], slope], mode=mode)(*arguments)

    masks, options = MASKS[kind]
    queries, (keys, values) = RNG.normal(size=(1, 4, 2, 5)), RNG.normal(size=(2, 1, 2, 3, 5))
    keys[:, :, 2] = values[:, :, 2] = bad
    expected = results([queries, keys[:, :, :2], values[:, :, :2]])
    np.testing.assert_allclose(
        results([queries, keys, values, *masks]), expected, atol=1e-12, equal_nan=False
    )


def test_a_nan_reaches_just_the_queries_that_see_it(mode):
    ones = np.ones((1, 1, 3, 2))
    spoiled = ones * np.array([1, np.nan, 1])[:, None]
    for keys, values, first in [(spoiled, 0 * ones, 0), (ones, spoiled, 1)]:
        y = first_result("Attention", [ones, keys, values], mode, opset=23, is_causal=1)
        np.testing.assert_array_equal(y[0, 0, :, 0], [first, np.nan, np.nan])
    blind = first_result(
        "Attention", [ones, ones, ones, np.tri(3, k=-1, dtype=bool)], mode, opset=23
    )
    assert blind[0, 0, :, 0].tolist() == [0, 1, 1]


def test_causal_queries_come_last_in_a_padded_cache(mode):
    values = np.broadcast_to(np.array([2, 4, 6, np.nan])[:, None], (2, 1, 4, 2))
    inputs = [np.ones((2, 1, 2, 2)), np.ones_like(values), values, None, None, None, [3, 1]]
    y = first_result("Attention", inputs, mode, opset=24, is_causal=1)
    np.testing.assert_allclose(y[:, 0, :, 0], [[3, 4], [0, 2]])


@pytest.mark.parametrize("shape", [(0, 4), (2, 0)])
def test_a_layer_norm_of_nothing(shape, mode):
    assert first_result("LayerNormalization", [np.ones(shape), np.ones(1)], mode).shape == shape
