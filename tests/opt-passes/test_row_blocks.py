"""Products that share a kernel with rows: attention, and the loss of a large classifier."""

import numpy as np
import pytest
from helpers import assert_close, compiled_and_checked, inputs_like, with_gradients
from scipy import special

import croton as ct


def is_earlier(q, k):
    return ct.arange(k.shape[-2]) <= ct.arange(q.shape[-2])[:, None]


def hiding(hidden):
    return lambda q, k, v: ct.softmax(ct.where(is_earlier(q, k), q @ k.mT / 4, hidden)) @ v


def biased(q, k, v):
    bias = ct.where(is_earlier(q, k), 0, -np.inf).astype(q.dtype)
    return ct.softmax((q / 2) @ (k.mT / 2) + bias) @ v


def built_in(q, k, v):
    return ct.nn.scaled_dot_product_attention(q, k, v, is_causal=True)


SPELLINGS = {
    "built in": built_in,
    "minus infinity": hiding(-np.inf),
    "lowest": hiding(np.finfo("float64").min),
    "biased": biased,
}


def attention_in_numpy(q, k, v, seed, is_visible):
    weights = special.softmax(np.where(is_visible, q @ k.mT / 4, -np.inf), axis=-1)
    pull = seed @ v.mT
    slope = weights * (pull - np.sum(pull * weights, axis=-1, keepdims=True)) / 4
    return [weights @ v, slope @ k, slope.mT @ q, weights.mT @ seed]


def with_slopes(attention, inputs):
    q, k, v, seed, *rest = inputs
    y = attention(q, k, v, *rest)
    return ct.function(inputs, [y, *ct.grad(ct.sum(y * seed), [q, k, v])])


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_causal_attention_and_its_gradient_take_linear_memory(rng, spelling):
    f = with_slopes(SPELLINGS[spelling], [ct.tensor(name, (2, 3, "n", 16)) for name in "qkvs"])
    for length in 1, 47, 150:
        arrays = rng.normal(size=(4, 2, 3, length, 16))
        expected = attention_in_numpy(*arrays, np.tri(length, dtype=bool))
        for got, want in zip(f(*arrays), expected, strict=True):
            assert_close(got, want, atol=1e-12)
    assert f.report.workspace_bytes(n=40_000) < 11 * f.report.workspace_bytes(n=4000)
    assert "live" in f.source()


def test_padding_is_skipped_but_a_row_without_keys_is_not(rng):
    def attention(q, k, v, is_kept):
        return ct.softmax(ct.where(is_kept, q @ k.mT / 4, np.finfo("float64").min)) @ v

    arrays = rng.normal(size=(4, 3, 2, 100, 16))
    is_kept = (np.arange(100) < np.array([[100], [37], [0]]))[:, None, None]
    f = with_slopes(attention, inputs_like([*arrays, is_kept]))
    assert "unmasked" in f.source()
    results = f(*arrays, is_kept)
    for got, want in zip(results, attention_in_numpy(*arrays[:, :2], is_kept[:2]), strict=True):
        assert_close(got[:2], want, atol=1e-12)
    assert_close(results[0][2, :, 0], arrays[2, 2].mean(axis=-2), atol=1e-12)


def test_a_second_mask_may_hide_a_whole_row(rng):
    def attention(q, k, v, is_kept):
        lowest = np.finfo("float64").min
        scores = ct.where(is_kept, ct.where(is_earlier(q, k), q @ k.mT, lowest), lowest)
        return [ct.softmax(scores) @ v]

    is_kept = np.arange(100)[:, None] != 5
    compiled_and_checked(attention, *rng.normal(size=(3, 2, 2, 100, 16)), is_kept)


@pytest.mark.parametrize("heads", [(), (2,), (8,)])
@pytest.mark.parametrize("squash", [ct.tanh, ct.relu, ct.square])
def test_attention_on_squashed_scores_with_few_heads(rng, heads, squash):
    def cost(q, k, v):
        return ct.sum(ct.sin(ct.softmax(squash(q @ k.mT / 4)) @ v))

    compiled_and_checked(with_gradients(cost), *rng.normal(size=(3, *heads, 128, 16)))


def test_a_gradient_in_a_loop_reads_a_wide_value_from_outside(rng):
    def descend(q, k, v, gate):
        gate = ct.cumsum(gate, axis=-1)

        def step(q, rate):
            y = (ct.softmax(q @ k.mT / 4) * gate) @ v
            return q - rate * ct.grad(ct.sum(ct.sin(y)), q), rate

        return [ct.scan(step, q, ct.ones((2,)) / 100)[0]]

    gate = rng.normal(size=(4, 64, 64)) / 8
    compiled_and_checked(descend, *rng.normal(size=(3, 4, 64, 8)), gate)


