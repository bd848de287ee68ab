"""Interpolation, deformable convolution and roi_align, against their definitions."""

import itertools

import numpy as np
import pytest
from helpers import check, check_grad, check_vmap

import croton as ct

INTERPRET = ("interpret",)
RESIZINGS = [("nearest", False), ("nearest-exact", False), ("linear", False), ("linear", True)]
BOXES = np.array(
    [
        [0, 1.1, 0.7, 7.3, 6.2],
        [1, -6.3, -3.1, 21.2, 30.3],
        [1, 4.1, 4.2, 4.7, 4.9],
        [0, 8.1, 6.3, 3.2, 2.1],
    ]
)


def plain_resize(x, counts, scales, mode, align_corners):
    for axis, (count, scale) in enumerate(zip(counts, scales, strict=True), 2):
        size, index = x.shape[axis], np.arange(count)
        if mode == "linear":
            at = np.linspace(0, size - 1, count) if align_corners else (index + 0.5) / scale - 0.5
            weights = np.array([np.interp(at, np.arange(size), row) for row in np.eye(size)])
            x = np.moveaxis(np.tensordot(x, weights, (axis, 0)), -1, axis)
        else:
            at = (index + (0.5 if mode == "nearest-exact" else 0)) / scale
            x = x.take((at + 1e-9).astype(int), axis)
    return x


@pytest.mark.parametrize(
    ("sizes", "counts"), [((5,), (13,)), ((6, 7), (4, 1)), ((2, 3, 4), (5, 3, 3))]
)
def test_interpolate_to_a_size(rng, sizes, counts):
    x = rng.normal(size=(2, 2, *sizes))
    check(
        lambda x: [ct.interpolate(x, counts, mode=m, align_corners=a) for m, a in RESIZINGS],
        [x],
        [plain_resize(x, counts, np.divide(counts, sizes), *how) for how in RESIZINGS],
        atol=1e-14,
        modes=("interpret", "compile") if len(sizes) == 1 else INTERPRET,
    )


@pytest.mark.parametrize("scales", [(2, 2), (0.6, 1 / 3), (2**0.5, 1.1)])
def test_interpolate_by_a_scale(rng, scales):
    x = rng.normal(size=(1, 2, 7, 9))
    counts = np.multiply(x.shape[2:], scales).astype(int)
    check(
        lambda x: [
            ct.interpolate(x, scale_factor=scales, mode=m, align_corners=a) for m, a in RESIZINGS
        ],
        [x],
        [plain_resize(x, counts, scales, *how) for how in RESIZINGS],
        atol=1e-13,
        modes=INTERPRET,
    )


def test_interp():
    x = np.array([-np.inf, -1, 0, 0.5, 1, 2, 3, 4, 4.5, 5, 9, np.nan])
    xp, fp = np.array([0.0, 1, 1, 3, 4, 5]), np.array([1, 2, -1, 4, np.inf, 2])
    check(
        lambda x, xp, fp: [
            ct.interp(x, xp, fp),
            ct.interp(x, xp, fp, left=-7, right=7),
            ct.interp(x[:-1], xp[:1], fp[:1]),
        ],
        [x, xp, fp],
        [np.interp(x, xp, fp), np.interp(x, xp, fp, -7, 7), np.ones(11)],
        static=(False,),
    )


def bilinear(image, row, column):
    """Of [channels, height, width], with zeros outside."""
    down, across = (
        np.maximum(1 - abs(np.arange(size) - at), 0)
        for size, at in zip(image.shape[1:], (row, column), strict=True)
    )
    return image @ across @ down


