"""What saves a GPU bytes and launches. The tensors are too large for the interpreter."""

import re

import devices
import numpy as np
import pytest
from helpers import inputs_like
from on_gpu import ORDERS, agrees, needs_device, threads_in, whole
from scipy import special

import croton as ct

pytestmark = needs_device


def run(fn, *arrays):
    """The function, and its results in each order of threads."""
    inputs = inputs_like(arrays, True)
    f = ct.function(inputs, fn(*inputs))
    results = []
    for order in ORDERS:
        with threads_in(order):
            results.append(devices.on_host(f(*arrays)))
    return f, results


def stored(f, dtype, elements):
    """How many of the plan's buffers have this type and size."""
    return len(re.findall(rf"\bt\d+ {dtype}\[{elements}\]", f.explain()))


@pytest.mark.parametrize("shape", [(2200, 1008), (3, 11000, 64), (44000, 48)])
def test_a_thread_keeps_its_columns(rng, shape):
    def each(x, gain, shift):
        return (x.astype("float32") * gain + shift).astype("float16")

    x, gain, shift = whole(rng, *shape), whole(rng, shape[-1]), whole(rng, shape[-1])
    for got in run(each, x.astype("float16"), gain, shift)[1]:
        np.testing.assert_array_equal(got, x * gain + shift)


def test_a_loss_and_its_gradient_take_one_pass_over_the_logits(rng):
    def each(logits, labels):
        loss = ct.nn.cross_entropy_loss(logits, labels)
        return [loss, ct.grad(loss, logits)]

    logits = rng.normal(size=(6, 17000)).astype("float32")
    labels = np.array([0, 16999, -100, 4095, 4096, 7])
    f, results = run(each, logits, labels)
    assert sum("[6, 17000]" in line for line in f.explain().splitlines()) == 1
    counts = (labels >= 0)[:, None] / 5
    truth = np.arange(17000) == labels[:, None]
    for loss, slope in results:
        wanted = -np.sum(counts * truth * special.log_softmax(logits, axis=1))
        np.testing.assert_allclose(loss, wanted, rtol=1e-6)
        wanted = counts * (special.softmax(logits, axis=1) - truth)
        np.testing.assert_allclose(slope, wanted, rtol=1e-5, atol=1e-12)


def test_an_activation_is_computed_again_for_its_gradient(rng):
    def each(x, w):
        y = ct.gelu(x) @ w
        return ct.grad(ct.sum(y * y) / 2, x)

    x, w = rng.normal(size=(16384, 64)).astype("float32"), whole(rng, 64, 2)
    f, results = run(each, x, w)
    # The activation itself, for the product, and the gradient for it.
    assert stored(f, "float32", x.size) <= 2
    slope = special.ndtr(x) + x * np.exp(-x * x / 2) / np.sqrt(2 * np.pi)
    for got in results:
        np.testing.assert_allclose(got, (x * special.ndtr(x)) @ w @ w.T * slope, atol=5e-3)


def test_halves_pass_through_views_without_a_wide_copy(rng):
    def each(a, b):
        wide = ct.concatenate([a.astype("float32"), b.astype("float32")], axis=1)
        return wide.transpose(1, 0, 2).reshape(8, -1).astype("float16") @ a.reshape(-1, 4)[:24]

    f = agrees(each, [whole(rng, 3, 4, 8, dtype=np.float16)] * 2)
    assert stored(f, "float16", 192) == 1
    assert stored(f, "float32", 192) == 0


def test_small_updates_share_a_launch(rng):
    shapes = [(), (5,), (5,), (300, 7), (300, 7), (1001,), ()] * 30
    starts = [whole(rng, *shape) for shape in shapes]
    weights = [ct.shared(start) for start in starts]
    rate = ct.scalar("rate", "float32")
    f = ct.function([rate], [], updates={w: w * rate + i for i, w in enumerate(weights)})
    for order in ORDERS:
        with threads_in(order):
            f(2)
    assert f.report.gpu_counts.launches <= 2 * 3
    for i, (w, start) in enumerate(zip(weights, starts, strict=True)):
        np.testing.assert_array_equal(w.get_value(), 4 * start + 3 * i)


def test_maps_that_wait_for_each_other_keep_their_order(rng):
    a, b = ct.shared(first := whole(rng, 40)), ct.shared(second := whole(rng, 40))
    f = ct.function([], [a[::-1] + 1, b[:7] * 2], updates={a: b[::-1] - 1, b: a[::-1] * 3})
    for order in ORDERS:
        with threads_in(order):
            results = devices.on_host(f())
        np.testing.assert_array_equal(results[0], first[::-1] + 1)
        np.testing.assert_array_equal(results[1], second[:7] * 2)
        first, second = second[::-1] - 1, first[::-1] * 3
