"""Typical programs, written against a namespace `m` that is Croton or an adapter for a peer.

A function of `WORKLOADS` gives a list, or else a cost whose gradients are wanted too.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

import croton as ct

Arrays = list[NDArray[Any]]
Compute = Callable[..., Any]


class Many(int):
    """A size that grows with the scale."""


class Workload(NamedTuple):
    compute: Compute
    shapes: tuple[tuple[Any, ...], ...]
    #: How many of the inputs, from the first, get a gradient.
    learned: int
    dtype: str
    #: Whether it has a `scan`.
    loops: bool

    def arrays(self, scale: int = 1) -> Arrays:
        """A shape that ends in a `range` stands for indices from that range."""
        rng = np.random.default_rng(0)
        shapes = [[n * scale if isinstance(n, Many) else n for n in shape] for shape in self.shapes]
        return [
            rng.choice(shape[-1], shape[:-1])
            if isinstance(shape[-1], range)
            else rng.normal(0, 0.1, shape).astype(self.dtype)
            for shape in shapes
        ]

    def function(self, arrays: Arrays | None = None, **options: Any) -> ct.Function:
        arrays = arrays or self.arrays()
        inputs = [ct.tensor(f"x{i}", a.shape, a.dtype) for i, a in enumerate(arrays)]
        results = self.compute(ct, *inputs)
        if self.learned:
            results = [results, *ct.grad(results, inputs[: self.learned])]
        return ct.function(inputs, results, **options)


WORKLOADS: dict[str, Workload] = {}


def workload(
    *shapes: tuple[Any, ...], learned: int = 0, dtype: str = "float32", loops: bool = False
) -> Callable[[Compute], None]:
    def register(compute: Compute) -> None:
        WORKLOADS[compute.__name__] = Workload(compute, shapes, learned, dtype, loops)

    return register


def loss_of(m: Any, scores: Any, labels: Any) -> Any:
    return m.mean(m.cross_entropy(scores, labels))


def standardized(m: Any, x: Any) -> Any:
    shifted = x - m.mean(x, axis=-1, keepdims=True)
    return shifted / m.sqrt(1e-5 + m.mean(shifted**2, axis=-1, keepdims=True))


@workload((Many(4),), (Many(4),))
def tiny(m: Any, x: Any, y: Any) -> Any:
    return [1 + x * y]


@workload(*[(Many(1 << 22),)] * 4)
def optimizer(m: Any, weights: Any, slope: Any, first: Any, second: Any) -> Any:
    first = first + (slope - first) / 10
    second = second**2 + (slope**2 - second**2) / 1000
    return [weights - first / (1e-5 + 1000 * m.sqrt(second)), first, second]


@workload((Many(1 << 20),), learned=1)
def activation(m: Any, x: Any) -> Any:
    return m.sum(x * (1 + m.tanh(0.8 * x + 0.0357 * x**3))) / 2


@workload((Many(2048), 1000), (Many(2048), 1000), learned=1)
def soft_labels(m: Any, scores: Any, weights: Any) -> Any:
    return -m.sum(weights * m.log_softmax(scores, axis=-1)) / 2048


@workload((Many(2048), 768), (768,), (768,), (Many(2048), 768), learned=3)
def normalization(m: Any, x: Any, scale: Any, shift: Any, upstream: Any) -> Any:
    return m.sum(upstream * (shift + scale * standardized(m, x)))


@workload(
    (85,), (4,), (Many(919), range(85)), (Many(919),), (Many(919),), learned=2, dtype="float64"
)
def multilevel_model(m: Any, effects: Any, shared: Any, group: Any, x: Any, y: Any) -> Any:
    error = y - shared[0] - m.exp(shared[1]) * effects[group] - shared[2] * x
    prior = m.sum(effects**2) + m.sum(shared**2)
    return m.sum((error / m.exp(shared[3])) ** 2 / 2 + shared[3]) + prior / 2


@workload((4,), (2,), (Many(500), 2), learned=2, dtype="float64", loops=True)
def trajectory(m: Any, rates: Any, start: Any, seen: Any) -> Any:
    def velocity(at: Any) -> Any:
        return m.stack([rates[0] - rates[1] * at[1], rates[2] * at[0] - rates[3]]) * at

    def advance(at: Any, target: Any) -> Any:
        slopes = [velocity(at)]
        for reach in (0.005, 0.005, 0.01):
            slopes.append(velocity(at + reach * slopes[-1]))
        at = at + (slopes[0] + 2 * (slopes[1] + slopes[2]) + slopes[3]) / 600
        return at, m.sum((at - target) ** 2)

    return m.sum(m.scan(advance, start, seen)[1])


@workload((32, 64), (64, 64), (64,), (Many(16), 64), (100, Many(16), 32), learned=3, loops=True)
def recurrent(m: Any, entering: Any, recurring: Any, bias: Any, start: Any, sequence: Any) -> Any:
    def advance(state: Any, x: Any) -> Any:
        return (m.tanh(bias + x @ entering + state @ recurring),) * 2

    return m.mean(m.scan(advance, start, sequence)[1] ** 2)


@workload(
    *[(784, 512), (512,), (512, 512), (512,), (512, 10), (10,)],
    *[(Many(128), 784), (Many(128), range(10))],
    learned=6,
)
def perceptron(
    m: Any, w0: Any, b0: Any, w1: Any, b1: Any, w2: Any, b2: Any, x: Any, labels: Any
) -> Any:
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
def convolutional(m: Any, first: Any, second: Any, dense: Any, x: Any, labels: Any) -> Any:
    for filters in (first, second):
        x = m.max_pool(m.relu(m.conv(x, filters, padding=1)), (2, 2))
    return loss_of(m, m.reshape(x, (-1, 3136)) @ dense, labels)


@workload(*[(256, 256)] * 4, (256, 1024), (1024, 256), (Many(8), 128, 256), learned=6)
def attention_block(
    m: Any, to_query: Any, to_key: Any, to_value: Any, mix: Any, widen: Any, narrow: Any, x: Any
) -> Any:
    query, key, value = (
        m.permute_dims(m.reshape(standardized(m, x) @ w, (-1, 128, 4, 64)), (0, 2, 1, 3))
        for w in (to_query, to_key, to_value)
    )
    # With an integer divisor, torch.compile 2.13 fails as it matches this to its own attention.
    attended = m.softmax(query @ m.permute_dims(key, (0, 1, 3, 2)) / 8.0, axis=-1) @ value
    x = x + m.reshape(m.permute_dims(attended, (0, 2, 1, 3)), (-1, 128, 256)) @ mix
    hidden = standardized(m, x) @ widen
    return m.mean((x + (m.sigmoid(hidden) * hidden) @ narrow) ** 2)


@workload((1000, 3), (Many(1000), 3), learned=1)
def pairwise(m: Any, here: Any, there: Any) -> Any:
    gaps = here[:, None, :] - there[None, :, :]
    return m.sum(1 / m.sqrt(0.01 + m.sum(gaps * gaps, axis=-1)))


@workload((Many(1001), 1001), learned=1)
def stencil(m: Any, u: Any) -> Any:
    bend = u[:-2, 1:-1] + u[2:, 1:-1] + u[1:-1, :-2] + u[1:-1, 2:] - 4 * u[1:-1, 1:-1]
    return m.sum(bend * bend)


@workload((Many(32), 48, 27, 27), (1, 48, 1, 1), (Many(32), 48, 27, 27), learned=2)
def channel_norm(m: Any, x: Any, scale: Any, upstream: Any) -> Any:
    shifted = x - m.mean(x, axis=(0, 2, 3), keepdims=True)
    spread = m.sqrt(1e-5 + m.mean(shifted * shifted, axis=(0, 2, 3), keepdims=True))
    return m.sum(shifted / spread * scale * upstream)


@workload((Many(101), 203, 99), dtype="float64")
def inner_sums(m: Any, x: Any) -> Any:
    return [m.sum(x * x, axis=0), m.sum(m.exp(x), axis=1)]


@workload((5, 2), (5, 2), (Many(20001), 2), learned=2, dtype="float64")
def mixture(m: Any, centres: Any, log_widths: Any, x: Any) -> Any:
    scores = (x[:, None, :] - centres) * m.exp(-log_widths)
    log_densities = -m.sum(scores * scores, axis=-1) / 2 - m.sum(log_widths, axis=-1)
    return m.sum(m.log(m.sum(m.exp(log_densities), axis=-1)))


@workload(
    (40, 384), (96, 384), (384,), (2, Many(24), 96), (50, Many(24), 40), learned=3, loops=True
)
def gated_cell(m: Any, entering: Any, recurring: Any, bias: Any, start: Any, sequence: Any) -> Any:
    def advance(state: Any, x: Any) -> Any:
        z = x @ entering + state[0] @ recurring + bias
        cell = m.sigmoid(z[:, :96]) * state[1] + m.sigmoid(z[:, 96:192]) * m.tanh(z[:, 192:288])
        hidden = m.sigmoid(z[:, 288:]) * m.tanh(cell)
        return m.stack([hidden, cell]), hidden

    return m.mean(m.scan(advance, start, sequence)[1] ** 2)


@workload((37,), (Many(10007), 37), (Many(10007),), learned=1, dtype="float64")
def regression(m: Any, weights: Any, x: Any, y: Any) -> Any:
    scores = x @ weights
    return m.sum(m.log(1 + m.exp(scores)) - y * scores)


@workload((3,), (Many(2000),), learned=1, dtype="float64", loops=True)
def volatility(m: Any, roots: Any, returns: Any) -> Any:
    def advance(variance: Any, x: Any) -> Any:
        variance = roots[0] ** 2 + (roots[1] * x) ** 2 + roots[2] ** 2 * variance
        return variance, m.log(variance) + x * x / variance

    return m.sum(m.scan(advance, roots[0] ** 2, returns)[1])
