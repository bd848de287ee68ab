"""Convolution and pooling, against loops written from their definitions."""

import itertools

import devices
import numpy as np
import pytest
from convolutions import Geometry, plain_conv, plain_pools, random_geometry, transform_error
from helpers import check, check_grad, check_vmap, evaluate

import croton as ct

INTERPRET = ("interpret",)


def check_conv(rng, geometry, groups, channels, outputs, dtype="float64", **how):
    def whole_numbers(*shape):
        return rng.integers(-4, 5, shape).astype(dtype)

    x = whole_numbers(2, channels * groups, *geometry.sizes)
    kernel = whole_numbers(outputs * groups, channels, *geometry.window)
    seed = whole_numbers(2, outputs * groups, *geometry.counts())
    unread = [
        (before + size + after - (window - 1) * dilation - 1) % stride
        for size, window, stride, (before, after), dilation in zip(*geometry, strict=True)
    ]

    def results(x, kernel, seed):
        options = {**geometry.options(), "groups": groups}
        y = ct.conv(x, kernel, **options)
        adjoint = ct.conv_transpose(seed, kernel, output_padding=unread, **options)
        return [y, *ct.grad(ct.sum(y * seed), [x, kernel]), adjoint]

    expected = plain_conv(x, kernel, seed, geometry, groups)
    atol = transform_error(x, kernel, seed) if devices.is_gpu() else 0
    check(results, [x, kernel, seed], [*expected, expected[1]], rtol=0, atol=atol, **how)


@pytest.mark.parametrize("case", range(60))
def test_conv_with_any_geometry(case):
    rng = np.random.default_rng(case)
    geometry = random_geometry(rng, (1, 1, 1, 2, 2, 3)[case % 6])
    # This case has so many run-time sizes that typical values of them overflow.
    modes = ("interpret", "compile") if case == 53 else INTERPRET
    check_conv(rng, geometry, *rng.integers(1, 3, 3).tolist(), modes=modes)


@pytest.mark.parametrize(
    ("geometry", "groups", "channels", "outputs"),
    [
        (Geometry((9, 19), (3, 3), (1, 1), [(1, 1)] * 2, (1, 1)), 1, 5, 18),
        (Geometry((8, 9), (3, 4), (2, 2), [(1, 0), (2, 1)], (1, 1)), 2, 3, 4),
        (Geometry((20,), (3,), (3,), [(2, 2)], (2,)), 4, 1, 1),
    ],
)
def test_compiled_conv(rng, geometry, groups, channels, outputs):
    check_conv(rng, geometry, groups, channels, outputs, "float32", modes=("compile",))


@pytest.mark.parametrize(("stride", "window", "padding"), [(1, 4, (1, 2)), (3, 3, (1, 1))])
def test_same_padding(rng, stride, window, padding):
    x, kernel = rng.normal(size=(1, 2, 7)), rng.normal(size=(2, 2, window))

    def results(x, kernel, padding):
        y = ct.conv(x, kernel, stride, padding)
        return [y, ct.grad(ct.sum(y * y), x), ct.max_pool(x, window, stride, padding)]

    expected = evaluate(lambda *both: results(*both, [padding]), x, kernel)
    check(lambda *both: results(*both, "same"), [x, kernel], expected, modes=INTERPRET)
    assert ct.conv_transpose(x, kernel, stride, "same").shape == (1, 2, 7 * stride)


@pytest.mark.parametrize("shapes", [(0, 2, 3), (2, 0, 3), (2, 2, 0)])
def test_empty_conv(shapes):
    batch, channels, outputs = shapes
    x, kernel = np.ones((batch, channels, 5)), np.ones((outputs, channels, 2))

    def results(x, kernel):
        y = ct.conv(x, kernel, 2)
        return [y, *ct.grad(ct.sum(y), [x, kernel])]

    check(results, [x, kernel], [np.zeros((batch, outputs, 2)), 0 * x, 0 * kernel], modes=INTERPRET)


def test_a_masked_nan_stays_out_of_the_kernel_gradient():
    def gradient(x, kernel):
        y = ct.conv(x, kernel)
        return ct.grad(ct.sum(ct.where(ct.isnan(y), 0, y)), kernel)

    check(gradient, [[[[1, 2, 3, np.nan]]], np.ones((1, 1, 2))], [[[3.0, 5]]], static=(True,))


def layers(x, kernel):
    return [
        ct.conv(x, kernel, 2, 1, groups=2),
        ct.conv_transpose(x, kernel, (1, 2), output_padding=1, dilation=2),
        ct.max_pool(x, 2, 1, 1),
        ct.avg_pool(x, 3, 2, 1, ceil_mode=True, count_include_pad=False),
    ]


def test_higher_derivatives(rng):
    arrays = [rng.normal(size=(1, 4, 4, 3)), rng.normal(size=(4, 2, 3, 2))]
    check_grad(lambda *both: [ct.sin(y) for y in layers(*both)], arrays, order=2, modes=INTERPRET)


