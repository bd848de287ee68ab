"""Tables of expressions that Croton and NumPy must agree on.

A table has one expression per line. It runs once with `xp` as Croton and the named arrays as
tensors, and once with `xp` as NumPy. Where NumPy spells it differently, its form follows `==>`,
which may begin a line of its own.
"""

import re
import warnings

import numpy as np
import pytest
from helpers import MODES, check, check_grad, check_vmap, evaluate

import croton as ct

INTEGERS = [f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)]
FLOATS = ["float16", "float32", "float64"]
DTYPES = ["bool", *INTEGERS, *FLOATS]
INTERPRET = ("interpret",)


def modes_for(dtype, compiled=("int32", "float32")):
    """Compiling is slow, so only some types go through it."""
    return MODES if dtype in compiled else INTERPRET


def sample(shape, dtype="float64", seed=0):
    """Distinct floats away from 0, small integers with repeats, or bools."""
    rng = np.random.default_rng(seed)
    count = int(np.prod(shape))
    if dtype in FLOATS:
        values = (
            (rng.permutation(count) + rng.uniform(0.3, 0.7, count) - count // 2) * 4 / max(count, 1)
        )
    else:
        values = rng.integers(
            -4 if dtype.startswith("int") else 0, 2 if dtype == "bool" else 5, count
        )
    return values.astype(dtype).reshape(shape)


def split_rows(text):
    """Each line's text before and after `==>`, or the whole line twice."""
    text = re.sub(r"\s+==>", "==>", text)
    lines = [line.split("==>") for line in text.strip().splitlines() if line.strip()]
    return [(parts[0].strip(), parts[-1].strip()) for parts in lines]


class Table:
    def __init__(self, text, names=None, **arrays):
        """`names` holds whatever the expressions use besides the arrays."""
        self.rows = dict(split_rows(text))
        self.names = {"np": np, **(names or {})}
        self.array_names = list(arrays)
        self.arrays = [np.asarray(array) for array in arrays.values()]

    def _scope(self, xp, values):
        return {**self.names, "xp": xp, **dict(zip(self.array_names, values, strict=True))}

    def _results(self, xp, values):
        results = {}
        for ours, theirs in self.rows.items():
            result = eval(ours if xp is ct else theirs, self._scope(xp, values))
            parts = result if isinstance(result, list | tuple) else [result]
            results.update({f"{ours} [{i}]": part for i, part in enumerate(parts)})
        return results

    def build(self, *tensors):
        return self._results(ct, tensors)

    def expected(self):
        with np.errstate(all="ignore"), warnings.catch_warnings(action="ignore"):
            return {key: np.asarray(value) for key, value in self._results(np, self.arrays).items()}

    def check_values(self, modes=MODES, **tolerances):
        """Interprets with static and run-time sizes, and compiles with run-time ones."""
        expected = self.expected()
        for mode in modes:
            static = (True, False) if mode == "interpret" else (False,)
            check(self.build, self.arrays, expected, modes=(mode,), static=static, **tolerances)

    def check_derivatives(self):
        """Interprets two orders of each row's derivatives, and compiles one gradient of all."""
        check_grad(
            self.build, self.arrays, order=2, modes=INTERPRET, static=False, rtol=1e-5, atol=1e-6
        )

        def total(*tensors):
            results = [y for y in self.build(*tensors).values() if y.dtype == np.float64]
            return sum(ct.sum(y * y) for y in results)

        check_grad(total, self.arrays, modes=("compile",), rtol=1e-5, atol=1e-4)

    def check_batches(self, **tolerances):
        """Maps over all the arrays, and over each alone."""
        batches = [np.stack([a, np.flip(a), np.roll(a, 1)]) for a in self.arrays]
        positions = range(len(batches))
        for mapped in {tuple(positions), *((i,) for i in positions)}:
            arrays = [batches[i] if i in mapped else self.arrays[i] for i in positions]
            axes = [0 if i in mapped else None for i in positions]
            check_vmap(self.build, arrays, in_axes=axes, modes=INTERPRET, **tolerances)


def check_refusals(text, *, at_run_time=False, **arrays):
    """Each line is `expression ==> ErrorClass operation: words of the message`.

    The error must come while the graph is built or, with run-time sizes, only when it is called.
    """
    for line, (source, outcome) in enumerate(split_rows(text), start=1):
        kind, operation, words = re.fullmatch(r"(\w+) (\S+): ?(.*)", outcome).groups()
        code = compile("\n" * (line - 1) + source, "model.py", "eval")
        built = []

        def build(*tensors, code=code, built=built):
            built.append(
                eval(code, {"xp": ct, "np": np, **dict(zip(arrays, tensors, strict=True))})
            )
            return built[-1]

        for mode in MODES if at_run_time else INTERPRET:
            with pytest.raises(getattr(ct, kind)) as caught:
                evaluate(build, *arrays.values(), mode=mode, static=not at_run_time)
            assert bool(built) == at_run_time, source
            assert f"model.py:{line}: {operation}: " in str(caught.value), source
            assert words in str(caught.value), source
