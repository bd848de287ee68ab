"""Seeded random programs: views, broadcasts, reductions, indexing, products, loops and updates."""

from dataclasses import dataclass, field

import numpy as np

import croton as ct

SMALL = (0, 1, 1, 2, 2, 3, 3, 4, 5, 7, 9, 16, 17, 33)
LARGE = (3, 10, 37, 64, 130, 257)


@dataclass
class Program:
    inputs: list = field(default_factory=list)
    arguments: list = field(default_factory=list)
    outputs: list = field(default_factory=list)
    updates: dict = field(default_factory=dict)


class Builder:
    """Grows a pool of tensors. With `smooth`, it uses only what finite differences can check."""

    def __init__(self, seed, dtype="float64", smooth=False, large=False):
        self.rng = np.random.default_rng(seed)
        self.dtype, self.smooth = dtype, smooth
        self.program = Program()
        self.limit = 40_000 if large else 3000
        self.values = {}
        for name in "abc":
            value = int(self.pick(LARGE if large else SMALL))
            self.values[name if value != 1 and self.chance(0.4) else value] = value
        self.sizes = list(self.values)
        self.depth = 0
        self.pool = [self.new_input([size]) for size in self.sizes if isinstance(size, str)]
        self.pool += [self.new_input(self.new_shape()) for _ in range(3)]

    def pick(self, options):
        return options[self.rng.integers(len(options))]

    def chance(self, probability):
        return self.rng.random() < probability

    def new_shape(self):
        shape = [self.pick(self.sizes) for _ in range(self.pick((0, 1, 2, 2, 2, 3)))]
        while np.prod([self.values[size] for size in shape]) > self.limit:
            shape.pop()
        return shape

    def new_input(self, shape):
        x = ct.tensor(f"x{len(self.program.inputs)}", shape=shape, dtype=self.dtype)
        self.program.inputs.append(x)
        array = self.rng.uniform(-1, 1, [self.values[size] for size in shape])
        self.program.arguments.append(np.asarray(array, self.dtype))
        return x

    def count(self, x):
        """An upper bound on the number of elements."""
        most = 2 * max(self.values.values())
        return np.prod(
            [s if isinstance(s, int) else self.values.get(str(s), most) for s in x.shape]
        )

    def take(self, rank=0):
        options = [x for x in self.pool if x.ndim >= rank]
        return self.pick(options[-4:] if self.chance(0.7) else options) if options else None

    def axis(self, x):
        return int(self.rng.integers(x.ndim))

    def like(self, shape):
        """Some tensor of the pool, summed and broadcast into this shape."""
        x = self.take()
        places, kept = [None] * len(shape), []
        for axis, size in enumerate(x.shape):
            free = [
                i for i, other in enumerate(shape) if places[i] is None and str(other) == str(size)
            ]
            if free:
                places[self.pick(free)] = len(kept)
                kept.append(axis)
        if len(kept) < x.ndim:
            x = ct.tanh(0.1 * ct.sum(x, axis=tuple(a for a in range(x.ndim) if a not in kept)))
        x = ct.permute_dims(x, [place for place in places if place is not None])
        return ct.broadcast_to(
            x[tuple(None if place is None else slice(None) for place in places)], shape
        )

    def unary(self, x):
        smooth = (
            ct.tanh,
            ct.sin,
            ct.sigmoid,
            ct.softplus,
            ct.negative,
            lambda t: ct.exp(-t * t),
            lambda t: ct.log(1 + t * t),
            lambda t: ct.sqrt(t * t + 1),
            lambda t: 0.5 * t + 1,
        )
        return self.pick(smooth if self.smooth else (*smooth, ct.relu, ct.abs))(x)

    def binary(self, x):
        smooth = (ct.add, ct.subtract, lambda a, b: a * ct.tanh(b), lambda a, b: a / (2 + b * b))
        return self.pick(smooth if self.smooth else (*smooth, ct.maximum, ct.minimum))(
            x, self.like(x.shape)
        )

    def choose(self, x):
        # Conditions on positions are the same however the values round.
        axis = self.axis(x)
        position = ct.arange(x.shape[axis])[(slice(None),) + (None,) * (x.ndim - axis - 1)]
        return ct.where((position % 3 == 1) | (position > 20), x, self.like(x.shape))

    def reduce(self, x):
        axes = tuple(a for a in range(x.ndim) if self.chance(0.5)) or (self.axis(x),)
        keepdims = self.chance(0.5)
        filled = all(self.values.get(str(s), s if isinstance(s, int) else 0) > 0 for s in x.shape)
        if filled and not self.smooth and self.chance(0.4):
            return self.pick((ct.max, ct.min))(x, axis=axes, keepdims=keepdims)
        if self.chance(0.1):
            return ct.prod(1 + 1e-3 * ct.tanh(x), axis=axes, keepdims=keepdims)
        return ct.sum(x, axis=axes, keepdims=keepdims) * 0.1

    def normalise(self, x):
        axis = self.pick((-1, -1, self.axis(x)))
        if self.chance(0.5):
            return self.pick((ct.softmax, ct.log_softmax))(x, axis=axis)
        return x / ct.sqrt(1 + ct.sum(x * x, axis=axis, keepdims=True))

    def some_slices(self, x):
        options = (slice(None),) * 3 + (
            slice(1, None),
            slice(-1),
            slice(None, None, 2),
            slice(None, None, -1),
            slice(2, 5),
        )
        return tuple(self.pick(options) for _ in x.shape)

    def view(self, x):
        kind = self.rng.integers(5)
        if kind == 0:
            return ct.permute_dims(x, [int(a) for a in self.rng.permutation(x.ndim)])
        if kind == 1:
            return ct.reshape(x, (x.size,) if self.chance(0.5) else x.shape[::-1])
        if kind == 2 and x.ndim < 4:
            return ct.broadcast_to(x[..., None], (*x.shape, self.pick(self.sizes)))
        if kind == 3 and isinstance(x.shape[0], int) and x.shape[0] > 0:
            return x[int(self.rng.integers(x.shape[0]))]
        return x[self.some_slices(x)]

    def assemble(self, x):
        kind = self.rng.integers(4)
        if kind == 0:
            return ct.concat([x, self.like(x.shape)], axis=self.axis(x))
        if kind == 1 and x.ndim < 4:
            return ct.stack([x, self.like(x.shape), -x], axis=self.pick((0, -1)))
        where = self.some_slices(x)
        values = x[where][::-1] if self.chance(0.3) else self.like(x[where].shape)
        return x.at[where].set(values) if kind == 2 else x.at[where].add(values)

    def index(self, x):
        axis = self.axis(x)
        length = x.shape[axis]
        where = (slice(None),) * axis + (
            (ct.arange(length + length // 2) * 5 + 2) % length - length // 2,
        )
        if self.chance(0.5):
            return x[where]
        operation = self.pick(("set", "add") if self.smooth else ("set", "add", "max"))
        return getattr(x.at[where], operation)(self.like(x[where].shape))

    def product(self, x):
        other = self.like(
            (*x.shape[: -2 if self.chance(0.3) else 0], x.shape[-1], self.pick(self.sizes))
        )
        return ct.tanh(0.2 * (x @ (other + self.like(other.shape))))

    def running(self, x):
        return ct.tanh(0.2 * ct.cumsum(x, axis=self.axis(x)))

    def inside(self, *parameters):
        """Builds a few operations in a body, and gives a tensor shaped like the first parameter."""
        outer, self.pool = self.pool, [*self.pool[-2:], *parameters]
        self.depth += 1
        self.grow(3)
        results = ct.tanh(0.5 * parameters[0] + self.like(parameters[0].shape)), self.pool[-1]
        self.depth -= 1
        self.pool = outer
        return results

    def control(self, x):
        if self.depth >= 2 or self.count(x) > self.limit / 4:
            return None
        kind = self.rng.integers(5)
        if kind == 0:
            test = self.program.inputs[0].size % 2 == 0 if self.chance(0.5) else self.chance(0.5)
            return ct.cond(ct.constant(test), lambda: self.inside(x)[0], lambda: self.inside(-x)[0])
        if kind == 1:
            return ct.while_loop(
                lambda c: c[0] < 3, lambda c: (c[0] + 1, self.inside(c[1])[0]), (0, x)
            )[1]
        carry, ys = ct.scan(self.inside, self.like(x.shape[1:]), x[:6], reverse=self.chance(0.3))
        self.pool.append(carry)
        return ys

    def grow(self, steps):
        anywhere = (self.unary, self.binary, self.binary)
        ranked = (
            self.choose,
            self.reduce,
            self.reduce,
            self.normalise,
            self.view,
            self.view,
            self.assemble,
            self.index,
            self.product,
            self.running,
            self.control,
        )
        for _ in range(steps):
            operation = self.pick(anywhere + ranked)
            x = self.take(0 if operation in anywhere else 1)
            result = None if x is None else operation(x)
            if result is not None and result.ndim <= 4 and self.count(result) <= self.limit:
                self.pool.append(result)

    def add_shared(self):
        shape = [self.values[self.pick(self.sizes)] for _ in range(self.pick((0, 1, 2)))]
        self.pool.append(ct.shared(np.asarray(self.rng.uniform(-1, 1, shape), self.dtype)))
        return self.pool[-1]


def random_program(seed, steps=14, large=False):
    """A program with updates, and with gradients among its outputs for some seeds."""
    builder = Builder(
        seed, dtype="float32" if seed % 2 else "float64", smooth=seed % 3 == 0, large=large
    )
    shared = [builder.add_shared() for _ in range(builder.pick((0, 1, 2)))]
    builder.grow(steps)
    program = builder.program
    program.outputs = [builder.pool[-1], builder.take(), builder.take()]
    program.updates = {
        value: 0.5 * builder.pick((value, value.T)) + builder.like(value.shape)
        if value.shape == value.T.shape
        else builder.like(value.shape)
        for value in shared
    }
    if builder.smooth:
        cost = sum(ct.sum(ct.sin(output)) for output in program.outputs)
        program.outputs += ct.grad(cost, program.inputs, disconnected="zero")
    return program


def random_cost(seed, steps=10):
    """A smooth float64 program whose one output is a scalar."""
    builder = Builder(seed, smooth=True)
    builder.grow(steps)
    builder.program.outputs = [sum(ct.sum(ct.sin(x)) for x in builder.pool[-3:])]
    return builder.program


def assert_close(found, expected):
    for a, b in zip(found, expected, strict=True):
        assert (a.shape, a.dtype) == (b.shape, b.dtype)
        tolerance = 2e-4 if a.dtype == np.float32 else 1e-10
        np.testing.assert_allclose(a, b, rtol=0, atol=tolerance * np.abs(b).max(initial=1))
