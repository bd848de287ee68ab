"""Typical programs, written against a namespace `m` that is Croton or an adapter for a peer.

A function of `WORKLOADS` gives a list, or else a cost whose gradients are wanted too.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

import croton as ct


class Many(int):
    """A size that grows with the scale."""


class Workload(NamedTuple):
    compute: Callable
    shapes: tuple
    #: How many of the inputs, from the first, get a gradient.
    learned: int
    dtype: str

    def arrays(self, scale=1):
        """A shape that ends in a `range` stands for indices from that range."""
        rng = np.random.default_rng(0)
        shapes = [[n * scale if isinstance(n, Many) else n for n in shape] for shape in self.shapes]
        return [
            rng.choice(shape[-1], shape[:-1])
            if isinstance(shape[-1], range)
            else rng.normal(0, 0.1, shape).astype(self.dtype)
            for shape in shapes
        ]

    def function(self, arrays=None, **options):
        arrays = arrays or self.arrays()
        inputs = [ct.tensor(f"x{i}", a.shape, a.dtype) for i, a in enumerate(arrays)]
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


@workload((Many(4),), (Many(4),))
def tiny(m, x, y):
    return [1 + x * y]


@workload(*[(Many(1 << 22),)] * 4)
def optimizer(m, weights, slope, first, second):
    first = first + (slope - first) / 10
    second = second**2 + (slope**2 - second**2) / 1000
    return [weights - first / (1e-5 + 1000 * m.sqrt(second)), first, second]


@workload((Many(1 << 20),), learned=1)
def activation(m, x):
    return m.sum(x * (1 + m.tanh(0.8 * x + 0.0357 * x**3))) / 2


@workload((Many(2048), 1000), (Many(2048), 1000), learned=1)
def soft_labels(m, scores, weights):
    return -m.sum(weights * m.log_softmax(scores, axis=-1)) / 2048


@workload((Many(2048), 768), (768,), (768,), (Many(2048), 768), learned=3)
def normalization(m, x, scale, shift, upstream):
    return m.sum(upstream * (shift + scale * standardized(m, x)))


@workload(
    (85,), (4,), (Many(919), range(85)), (Many(919),), (Many(919),), learned=2, dtype="float64"
)
def multilevel_model(m, effects, shared, group, x, y):
    error = y - shared[0] - m.exp(shared[1]) * effects[group] - shared[2] * x
    prior = m.sum(effects**2) + m.sum(shared**2)
    return m.sum((error / m.exp(shared[3])) ** 2 / 2 + shared[3]) + prior / 2


@workload((4,), (2,), (Many(500), 2), learned=2, dtype="float64")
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


@workload((32, 64), (64, 64), (64,), (Many(16), 64), (100, Many(16), 32), learned=3)
def recurrent(m, entering, recurring, bias, start, sequence):
    def advance(state, x):
        return (m.tanh(bias + x @ entering + state @ recurring),) * 2

    return m.mean(m.scan(advance, start, sequence)[1] ** 2)


@workload(
    *[(784, 512), (512,), (512, 512), (512,), (512, 10), (10,)],
    *[(Many(128), 784), (Many(128), range(10))],
    learned=6,
)
def perceptron(m, w0, b0, w1, b1, w2, b2, x, labels):
    for w, b in ((w0, b0), (w1, b1)):
        x = m.relu(x @ w + b)
    return loss_of(m, x @ w2 + b2, labels)


@workload(
    (32, 1, 3, 3),
    (64, 32, 3, 3),
    (3136, 10),
    (Many(64), 1, 28, 28),
    (Many(64), range(10)),
    learned=3,
)
def convolutional(m, first, second, dense, x, labels):
    for filters in (first, second):
        x = m.max_pool(m.relu(m.conv(x, filters, padding=1)), (2, 2))
    return loss_of(m, m.reshape(x, (-1, 3136)) @ dense, labels)


@workload(*[(256, 256)] * 4, (256, 1024), (1024, 256), (Many(8), 128, 256), learned=6)
def attention_block(m, to_query, to_key, to_value, mix, widen, narrow, x):
    query, key, value = (
        m.permute_dims(m.reshape(standardized(m, x) @ w, (-1, 128, 4, 64)), (0, 2, 1, 3))
        for w in (to_query, to_key, to_value)
    )
    attended = m.softmax(query @ m.permute_dims(key, (0, 1, 3, 2)) / 8, axis=-1) @ value
    x = x + m.reshape(m.permute_dims(attended, (0, 2, 1, 3)), (-1, 128, 256)) @ mix
    hidden = standardized(m, x) @ widen
    return m.mean((x + (m.sigmoid(hidden) * hidden) @ narrow) ** 2)


@workload((1000, 3), (Many(1000), 3), learned=1)
def pairwise(m, here, there):
    gaps = here[:, None, :] - there[None, :, :]
    return m.sum(1 / m.sqrt(0.01 + m.sum(gaps * gaps, axis=-1)))


@workload((Many(1001), 1001), learned=1)
def stencil(m, u):
    bend = u[:-2, 1:-1] + u[2:, 1:-1] + u[1:-1, :-2] + u[1:-1, 2:] - 4 * u[1:-1, 1:-1]
    return m.sum(bend * bend)


@workload((Many(32), 48, 27, 27), (1, 48, 1, 1), (Many(32), 48, 27, 27), learned=2)
def channel_norm(m, x, scale, upstream):
    shifted = x - m.mean(x, axis=(0, 2, 3), keepdims=True)
    spread = m.sqrt(1e-5 + m.mean(shifted * shifted, axis=(0, 2, 3), keepdims=True))
    return m.sum(shifted / spread * scale * upstream)


@workload((Many(101), 203, 99), dtype="float64")
def inner_sums(m, x):
    return [m.sum(x * x, axis=0), m.sum(m.exp(x), axis=1)]


@workload((5, 2), (5, 2), (Many(20001), 2), learned=2, dtype="float64")
def mixture(m, centres, log_widths, x):
    scores = (x[:, None, :] - centres) * m.exp(-log_widths)
    log_densities = -m.sum(scores * scores, axis=-1) / 2 - m.sum(log_widths, axis=-1)
    return m.sum(m.log(m.sum(m.exp(log_densities), axis=-1)))


@workload((40, 384), (96, 384), (384,), (2, Many(24), 96), (50, Many(24), 40), learned=3)
def gated_cell(m, entering, recurring, bias, start, sequence):
    def advance(state, x):
        z = x @ entering + state[0] @ recurring + bias
        cell = m.sigmoid(z[:, :96]) * state[1] + m.sigmoid(z[:, 96:192]) * m.tanh(z[:, 192:288])
        hidden = m.sigmoid(z[:, 288:]) * m.tanh(cell)
        return m.stack([hidden, cell]), hidden

    return m.mean(m.scan(advance, start, sequence)[1] ** 2)


@workload((37,), (Many(10007), 37), (Many(10007),), learned=1, dtype="float64")
def regression(m, weights, x, y):
    scores = x @ weights
    return m.sum(m.log(1 + m.exp(scores)) - y * scores)


@workload((3,), (Many(2000),), learned=1, dtype="float64")
def volatility(m, roots, returns):
    def advance(variance, x):
        variance = roots[0] ** 2 + (roots[1] * x) ** 2 + roots[2] ** 2 * variance
        return variance, m.log(variance) + x * x / variance

    return m.sum(m.scan(advance, roots[0] ** 2, returns)[1])
