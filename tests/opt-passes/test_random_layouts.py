"""Seeded random programs, shaped to reach the passes that change layouts and loops."""

import numpy as np
import pytest
from random_graphs import Builder, Program, assert_close

import croton as ct

EXACT_TYPES = ["bool", "int8", "uint16", "int32", "uint64", "float16", "bfloat16", "float32"]


class RowsBuilder(Builder):
    """Many rows with short last axes, which are picked apart, patched and multiplied by weights."""

    def __init__(self, seed, dtype, smooth=False):
        self.rng = np.random.default_rng(seed)
        self.dtype, self.smooth = dtype, smooth
        self.program, self.limit, self.depth = Program(), 30_000, 0
        rows = "rows" if self.chance(0.4) else self.pick((33, 37, 64, 77))
        count = self.pick((0, 1, 5, 41, 41)) if rows == "rows" else rows
        short, other = self.pick((2, 3, 4, 5, 7)), self.pick((2, 3, 9, 19, 40))
        self.values = {rows: count, short: short, other: other}
        self.sizes = list(self.values)
        shapes = [rows, other], [rows, other, short], [rows, short]
        self.pool = [self.new_input(shapes[i]) for i in self.rng.permutation(3)]

    def combine(self, a, b):
        return self.pick((ct.add, ct.subtract, lambda a, b: a * ct.sin(b)))(a, b)

    def picked(self, x):
        length = x.shape[-1]
        if not isinstance(length, int) or not 0 < length <= 128:
            return None
        shift = int(self.rng.integers(length))
        return ct.stack([self.combine(x[..., i], x[..., i - shift]) for i in range(length)], -1)

    def cuts(self, x):
        """Slices of one axis: tiles, disjoint ones with gaps, overlapping ones or reversed ones."""
        step = self.pick((2, 3))
        slices = self.pick(
            (
                [slice(i, None, step) for i in self.rng.permutation(step)],
                [slice(1, None, 4), slice(0, None, 4)],
                [slice(1), slice(1, 2), slice(2, None)],
                [slice(-2), slice(1, -1), slice(2, None)],
                [slice(None, None, -2), slice(None, None, 2), slice(1, 3)],
            )
        )
        before = (slice(None),) * self.pick((x.ndim - 1, self.axis(x)))
        return [(*before, cut) for cut in slices]

    def patched(self, x):
        result = self.pick((x, ct.zeros_like(x)))
        operations = self.pick((("set",), ("add",), ("set", "add")))
        for where in self.cuts(x):
            values = self.combine(x[where], self.like(x[where].shape))
            result = getattr(result.at[where], self.pick(operations))(values)
        return result

    def stencil(self, x):
        before = (slice(None),) * self.axis(x)
        left, middle, right = ((*before, s) for s in (slice(-2), slice(1, -1), slice(2, None)))
        bend = self.combine(x[left] + x[right], x[middle])
        base = self.pick((x, ct.zeros_like(x)))
        return base.at[left].add(bend).at[middle].add(-2 * bend).at[right].add(-bend)

    def weights(self, *shape):
        return ct.shared(np.asarray(self.rng.uniform(-0.2, 0.2, shape), self.dtype))

    def layers(self, x):
        length, width = x.shape[-1], self.pick((64, 96, 261, 352))
        if not isinstance(length, int) or self.count(x) > 3000:
            return None
        hidden = ct.tanh(x @ self.weights(length, width))
        if self.chance(0.3):
            square = self.weights(width, width)
            steps = self.weights(3)
            hidden = ct.scan(lambda h, s: (ct.tanh(0.3 * h @ square + s), s), hidden, steps)[0]
        if self.chance(0.3):
            hidden = ct.sum(hidden[..., None, None, :] @ self.weights(2, width, 32), axis=(-3, -2))
        return ct.tanh(hidden @ ct.tanh(self.weights(32, hidden.shape[-1])).T)[..., :length]

    def filtered(self, x):
        kept = x[ct.arange(x.shape[0]) % 3 != 1]
        squares = ct.sum(kept * kept, axis=-1, keepdims=True)
        return x + 0.1 * ct.sum(kept / (1 + squares), axis=0)

    def grow(self, steps):
        special = self.picked, self.patched, self.patched, self.stencil, self.layers, self.filtered
        for _ in range(steps):
            x = self.take(2)
            if x is None or self.chance(0.5):
                super().grow(1)
            elif (result := self.pick(special)(x)) is not None:
                self.pool.append(result)


