"""Products that share a kernel with rows: attention, and the loss of a large classifier."""

import numpy as np
import pytest
from helpers import assert_close, inputs_like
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
    logs = special.log_softmax(data @ weights + bias, axis=1)
    slope = np.exp(logs) - (targets[:, None] == np.arange(classes))
    expected = [
        -logs[np.arange(rows), targets].sum(),
        slope @ weights.T,
        data.T @ slope,
        slope.sum(0),
    ]
    for got, want in zip(f(data, targets, weights, bias), expected, strict=True):
        assert_close(got, want, atol=1e-10)
