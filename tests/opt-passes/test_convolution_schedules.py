"""Each way to compute a convolution on the CPU, against the interpreter in float64."""

import numpy as np
import pytest
from helpers import assert_close, evaluate, inputs_like

import croton as ct


@pytest.mark.parametrize(("size", "padding"), [((13, 11), 1), ((26, 27), 0)])
def test_winograd_convolutions_match_direct_ones_even_at_infinity(rng, size, padding):
    x = rng.normal(size=(2, 64, *size)).astype("float32")
    kernel = (rng.normal(size=(96, 64, 3, 3)) / 24).astype("float32")
    data, weights = inputs_like([x, kernel])
    direct = ct.function([data, weights], ct.conv(data, weights, padding=padding))
    fast = ct.function([data], ct.conv(data, ct.shared(kernel), padding=padding))
    assert "cond" in fast.explain()
    assert_close(fast(x), direct(x, kernel), rtol=0, atol=2e-5)
    x[1, 5, 4, 4] = np.inf
    assert np.isinf(fast(x)).sum() == 9 * 96
    assert_close(fast(x), direct(x, kernel), rtol=0, atol=2e-5)


@pytest.mark.parametrize(("size", "stride", "groups"), [(7, 1, 1), (13, 2, 1), (5, 1, 2)])
def test_small_images_are_vectorised_along_prepared_channels(rng, size, stride, groups):
    x = rng.normal(size=(2, 12 * groups, size, size))
    kernel = rng.normal(size=(64, 12, 3, 3))
    options = {"padding": 1, "stride": stride, "groups": groups}
    (data,) = inputs_like([x])
    f = ct.function([data], ct.conv(data, ct.shared(kernel), **options))
    assert f.explain().count("\nonce, ") == 1
    assert_close(f(x), evaluate(lambda x, k: ct.conv(x, k, **options), x, kernel), atol=1e-12)


@pytest.mark.parametrize(
    ("groups", "each", "width"), [(8, 4, 16), (6, 4, 12), (16, 2, 16), (7, 8, 8)]
)
def test_narrow_groups_share_a_panel_but_not_an_infinity(rng, groups, each, width):
    x = rng.normal(size=(2, 3 * groups, 9, 9)).astype("float32")
    kernel = rng.normal(size=(each * groups, 3, 3, 3)).astype("float32")
    x[1, 4, 4, 4] = np.inf
    (data,) = inputs_like([x])
    f = ct.function([data], ct.conv(data, ct.shared(kernel), groups=groups))
    assert f"contract to float32[2, 7, 7, {each * groups // width}, {width}]" in f.explain()
    assert np.isinf(f(x)).sum() == 9 * each
    assert_close(f(x), evaluate(lambda x, k: ct.conv(x, k, groups=groups), x, kernel), atol=1e-5)


def with_both_gradients(**options):
    def all_three(x, kernel, seed):
        y = ct.conv(x, kernel, **options)
        return [y, *ct.grad(ct.sum(y * seed), [x, kernel])]

    return all_three


def operands(rng, image, kernel, **options):
    x, w = (rng.normal(size=shape).astype("float32") for shape in (image, kernel))
    shape = ct.conv(*inputs_like([x, w]), **options).shape
    return x, w, rng.normal(size=shape).astype("float32")


@pytest.mark.parametrize(
    ("rewrite", "image", "kernel", "options"),
    [
        ("winograd", (4, 48, 17, 20), (64, 48, 3, 3), {"padding": 1}),
        ("winograd", (3, 64, 18, 15), (48, 64, 3, 3), {"padding": 2}),
        ("taps-as-maps", (2, 24, 11, 13), (24, 1, 3, 3), {"padding": 1, "groups": 24}),
        ("taps-as-maps", (2, 9, 12, 9), (9, 1, 5, 3), {"stride": 2, "groups": 9}),
        ("equal-phases", (2, 3, 21, 18), (16, 3, 7, 7), {"stride": 2, "padding": 3}),
    ],
)
def test_a_convolution_and_both_gradients(rng, rewrite, image, kernel, options):
    arrays, fn = operands(rng, image, kernel, **options), with_both_gradients(**options)
    inputs = inputs_like(arrays)
    f = ct.function(inputs, fn(*inputs))
    assert rewrite in f.explain()
    exact = evaluate(fn, *(array.astype("float64") for array in arrays))
    for got, want in zip(f(*arrays), exact, strict=True):
        assert np.abs(got - want).max() < 3e-5 * want.std()


def test_winograd_keeps_exact_zeros_and_local_infinities(rng):
    x, kernel, seed = operands(rng, (4, 48, 17, 20), (64, 48, 3, 3), padding=1)
    inputs = inputs_like([x, kernel, seed])
    f = ct.function(inputs, with_both_gradients(padding=1)(*inputs))
    x[:, :, 5:10, 6:11] = seed[:, :, 2:7, 3:8] = 0
    y, slope, _ = f(x, kernel, seed)
    assert not y[:, :, 6:9, 7:10].any() and not slope[:, :, 3:6, 4:7].any()
    x[1, 2, 12, 12] = np.inf
    y, _, slope = f(x, kernel, seed)
    assert (~np.isfinite(y)).sum() == (~np.isfinite(slope)).sum() == 9 * 64


def test_a_network_keeps_its_channels_last(rng):
    kernels = [
        rng.normal(size=shape) / 4 for shape in [(16, 3, 3, 3), (16, 1, 3, 3), (24, 16, 1, 1)]
    ]

    def network(x, first, depthwise, pointwise):
        x = ct.max_pool(ct.relu(ct.conv(x, first, padding=1, stride=2)), (2, 2))
        x = x + ct.clip(ct.conv(x, depthwise, padding=1, groups=16), 0, 6)
        return ct.conv(x, pointwise)

    image, x = rng.normal(size=(2, 3, 40, 44)), ct.tensor("x", ("batch", 3, 40, 44))
    f = ct.function([x], network(x, *map(ct.shared, kernels)))
    assert "channels-last" in f.explain()
    assert_close(f(image), evaluate(network, image, *kernels), atol=1e-12)
