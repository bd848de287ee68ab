"""Random products, convolutions and attention, with random operands, layouts and epilogues."""

from dataclasses import dataclass, field

import numpy as np

import croton as ct

# Around the edges of tiles, panels and blocks of depth.
LENGTHS = [2, 3, 5, 6, 7, 8, 9, 13, 16, 17, 24, 33, 48, 50, 64, 67]
LONG = [130, 270, 400, 530]
# The interpreter is slow.
MOST_TERMS = 400_000


@dataclass
class Case:
    rng: np.random.Generator
    dtype: str
    inputs: list = field(default_factory=list)
    arguments: list = field(default_factory=list)
    outputs: list = field(default_factory=list)
    open_sizes: dict = field(default_factory=dict)

    def pick(self, choices):
        return choices[self.rng.integers(len(choices))]

    def size(self, name, length, may_be_open=True):
        """A number, or the name of a run-time size of that length."""
        if not may_be_open or self.rng.random() < 0.7:
            return length
        self.open_sizes[name] = length
        return name

    def array(self, shape):
        lengths = [self.open_sizes.get(size, size) for size in shape]
        return self.rng.normal(size=lengths).astype(self.dtype)

    def input(self, shape):
        self.inputs.append(ct.tensor(f"x{len(self.inputs)}", shape, self.dtype))
        self.arguments.append(self.array(shape))
        return self.inputs[-1]

    def stored(self, shape):
        """An input or a weight of that shape, whose axes lie in any order."""
        order = self.rng.permutation(len(shape)) if self.rng.random() < 0.5 else range(len(shape))
        lying = [shape[axis] for axis in order]
        is_weight = self.rng.random() < 0.4 and not any(size in self.open_sizes for size in shape)
        x = ct.shared(self.array(lying)) if is_weight else self.input(lying)
        return ct.permute_dims(x, tuple(np.argsort(order).tolist()))

    def operand(self, shape):
        x = self.stored(shape)
        forms = [
            lambda: x * 0.5,
            lambda: ct.flip(x, axis=self.pick(range(len(shape)))),
            lambda: x * self.stored(shape[-1:]),
            lambda: ct.where(self.stored(shape) > 0, x, 0),
            lambda: (x * 4).astype("int8").astype(self.dtype),
            lambda: x[(ct.arange(x.shape[0]) * 3) % x.shape[0]],
            lambda: ct.broadcast_to(x[:1], x.shape),
        ]
        return self.pick(forms)() if self.rng.random() < 0.5 else x

    def finish(self, y, shape):
        """Adds the result of a random epilogue, and sometimes the product too."""
        reverse = tuple(range(y.ndim))[::-1]
        forms = [
            lambda: y,
            lambda: ct.relu(y + self.stored(shape[-1:])),
            lambda: ct.tanh(y * 0.1) + self.stored(shape),
            lambda: ct.permute_dims(y, reverse) * 2,
            lambda: ct.permute_dims(y, reverse),
            lambda: ct.reshape(y, (-1,)) + 1,
            lambda: ct.pad(y + 1, [(1, 2)] * y.ndim),
            lambda: ct.concat([y * 2, self.stored(shape)], axis=-1),
            lambda: y.astype("float64") + ct.arange(y.shape[-1]),
        ]
        self.outputs.append(self.pick(forms)())
        if self.rng.random() < 0.2:
            self.outputs.append(ct.sum(y, axis=0))

    def function(self, **options):
        return ct.function(self.inputs, self.outputs, **options)


def add_product(case):
    """Each of the batch, the rows, the columns and the depth has up to two axes."""
    groups = {"batch": "ab"[: case.pick([0, 0, 1, 2])]}
    groups |= {
        name: letters[: case.pick([1, 1, 2])]
        for name, letters in [("rows", "ij"), ("columns", "mn"), ("depth", "kl")]
    }
    letters = "".join(groups.values())
    while True:
        lengths = {
            letter: case.pick(LENGTHS[:5] if letter in "abjnl" else LENGTHS + LONG)
            for letter in letters
        }
        if 10_000 < np.prod(list(lengths.values()), dtype=float) < MOST_TERMS:
            break
    sizes = {letter: case.size(letter, length) for letter, length in lengths.items()}
    left, right, result = (
        "".join(groups[name] for name in ("batch", *names))
        for names in [("rows", "depth"), ("depth", "columns"), ("rows", "columns")]
    )
    if case.rng.random() < 0.3:
        result = "".join(case.rng.permutation(list(result)))
    operands = [case.operand([sizes[letter] for letter in side]) for side in (left, right)]
    case.finish(ct.einsum(f"{left},{right}->{result}", *operands), [sizes[x] for x in result])


def add_convolution(case):
    groups = case.pick([1, 1, 1, 2, 8])
    channels, outputs = (case.pick([1, 3, 8, 17] if groups < 8 else [1, 1, 2]) for _ in range(2))
    taps = case.pick([(1, 1), (3, 3), (3, 3), (2, 5)])
    batch = case.size("batch", case.pick([1, 2]))
    x = case.stored([batch, groups * channels, case.pick([6, 9]), case.pick([7, 18])])
    kernel = case.stored([groups * outputs, channels, *taps])
    y = ct.conv(x, kernel, case.pick([1, 1, 2]), case.pick([0, 1]), groups=groups)
    if case.rng.random() < 0.4:
        case.outputs += ct.grad(ct.sum(ct.relu(y) * y), [x, kernel])
        return
    if case.rng.random() < 0.5:
        y = ct.max_pool(ct.relu(y), 2, padding=1)
        y = y + ct.conv(y, case.stored([y.shape[1], y.shape[1], 3, 3]), padding=1)
    case.finish(y, [batch, *y.shape[1:]])


def add_attention(case):
    heads, sharers = case.pick([(1, 1), (4, 1), (5, 1), (2, 2)])
    queries = case.size("queries", case.pick([17, 50, 100]))
    keys = case.size("keys", case.pick([24, 67, 100]))
    features = case.pick([4, 7])
    q = case.operand([heads, sharers, queries, features])
    k, v = (case.stored([heads, 1, keys, features]) for _ in range(2))
    if case.rng.random() < 0.5:
        y = ct.nn.scaled_dot_product_attention(q, k, v, is_causal=case.pick([False, True]))
    else:
        scores = q @ k.mT * 0.3
        later = ct.arange(scores.shape[-1]) > ct.arange(scores.shape[-2])[:, None] + case.pick(
            [0, 9]
        )
        masks = [
            lambda: scores,
            lambda: ct.where(later, -np.inf, scores),
            lambda: scores + ct.where(later, np.finfo(case.dtype).min, 0).astype(case.dtype),
            lambda: scores + case.stored([queries, keys]),
        ]
        y = ct.softmax(case.pick(masks)(), axis=-1) @ v
    if case.rng.random() < 0.5:
        seed = case.input([heads, sharers, queries, features])
        case.outputs += ct.grad(ct.sum(y * (y if case.rng.random() < 0.5 else seed)), [q, k, v])
    else:
        case.finish(y, [heads, sharers, queries, features])


def random_case(seed):
    rng = np.random.default_rng(seed)
    case = Case(rng, "float32" if rng.random() < 0.7 else "float64")
    case.pick([add_product, add_product, add_convolution, add_attention])(case)
    return case


def assert_near(got, expected, dtype):
    for ours, theirs in zip(got, expected, strict=True):
        tolerance = (2e-5 if dtype == "float32" else 1e-13) * (1 + np.abs(theirs).max(initial=0))
        np.testing.assert_allclose(ours, theirs, rtol=0, atol=tolerance)