def test_deform_conv(rng):
    x, kernel = rng.normal(size=(2, 6, 4, 5)), rng.normal(size=(4, 3, 2, 3))
    offset, mask = 2 * rng.normal(size=(2, 3, 2, 3, 2, 2, 5)), rng.random((2, 3, 2, 3, 2, 5))
    expected = np.zeros((2, 4, 2, 5))
    for n, out, channel, p, q, i, j in np.ndindex(2, 4, 3, 2, 3, 2, 5):
        source = out // 2 * 3 + channel
        down, across = offset[n, source // 2, p, q, :, i, j]
        sample = bilinear(x[n], 2 * i + 2 * p - 1 + down, j + q - 1 + across)[source]
        weight = kernel[out, channel, p, q] * mask[n, source // 2, p, q, i, j]
        expected[n, out, i, j] += weight * sample

    def deformed(x, kernel, offset, mask):
        options = {"dilation": (2, 1), "groups": 2, "offset_groups": 3, "mask": mask}
        return ct.deform_conv(x, kernel, offset, (2, 1), 1, **options)

    arrays = [x, kernel, offset.reshape(2, -1, 2, 5), mask.reshape(2, -1, 2, 5)]
    check(deformed, arrays, expected, atol=1e-13)
    check_grad(deformed, arrays, modes=INTERPRET)


def plain_roi_align(x, box, ratio, aligned):
    image = x[int(box[0])]
    start, end = box[[2, 1]] / 2 - aligned / 2, box[[4, 3]] / 2 - aligned / 2
    side = (end - start if aligned else np.maximum(end - start, 1)) / (2, 3)
    grid = np.full(2, ratio) if ratio > 0 else np.maximum(np.ceil(side).astype(int), 0)
    result = np.zeros((len(image), 2, 3))
    for i, j, p, q in np.ndindex(2, 3, *grid):
        at = start + side * (np.array([i, j]) + np.array([p + 0.5, q + 0.5]) / grid)
        if ((at >= -1) & (at <= image.shape[1:])).all():
            clamped = np.clip(at, 0, np.subtract(image.shape[1:], 1))
            result[:, i, j] += bilinear(image, *clamped) / grid.prod()
    return result


def test_roi_align(rng):
    x = rng.normal(size=(2, 2, 5, 6))
    cases = list(itertools.product((-1, 2), (False, True)))

    def pooled(x, boxes):
        return [
            ct.roi_align(x, boxes, (2, 3), spatial_scale=0.5, sampling_ratio=r, aligned=a)
            for r, a in cases
        ]

    expected = [np.stack([plain_roi_align(x, box, *case) for box in BOXES]) for case in cases]
    check(pooled, [x, BOXES], expected, atol=1e-14, modes=INTERPRET)
    check(pooled, [x, BOXES], expected, atol=1e-14, modes=("compile",), static=(False,))
    check(pooled, [x, BOXES[:0]], [e[:0] for e in expected], modes=INTERPRET)
    check_grad(
        lambda x, corners: pooled(x, ct.concat([BOXES[:, :1], corners], axis=1)),
        [x, BOXES[:, 1:]],
        modes=INTERPRET,
    )


def resampled(x):
    return [
        ct.interpolate(x, (4, 3), mode="linear"),
        ct.interpolate(x, scale_factor=1.5),
        ct.interp(x, ct.cumsum(ct.exp(x[0, 0, 0])) - 3, x[1, 0, 0]),
        ct.roi_align(x, BOXES, 2),
        ct.deform_conv(x, x[:, :, :1, :1], x),
    ]


def test_second_derivatives(rng):
    x = rng.normal(size=(2, 2, 3, 5))
    check_grad(lambda x: [ct.sin(y) for y in resampled(x)], [x], order=2, modes=INTERPRET)


def test_vmap(rng):
    check_vmap(resampled, [rng.normal(size=(3, 2, 2, 3, 5))], atol=1e-13, modes=INTERPRET)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (ct.interpolate, "interpolate: needs either size or scale"),
        (lambda x: ct.interpolate(x, (2, 2, 2)), "interpolate: needs one size"),
        (lambda x: ct.interpolate(x, scale_factor=-1), "interpolate: a scale must be positive"),
        (lambda x: ct.interpolate(x, 2, mode="cubic"), "interpolate: the mode"),
        (lambda x: ct.interpolate(x, 2, align_corners=True), "interpolate: align_corners"),
        (lambda x: ct.interpolate(x[..., :0], 2), "interpolate: cannot resize"),
        (lambda x: ct.interp(x, [1.0, 2], [1.0]), "interp: needs two vectors"),
        (lambda x: ct.roi_align(x, BOXES[:, 1:], 2), "roi_align: needs images"),
        (lambda x: ct.deform_conv(x, x, x), r"deform_conv: the offset must be \[2, 50, 1, 1\]"),
    ],
)
def test_refusals(call, message):
    with pytest.raises(ct.Error, match=rf"test_resampling.py:\d+: {message}"):
        call(ct.tensor("x", (2, 4, 5, 5)))