class ExactBuilder(RowsBuilder):
    """Only what is exact in every type: the values are small integers, and stay so."""

    def new_input(self, shape):
        x = ct.tensor(f"x{len(self.program.inputs)}", shape=shape, dtype="int32")
        self.program.inputs.append(x)
        extents = [self.values[size] for size in shape]
        self.program.arguments.append(self.rng.integers(3, size=extents, dtype="int32"))
        return ct.astype(x, self.dtype)

    def like(self, shape):
        return ct.broadcast_to(ct.astype(ct.arange(shape[-1]) % 2, self.dtype), shape)

    def combine(self, a, b):
        return self.pick((ct.maximum, ct.minimum, lambda a, b: ct.where(a > b, b, a + b)))(a, b)

    def folded(self, x):
        axis = self.pick((-1, -1, 0, (0, -1)))
        fold = self.pick((ct.any, ct.all, ct.sum, ct.max) if axis == -1 else (ct.any, ct.all))
        return self.combine(x, ct.astype(fold(x, axis=axis, keepdims=True) > 0, self.dtype))

    def grow(self, steps):
        for _ in range(steps):
            result = self.pick((self.picked, self.patched, self.folded))(self.take())
            self.pool.append(ct.minimum(result, ct.astype(ct.constant(3), self.dtype)))


def rows_program(seed):
    builder = RowsBuilder(seed, "float32" if seed % 2 else "float64", smooth=seed % 3 == 0)
    state = builder.weights(*builder.program.arguments[0].shape)
    builder.pool.insert(0, state)
    builder.grow(7)
    program = builder.program
    program.outputs = [builder.pool[-1], builder.take()]
    program.updates = {state: builder.pick((builder.patched, builder.picked))(state)}
    if builder.smooth:
        cost = sum(ct.sum(ct.sin(output)) for output in program.outputs)
        program.outputs += ct.grad(cost, program.inputs, disconnected="zero")
    return program


def exact_program(seed):
    builder = ExactBuilder(seed, EXACT_TYPES[seed % len(EXACT_TYPES)])
    builder.grow(5)
    builder.program.outputs = builder.pool[-3:]
    return builder.program


def derivatives_program(seed):
    builder = RowsBuilder(seed, "float64")
    length = builder.pick((3, 5, 6, 11, 17))
    builder.values[length] = length
    builder.program = program = Program()
    x = y = builder.new_input([length])
    for _ in range(3):
        builder.pool = [x, y]
        y = ct.tanh(builder.pick((builder.picked, builder.patched, builder.stencil))(y) + y)
    program.outputs = [ct.hessian(ct.sum(y * y), x) if seed % 2 else ct.jacobian(y, x)]
    return program


def two_calls(program, mode):
    f = ct.function(program.inputs, program.outputs, updates=program.updates, mode=mode)
    results = [*f(*program.arguments), *f(*program.arguments)]
    return [np.asarray(a) for a in results + [value.get_value() for value in program.updates]]


@pytest.mark.parametrize(
    ("make", "seed"),
    [(rows_program, seed) for seed in range(0, 36, 2)]
    + [(rows_program, seed) for seed in (3, 7, 15, 21)]
    + [(exact_program, seed) for seed in (0, 1, 10, 3, 4, 13, 22, 7)]  # One of each type.
    + [(derivatives_program, seed) for seed in (0, 3, 6, 15)],
)
def test_compiled_results_match_interpreted_ones(monkeypatch, make, seed):
    monkeypatch.setenv("CROTON_VERIFY", "1")
    monkeypatch.setenv("CROTON_LANES", ("8", "16", "4", "1")[seed // 6 % 4])
    assert_close(two_calls(make(seed), "compile"), two_calls(make(seed), "interpret"))
