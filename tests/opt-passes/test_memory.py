"""Checkpoints and memory limits change the workspace, and nothing else."""

import io
import re

import numpy as np
import pytest
from emitted import build_and_run
from helpers import assert_close

import croton as ct


def same(fn):
    return fn


def agree(build, inputs, arguments, mode):
    """`build(wrap)` gives the same tensors whether or not `wrap` makes checkpoints."""
    plain, wrapped = build(same), build(ct.checkpoint)
    results = ct.function(inputs, plain + wrapped, mode=mode)(*arguments)
    for expected, actual in zip(results, results[len(plain) :], strict=False):
        assert_close(actual, expected, atol=1e-12)


def test_derivatives_of_any_order_and_under_transforms(rng, mode):
    x, w = ct.tensor("x", ("n", 6)), ct.tensor("w", (6, 6))

    def build(wrap):
        layer = wrap(lambda h: ct.tanh(h @ w) * h)
        nested = wrap(lambda h, k: {"y": layer(layer(h)) * k, "count": ct.sum(h > 0)})
        cost = ct.sum(nested(x, 2)["y"] ** 2)
        first = ct.grad(cost, [x, w])
        looped = ct.scan(lambda h, row: (layer(h + row), None), x[0], x)[0]
        around = wrap(lambda h: ct.scan(lambda c, row: (ct.sin(c) * row, None), h[0], h)[0])
        return [
            *first,
            ct.grad(ct.sum(first[0] ** 2), w),
            ct.jvp(layer(x), w, w),
            ct.grad(ct.sum(ct.vmap(layer)(x)), w),
            ct.vmap(lambda row: ct.grad(ct.sum(layer(row)), w))(x),
            ct.grad(ct.sum(looped), w),
            ct.grad(ct.sum(around(x)), x),
            ct.grad(ct.sum(wrap(lambda a, b: a * b)(x, x)), x),
            ct.grad(wrap(lambda h: ct.sum(h[h > 0] ** 2))(x), x),
            ct.grad(ct.sum(ct.where(x > 0, wrap(ct.sqrt)(x), 0)), x),
        ]

    agree(build, [x, w], [rng.normal(size=(5, 6)), rng.normal(size=(6, 6))], mode)


def test_draws_repeat_and_state_changes_once(mode):
    x, calls = ct.tensor("x", (3, 50)), ct.shared(0.0)
    stream = ct.random.Stream(1)
    counted = ct.function([x], x, updates={calls: calls + 1})
    noisy = ct.checkpoint(lambda h: h * stream.normal(h.shape))
    outputs = [ct.checkpoint(lambda h: noisy(counted(h)))(x), ct.vmap(noisy)(x)]
    f = ct.function([x], outputs + [ct.grad(ct.sum(y), x) for y in outputs], mode=mode)
    first, second = f(np.ones((3, 50))), f(np.ones((3, 50)))
    assert_close(np.array(first[2:]), np.array(first[:2]), atol=1e-14)
    assert not np.any(first[0] == second[0]) and not np.any(first[1][0] == first[1][1])
    assert calls.get_value() == 2 and stream.state.get_value()[1] == 2


def test_a_checkpoint_is_saved_before_and_after_its_derivative():
    x = ct.vector("x")
    y = ct.sum(ct.checkpoint(lambda h: ct.sin(h) ** 2)(x))
    file = io.BytesIO()
    ct.function([x], [y, ct.grad(y, x)]).save(file)
    cost, slope = ct.load(io.BytesIO(file.getvalue()))(x)
    f = ct.function([x], [ct.grad(cost, x), slope, ct.grad(ct.sum(slope), x)], mode="interpret")
    assert_close(np.ravel(f([0.3])), [np.sin(0.6), np.sin(0.6), 2 * np.cos(0.6)])


class Residual:
    """The loss and gradients of a deep network whose activations outweigh its weights."""

    def __init__(self, batch=512, wrap=same, blocks=16):
        rng = np.random.default_rng(0)
        self.x = h = ct.tensor("x", (batch, 16))
        weights = [ct.shared(rng.normal(size=(16, 16)) / 8) for _ in range(2 * blocks)]

        def group(h, *own):
            for first, second in zip(own[::2], own[1::2], strict=True):
                h = h + ct.tanh(h @ first) @ second
            return h

        for start in range(0, len(weights), 8):
            h = wrap(group)(h, *weights[start : start + 8])
        loss = ct.mean(h**2)
        self.outputs = [loss, *ct.grad(loss, weights)]

    def function(self, **options):
        return ct.function([self.x], self.outputs, **options)


ROWS = np.random.default_rng(1).normal(size=(512, 16))
# Two activations of each block, which must all be kept unless some are computed again.
ALL_ACTIVATIONS = 2 * 16 * ROWS.nbytes


@pytest.fixture(scope="module")
def expected():
    return Residual().function()(ROWS)


def assert_all_close(results, expected):
    for result, value in zip(results, expected, strict=True):
        assert_close(result, value, atol=1e-11)


def test_checkpoints_save_memory(expected):
    f = Residual(wrap=ct.checkpoint).function()
    assert f.report.workspace_bytes() < 0.65 * ALL_ACTIVATIONS
    assert_all_close(f(ROWS), expected)


