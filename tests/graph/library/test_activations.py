"""Activations, softmax and cross-entropy."""

import numpy as np
import pytest
from helpers import check
from tables import FLOATS, INTERPRET, Table, check_refusals, modes_for, sample

import croton as ct

ROWS = """
    xp.relu(x)  ==>  np.maximum(x, 0)
    xp.leaky_relu(x)  ==>  np.where(x > 0, x, 0.01 * x)
    xp.leaky_relu(x, negative_slope=0.5)  ==>  np.where(x > 0, x, 0.5 * x)
    xp.elu(x, alpha=2.0)  ==>  np.where(x > 0, x, 2 * np.expm1(x))
    xp.silu(x)  ==>  x / (1 + np.exp(-x))
    xp.softmax(x)  ==>  np.exp(log_softmax(x, -1)).astype(x.dtype)
    xp.softmax(x, axis=(2, 0))  ==>  np.exp(log_softmax(x, (0, 2))).astype(x.dtype)
    xp.log_softmax(x, axis=1)  ==>  log_softmax(x, 1).astype(x.dtype)
    xp.cross_entropy(x, labels)  ==>  loss(x, labels[..., None] == np.arange(x.shape[-1]))
    xp.cross_entropy(x, x * x)  ==>  loss(x, x * x)
"""


def log_softmax(x, axis):
    x = x.astype("float64")
    return x - np.log(np.sum(np.exp(x), axis, keepdims=True))


def loss(logits, probabilities):
    return -np.sum(probabilities * log_softmax(logits, -1), -1).astype(logits.dtype)


def table(shape=(2, 3, 4), dtype="float64"):
    labels = sample(shape[:2], "int32") % (shape[2] + 1) - 1
    return Table(
        ROWS, {"log_softmax": log_softmax, "loss": loss}, x=sample(shape, dtype), labels=labels
    )


@pytest.mark.parametrize("dtype", FLOATS)
def test_values(dtype):
    table(dtype=dtype).check_values(modes_for(dtype))


@pytest.mark.parametrize("shape", [(0, 2, 3), (2, 1, 1)])
def test_small_shapes(shape):
    table(shape).check_values(INTERPRET)


def test_derivatives():
    table().check_derivatives()


def test_batches():
    table().check_batches()


def test_extreme_inputs():
    def fn(x):
        return [ct.relu(x), ct.elu(x), ct.grad(ct.sum(ct.elu(x[:2])), x), ct.softmax(x[:3])]

    x = [1000.0, -1000.0, -np.inf, np.nan]
    check(fn, [x], [[1000, 0, 0, np.nan], [1000, -1, -1, np.nan], [1, 0, 0, 0], [1, 0, 0]])


def test_impossible_classes_and_ignored_rows():
    def fn(logits, labels, probabilities):
        hard, soft = ct.cross_entropy(logits, labels), ct.cross_entropy(logits[:2], probabilities)
        return [hard, ct.grad(ct.sum(hard), logits), soft, ct.grad(ct.sum(soft), logits)]

    logits = [[0, 0, -np.inf], [900, 0, -900], [np.nan, np.inf, 0]]
    losses, gradient = [np.log(2), 900], [[-0.5, 0.5, 0], [1, -1, 0], [0, 0, 0]]
    arrays = [logits, [0, 1, -100], np.eye(2, 3)]
    check(fn, arrays, [[*losses, 0], gradient, losses, gradient], static=(True,))


def test_narrow_labels_with_many_classes():
    arrays = [np.zeros((2, 300)), np.array([0, 255], "uint8")]
    check(ct.cross_entropy, arrays, np.full(2, np.log(300)), modes=INTERPRET)


def test_refusals():
    rows = """
        xp.softmax(x, axis=2)  ==>  ShapeError softmax: axis 2
        xp.cross_entropy(x, labels[:1])  ==>  ShapeError cross_entropy: int64[1]
        xp.cross_entropy(x, x[:, 0])  ==>  ShapeError cross_entropy: float64[2]
        xp.cross_entropy(x, labels > 0)  ==>  DTypeError cross_entropy: bool[2]
    """
    check_refusals(rows, x=sample((2, 3)), labels=np.array([0, 1]))


def test_a_label_that_is_too_large():
    rows = "xp.cross_entropy(x, labels)  ==>  IndexError cross_entropy: 3"
    check_refusals(rows, at_run_time=True, x=sample((2, 3)), labels=np.array([0, 3]))