def test_one_long_head_of_keys_takes_linear_memory():
    def attention(q, k, v):
        return ct.softmax(q @ ct.repeat(k, 4, axis=0).mT) @ ct.repeat(v, 4, axis=0)

    heads = {"q": 4, "k": 1, "v": 1, "s": 4}
    f = with_slopes(attention, [ct.tensor(x, (n, 8192, 16)) for x, n in heads.items()])
    assert f.report.workspace_bytes() < 8192**2


@pytest.mark.parametrize("batch", [2, None])
def test_blocks_of_rows_cross_the_lines_of_an_image(rng, batch):
    up, down, x = (rng.normal(size=shape) for shape in [(8, 400), (400, 8), (2, 75, 75, 8)])
    image = ct.tensor("image", (batch, 75, 75, 8))
    f = ct.function([image], ct.relu(image @ ct.shared(up)) @ ct.shared(down))
    assert "kernel over contract[" in f.explain() and "75, 400]" not in f.explain()
    assert_close(f(x), np.maximum(x @ up, 0) @ down, atol=1e-10)


def test_grouped_heads_share_their_keys(rng):
    def attention(q, k, v):
        return built_in(q, ct.repeat(k, 3, axis=1), ct.repeat(v, 3, axis=1))

    q, seed = rng.normal(size=(2, 2, 6, 70, 16))
    k, v = rng.normal(size=(2, 2, 2, 70, 16))
    shapes = {"q": 6, "k": 2, "v": 2, "s": 6}
    f = with_slopes(attention, [ct.tensor(x, (2, heads, "n", 16)) for x, heads in shapes.items()])
    y, dq, *wide = attention_in_numpy(q, k.repeat(3, 1), v.repeat(3, 1), seed, np.tri(70) > 0)
    expected = [y, dq, *(slope.reshape(2, 2, 3, 70, 16).sum(2) for slope in wide)]
    for got, want in zip(f(q, k, v, seed), expected, strict=True):
        assert_close(got, want, atol=1e-12)
    assert f.report.workspace_bytes(n=40_000) < 11 * f.report.workspace_bytes(n=4000)


def loss_and_slope(logits, targets):
    logs = special.log_softmax(logits, axis=1)
    slope = np.exp(logs) - (targets[:, None] == np.arange(logits.shape[1]))
    return -logs[np.arange(len(logits)), targets].sum(), slope


@pytest.mark.parametrize("rows", [0, 5, 600])
def test_a_large_classifier_does_not_store_its_logits(rng, rows):
    classes = 9000
    x, labels = ct.tensor("x", ("rows", 24)), ct.tensor("labels", ("rows",), "int64")
    w, b = ct.tensor("w", (24, classes)), ct.tensor("b", (classes,))
    loss = ct.nn.cross_entropy_loss(x @ w + b, labels, reduction="sum")
    f = ct.function([x, labels, w, b], [loss, *ct.grad(loss, [x, w, b])])
    assert f.report.workspace_bytes(rows=20_000) < 20_000 * classes * 8 / 10

    data, weights, bias = (rng.normal(size=shape) for shape in [(rows, 24), w.shape, b.shape])
    targets = rng.integers(classes, size=rows)
    total, slope = loss_and_slope(data @ weights + bias, targets)
    expected = [total, slope @ weights.T, data.T @ slope, slope.sum(0)]
    for got, want in zip(f(data, targets, weights, bias), expected, strict=True):
        assert_close(got, want, atol=1e-10)


def test_flattened_logits_with_very_long_rows_are_computed_once(rng):
    classes = 50_000
    data, weights = rng.normal(size=(3, 230, 4)), rng.normal(size=(4, classes))
    targets = rng.integers(classes, size=690)
    x, labels, w = inputs = inputs_like([data, targets, weights])
    loss = ct.nn.cross_entropy_loss((x @ w).reshape((-1, classes)), labels, reduction="sum")
    f = ct.function(inputs, [loss, *ct.grad(loss, [x, w])])
    assert f.explain().count("contract to") == 3
    assert f.report.workspace_bytes() < 690 * classes * 8

    rows = data.reshape(690, 4)
    total, slope = loss_and_slope(rows @ weights, targets)
    expected = [total, (slope @ weights.T).reshape(data.shape), rows.T @ slope]
    for got, want in zip(f(data, targets, weights), expected, strict=True):
        assert_close(got, want, atol=1e-10)