def test_a_checkpoint_in_a_loop_leaves_only_the_carries_to_store():
    x, w = ct.tensor("x", (64, 8)), ct.tensor("w", (8, 256))

    def workspace(wrap):
        step = wrap(lambda h, _: (h + ct.tanh(h @ w) @ w.T, None))
        last = ct.scan(step, x, ct.arange(50))[0]
        return ct.function([x, w], ct.grad(ct.sum(last**2), x)).report.workspace_bytes()

    hidden = 50 * 64 * 256 * 8
    assert workspace(ct.checkpoint) < hidden / 3 and workspace(same) > hidden


def test_layers_in_a_checkpoint_train_alike(rng):
    def trained(wrap):
        ct.random.seed(0)
        layers = ct.nn.Sequential(ct.nn.Linear(4, 8), ct.nn.BatchNorm(8), ct.nn.Dropout(0.5))
        x = ct.tensor("x", (6, 4), "float32")
        loss = ct.mean(wrap(layers)(x, training=True) ** 3)
        updates = ct.solvers.SGD(0.1).updates(loss, layers.parameters())
        step = ct.function([x], loss, updates=updates)
        step(rows), step(rows)
        return layers.state()

    rows = rng.normal(size=(6, 4)).astype("float32")
    plain = trained(same)
    for name, value in trained(ct.checkpoint).items():
        assert_close(value, plain[name], name, atol=1e-5)


def test_checkpoints_are_emitted_and_reach_the_gpus_code(tmp_path):
    network = Residual(64, ct.checkpoint, blocks=8)
    network.function().emit(tmp_path, self_test=[ROWS[:64]])
    build_and_run(tmp_path, "-DMODEL_SELF_TEST", "model.c")
    plain = Residual(64, blocks=8).function(device="cuda")
    assert len(network.function(device="cuda").source()) > len(plain.source())


def least_of(function, *arguments):
    with pytest.raises(ct.Error, match="memory_limit is 1000 bytes") as caught:
        function(*arguments)
    return int(re.search(r"least possible.* (\d+) bytes", str(caught.value))[1])


def test_a_limit_is_kept_or_the_least_is_named(expected):
    network = Residual()
    least = least_of(network.function(memory_limit=1000).compile)
    assert least < 0.55 * ALL_ACTIVATIONS
    tight = network.function(memory_limit=least)
    loose = network.function(memory_limit=int(0.9 * ALL_ACTIVATIONS))
    assert tight.report.workspace_bytes() == least
    assert least < loose.report.workspace_bytes() <= 0.9 * ALL_ACTIVATIONS
    assert loose.report.kernels < tight.report.kernels
    assert_all_close(tight(ROWS), expected)
    assert_all_close(loose(ROWS), expected)


def test_half_of_the_workspace_of_32_blocks_with_a_solver():
    network = Residual(blocks=32)
    weights = network.function().shared
    updates = ct.solvers.Adam(clip_norm=1).updates(network.outputs[0], weights)

    def workspace(**options):
        text = ct.function([network.x], [], updates=updates, **options).explain()
        return int(re.search(r"workspace: (\d+)", text)[1])

    plain = workspace()
    assert workspace(memory_limit=plain // 2) <= plain // 2
    # Of 64 activations, about 2 * 64 ** 0.5 must wait at once.
    assert least_of(lambda: workspace(memory_limit=1000)) < 32 * ROWS.nbytes


def test_a_limit_with_run_time_sizes(expected):
    network = Residual("batch")
    least = least_of(network.function(memory_limit=1000), ROWS)
    f = network.function(memory_limit=least)
    assert f.report.workspace_bytes(batch=512) == least < 0.6 * ALL_ACTIVATIONS
    assert_all_close(f(ROWS), expected)
    # A batch that fits anyway computes nothing twice.
    assert f.report.workspace_bytes(batch=8) == network.function().report.workspace_bytes(batch=8)
    assert_all_close(f(ROWS[:8]), network.function()(ROWS[:8]))
    with pytest.raises(ct.Error, match="least possible"):
        f(np.tile(ROWS, (2, 1)))


def test_a_limit_with_pooling_draws_checks_and_updates(rng):
    def run(limit):
        x, labels = ct.tensor("x", (8, 2, 16, 16), "float32"), ct.tensor("labels", (8,), "int64")
        kernels = [ct.shared(kernel) for kernel in start]
        h, stream = x, ct.random.Stream(0)
        for kernel in kernels:
            h = ct.conv(h, kernel, padding=1) * stream.uniform(h.shape, "float32") + 0.1 * h
            h = ct.max_pool(h - ct.mean(h, axis=(0, 2, 3), keepdims=True), 3, stride=1, padding=1)
        loss = ct.mean(ct.cross_entropy(ct.mean(h, axis=(2, 3)), labels))
        updates = {k: k - g for k, g in zip(kernels, ct.grad(loss, kernels), strict=True)}
        step = ct.function([x, labels], loss, updates=updates, memory_limit=limit)
        step(images, np.arange(8) % 2)
        return step.report.workspace_bytes(), np.array([k.get_value() for k in kernels])

    start = (rng.normal(size=(8, 2, 2, 3, 3)) / 3).astype("float32")
    images = rng.normal(size=(8, 2, 16, 16)).astype("float32")
    plain, lean = run(None), run(least_of(run, 1000))
    assert lean[0] < 0.8 * plain[0]
    assert_close(lean[1], plain[1], atol=1e-5)