@pytest.mark.parametrize("in_axes", [(0, 0), (None, 0), (0, None)])
def test_vmap(rng, in_axes):
    def results(x, kernel):
        ys = layers(x, kernel)
        return ys + ct.grad(sum(ct.sum(y * y) for y in ys), [x, kernel])

    arrays = [rng.normal(size=(3, 2, 4, 4, 3)), rng.normal(size=(3, 4, 2, 3, 2))]
    arrays = [a if axis == 0 else a[0] for a, axis in zip(arrays, in_axes, strict=True)]
    check_vmap(results, arrays, in_axes=in_axes, atol=1e-12, modes=INTERPRET)


def check_pools(rng, geometry, ceil_mode, **how):
    values = rng.choice([-np.inf, -1, 0, 1, 2, np.nan], geometry.sizes, p=[0.4, *[0.14] * 4, 0.04])
    images = [values, np.full_like(values, -np.inf), rng.integers(0, 3, values.shape) / 1]
    seed = rng.integers(1, 9, geometry.counts(ceil_mode)) / 1

    def results(x):
        options = {**geometry.options(), "ceil_mode": ceil_mode}
        y = ct.max_pool(x, geometry.window, **options)
        means = [ct.avg_pool(x, geometry.window, count_include_pad=c, **options) for c in both]
        return [y, ct.grad(ct.sum(y * seed), x), *means]

    both = (False, True)
    expected = zip(*(plain_pools(image, seed, geometry) for image in images), strict=True)
    check(results, [np.stack(images)[None]], [np.stack(e)[None] for e in expected], **how)


@pytest.mark.parametrize(("case", "ceil_mode"), list(itertools.product(range(24), (False, True))))
def test_pooling_with_any_geometry(case, ceil_mode):
    rng = np.random.default_rng(case)
    check_pools(rng, random_geometry(rng, 1 + case % 3), ceil_mode, modes=INTERPRET)


@pytest.mark.parametrize("window", [(2, 2), (6, 5)])
def test_small_and_large_windows(rng, window):
    check_pools(rng, Geometry((9, 21), window, (2, 2), [(1, 0), (1, 1)], (1, 1)), ceil_mode=True)


def test_a_window_far_larger_than_the_image_costs_no_more_than_the_image(rng):
    images = rng.normal(size=(2, 3, 7, 7))
    x = ct.tensor("x", images.shape)
    f = ct.function([x], [pool(x, 1280, ceil_mode=True) for pool in (ct.avg_pool, ct.max_pool)])
    assert f.report.workspace_bytes() <= images.nbytes
    for got, reduce in zip(f(images), (np.mean, np.max), strict=True):
        np.testing.assert_allclose(got, reduce(images, axis=(2, 3), keepdims=True))


def test_pooling_defaults_and_types():
    x = np.arange(-8, 8, dtype="int8").reshape(1, 1, 4, 4)
    blocks = x.reshape(1, 1, 2, 2, 2, 2)
    check(
        lambda x: [
            ct.max_pool(x, 2),
            ct.max_pool(x[0], (2, 2)),
            ct.avg_pool(x, 2),
            ct.global_max_pool(x),
            ct.global_avg_pool(x),
        ],
        [x],
        [blocks.max((3, 5)), blocks.max((3, 5))[0], blocks.mean((3, 5)), [[[[7]]]], [[[[-0.5]]]]],
        modes=INTERPRET,
    )


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda x, k: ct.conv(x[0, 0], k), "conv: needs a batch axis"),
        (lambda x, k: ct.conv(x, k[0]), "conv: .* numbers of axes differ"),
        (lambda x, k: ct.conv(x, k[:, :3]), r"conv: .*\[6, 3, 3, 3\]: channels differ"),
        (lambda x, k: ct.conv(x, k[:, :1], groups=4), "conv: .* must divide"),
        (lambda x, k: ct.conv(x, k, groups=0), "conv: .* at least one"),
        (lambda x, k: ct.conv(x, k, stride=0), "conv: the stride must be at least 1"),
        (lambda x, k: ct.conv(x, k, stride=(1, 1, 1)), r"conv: the stride \[1, 1, 1\]"),
        (lambda x, k: ct.conv(x, k, padding=-1), "conv: the padding must be at least 0"),
        (lambda x, k: ct.conv(x, k, padding="full"), "conv: the padding must be numbers"),
        (lambda x, k: ct.conv(x, k, dilation=3), "conv: windows .* do not fit"),
        (lambda x, k: ct.conv(x > 0, k > 0), "conv: .* bools"),
        (lambda x, k: ct.conv_transpose(x, k[:4], output_padding=1), "conv_transpose: the output"),
        (lambda x, k: ct.conv_transpose(x, k[:4], padding=4), "conv_transpose: .* no result"),
        (lambda x, k: ct.max_pool(x, 0), "max_pool: the window must be at least 1"),
        (lambda x, k: ct.avg_pool(x, 6), "avg_pool: windows .* do not fit"),
    ],
)
def test_refusals(call, message):
    with pytest.raises(ct.Error, match=rf"test_convolution.py:\d+: {message}"):
        call(ct.tensor("x", (2, 4, 5, 5)), ct.tensor("k", (6, 4, 3, 3)))


def test_a_window_must_fit_at_run_time(mode):
    with pytest.raises(ct.ShapeError, match="do not fit"):
        evaluate(ct.conv, np.ones((1, 1, 2)), np.ones((1, 1, 5)), mode=mode, static=False)
