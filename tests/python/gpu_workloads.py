"""Typical programs, written against a namespace `m` that is Croton or an adapter for PyTorch.

A function of `WORKLOADS` gives a list, or else a cost whose gradients are wanted too.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

import croton as ct


class Workload(NamedTuple):
    compute: Callable
    shapes: tuple
    #: How many of the inputs, from the first, get a gradient.
    learned: int
    dtype: str

    def arrays(self):
        """A shape that ends in a `range` stands for indices from that range."""
        rng = np.random.default_rng(0)
        return [
            rng.choice(shape[-1], shape[:-1])
            if isinstance(shape[-1], range)
            else rng.normal(0, 0.1, shape).astype(self.dtype)
            for shape in self.shapes
        ]

    def function(self, **options):
        inputs = [ct.tensor(f"x{i}", a.shape, a.dtype) for i, a in enumerate(self.arrays())]
        results = self.compute(ct, *inputs)
        if self.learned:
            results = [results, *ct.grad(results, inputs[: self.learned])]
        return ct.function(inputs, results, **options)


WORKLOADS = {}


def workload(*shapes, learned=0, dtype="float32"):
    def register(compute):
        WORKLOADS[compute.__name__] = Workload(compute, shapes, learned, dtype)

    return register


def loss_of(m, scores, labels):
    return m.mean(m.cross_entropy(scores, labels))


def standardized(m, x):
    shifted = x - m.mean(x, axis=-1, keepdims=True)
    return shifted / m.sqrt(1e-5 + m.mean(shifted**2, axis=-1, keepdims=True))


@workload((4,), (4,))
def tiny(m, x, y):
    return [1 + x * y]


@workload(*[(1 << 22,)] * 4)
def optimizer(m, weights, slope, first, second):
    first = first + (slope - first) / 10
    second = second**2 + (slope**2 - second**2) / 1000
    return [weights - first / (1e-5 + 1000 * m.sqrt(second)), first, second]


@workload((1 << 20,), learned=1)
def activation(m, x):
    return m.sum(x * (1 + m.tanh(0.8 * x + 0.0357 * x**3))) / 2


@workload((2048, 1000), (2048, 1000), learned=1)
def soft_labels(m, scores, weights):
    return -m.sum(weights * m.log_softmax(scores, axis=-1)) / 2048


@workload((2048, 768), (768,), (768,), (2048, 768), learned=3)
def normalization(m, x, scale, shift, upstream):
    return m.sum(upstream * (shift + scale * standardized(m, x)))


@workload((85,), (4,), (919, range(85)), (919,), (919,), learned=2, dtype="float64")
def multilevel_model(m, effects, shared, group, x, y):
    error = y - shared[0] - m.exp(shared[1]) * effects[group] - shared[2] * x
    prior = m.sum(effects**2) + m.sum(shared**2)
    return m.sum((error / m.exp(shared[3])) ** 2 / 2 + shared[3]) + prior / 2


@workload((4,), (2,), (500, 2), learned=2, dtype="float64")
def trajectory(m, rates, start, seen):
    def velocity(at):
        return m.stack([rates[0] - rates[1] * at[1], rates[2] * at[0] - rates[3]]) * at

    def advance(at, target):
        slopes = [velocity(at)]
        for reach in (0.005, 0.005, 0.01):
            slopes.append(velocity(at + reach * slopes[-1]))
        at = at + (slopes[0] + 2 * (slopes[1] + slopes[2]) + slopes[3]) / 600
        return at, m.sum((at - target) ** 2)

    return m.sum(m.scan(advance, start, seen)[1])


@workload((32, 64), (64, 64), (64,), (16, 64), (100, 16, 32), learned=3)
def recurrent(m, entering, recurring, bias, start, sequence):
    def advance(state, x):
        return (m.tanh(bias + x @ entering + state @ recurring),) * 2

    return m.mean(m.scan(advance, start, sequence)[1] ** 2)


@workload(
    *[(784, 512), (512,), (512, 512), (512,), (512, 10), (10,)],
    *[(128, 784), (128, range(10))],
    learned=6,
)
def perceptron(m, w0, b0, w1, b1, w2, b2, x, labels):
    for w, b in ((w0, b0), (w1, b1)):
        x = m.relu(x @ w + b)
    return loss_of(m, x @ w2 + b2, labels)


@workload((32, 1, 3, 3), (64, 32, 3, 3), (3136, 10), (64, 1, 28, 28), (64, range(10)), learned=3)
def convolutional(m, first, second, dense, x, labels):
    for filters in (first, second):
        x = m.max_pool(m.relu(m.conv(x, filters, padding=1)), (2, 2))
    return loss_of(m, m.reshape(x, (64, -1)) @ dense, labels)


@workload(*[(256, 256)] * 4, (256, 1024), (1024, 256), (8, 128, 256), learned=6)
def attention_block(m, to_query, to_key, to_value, mix, widen, narrow, x):
    query, key, value = (
        m.permute_dims(m.reshape(standardized(m, x) @ w, (8, 128, 4, 64)), (0, 2, 1, 3))
        for w in (to_query, to_key, to_value)
    )
    attended = m.softmax(query @ m.permute_dims(key, (0, 1, 3, 2)) / 8, axis=-1) @ value
    x = x + m.reshape(m.permute_dims(attended, (0, 2, 1, 3)), (8, 128, 256)) @ mix
    hidden = standardized(m, x) @ widen
    return m.mean((x + (m.sigmoid(hidden) * hidden) @ narrow) ** 2)
