"""Random products of bytes and of bfloat16, each with its result from NumPy or PyTorch."""

from dataclasses import dataclass

import numpy as np
import torch

import croton as ct


@dataclass
class Case:
    inputs: list
    arguments: list
    outputs: list
    expected: list

    def __add__(self, other):
        return Case(
            *(a + b for a, b in zip(vars(self).values(), vars(other).values(), strict=True))
        )

    def function(self, **options):
        return ct.function(self.inputs, self.outputs, **options)

    def check(self, results):
        for result, wanted in zip(results, self.expected, strict=True):
            if wanted.dtype == np.int32:
                np.testing.assert_array_equal(result, wanted, strict=True)
            else:
                # One rounding to bfloat16, and the error of a float32 sum.
                limit = 1e-5 * np.abs(wanted[np.isfinite(wanted)]).max(initial=0)
                np.testing.assert_allclose(result, wanted, rtol=2**-8, atol=limit)


def random_bytes(rng, shape, dtype):
    """Spread evenly, near one value with some far from it, or at the ends, where sums saturate."""
    kind = rng.choice(["even", "low", "middle", "ends"])
    values = rng.integers(256, size=shape)
    if kind == "ends":
        values = rng.choice([0, 255], shape, p=[0.1, 0.9])
    elif kind != "even":
        near = rng.normal(20 if kind == "low" else 140, 20, shape).clip(0, 255)
        values = np.where(rng.random(shape) < 0.005, values, near)
    return (values.astype(int) + np.iinfo(dtype).min).astype(dtype)


def as_halves(values):
    return torch.tensor(values).bfloat16().float().numpy()


class Maker:
    def __init__(self, seed, kind, fixed_sizes):
        self.rng = np.random.default_rng(seed)
        self.kind, self.fixed_sizes, self.seed = kind, fixed_sizes, seed
        self.case = Case([], [], [], [])

    def operand(self, shape, is_weight, zero_axis=None):
        """A tensor, and its values as float64."""
        rng = self.rng
        if self.kind == "bytes":
            values = random_bytes(rng, shape, rng.choice(["int8", "uint8"]))
        else:
            values = as_halves(rng.normal(size=shape))
        home = rng.choice(["constant", "shared", "input"]) if is_weight else "input"
        if home == "input":
            name = f"x{self.seed}_{self.kind}_{len(self.case.inputs)}"
            is_open = not (is_weight or self.fixed_sizes) and rng.random() < 0.5
            x = ct.tensor(name, (f"{name}_n", *shape[1:]) if is_open else shape, values.dtype)
            self.case.inputs.append(x)
            self.case.arguments.append(values)
        if self.kind != "bytes":
            if home != "input":
                x = ct.shared(values) if home == "shared" else ct.constant(values)
            return ct.astype(x, "bfloat16"), values.astype(float)
        if home != "input":
            x = ct.shared(values) if home == "shared" else ct.constant(values)
        sizes = [1] * len(shape)
        if zero_axis is not None and rng.random() < 0.5:
            sizes[zero_axis] = shape[zero_axis]
        zero = random_bytes(rng, sizes, values.dtype).astype("int32") * rng.integers(
            2, dtype="int32"
        )
        return ct.astype(x, "int32") - zero, values.astype(float) - zero

    def finish(self, y, expected):
        if self.kind != "bytes":
            y = ct.astype(y, "float32")
        elif self.rng.random() < 0.5:
            y, expected = ct.maximum(y + 7, -1000), np.maximum(expected + 7, -1000)
        self.case.outputs.append(y)
        self.case.expected.append(np.asarray(expected).astype(y.dtype))
        return self.case

    def size(self, *choices):
        return int(self.rng.choice(choices))

    def matrices(self):
        rng = self.rng
        rows, columns = self.size(1, 2, 7, 32, 49, 64, 210), self.size(2, 10, 16, 37, 64, 150, 290)
        depth = self.size(2, 3, 8, 27, 64, 130, 400, 1601)
        a, x = self.operand((rows, depth), False)
        if rng.random() < 0.5:
            b, w = self.operand((depth, columns), True, 1)
        else:
            b, w = (each.T for each in self.operand((columns, depth), True, 0))
        if rng.random() < 0.25:
            return self.finish(b.T @ a.T, w.T @ x.T)
        return self.finish(a @ b, x @ w)

    def stacks(self):
        a, x = self.operand((3, self.size(5, 40), 33), False)
        b, w = self.operand((x.shape[1], 33, 20), True)
        return self.finish(ct.einsum("brk,rkc->brc", a, b), np.einsum("brk,rkc->brc", x, w))

    def transposed_left(self):
        depth = self.size(9, 100, 900)
        (a, x), (b, w) = self.operand((depth, 50), True), self.operand((depth, 35), True)
        return self.finish(a.T @ b, x.T @ w)

    def convolution(self):
        groups = self.size(1, 1, 1, 2, 8)
        ins, outs = (1, 1) if groups == 8 else (self.size(1, 3, 8, 20), self.size(2, 8, 24))
        length = self.size(1, 3, 3, 5)
        options = {
            "stride": self.size(1, 2),
            "padding": self.size(0, length // 2),
            "groups": groups,
        }
        a, x = self.operand((self.size(1, 2), groups * ins, 9, 12), False)
        if self.rng.random() < 0.2:
            b, w = self.operand((groups * ins, outs, length, length), True)
            ours, theirs = ct.conv_transpose, torch.conv_transpose2d
        else:
            b, w = self.operand((groups * outs, ins, length, length), True, 0)
            ours, theirs = ct.conv, torch.conv2d
        expected = theirs(torch.tensor(x), torch.tensor(w), **options).numpy()
        return self.finish(ours(a, b, **options), expected)


def random_case(seed, kind, fixed_sizes=False):
    """`kind` is "bytes" or "halves"."""
    maker = Maker(seed, kind, fixed_sizes)
    forms = [maker.matrices] * 4 + [maker.convolution] * 3 + [maker.stacks, maker.transposed_left]
    return forms[seed % len(forms)]()


def masked_case():
    """A gradient in which zeros from a mask meet infinities, in a tile's middle and at its edge."""
    values = as_halves(np.random.default_rng(0).normal(size=(900, 37)))
    values[::7] = np.inf
    x, w = (
        ct.tensor("masked_x", values.shape, "float32"),
        ct.tensor("masked_w", (37, 40), "float32"),
    )
    cost = ct.nn.autocast(ct.sum(ct.where(ct.isfinite(x[:, :1]), x @ w, 0)), "bfloat16")
    expected = np.tile(values[np.isfinite(values[:, 0])].sum(0)[:, None], 40)
    return Case([x, w], [values, np.ones((37, 40), "float32")], [ct.grad(cost, w)], [expected])
