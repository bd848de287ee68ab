"""The operands that the rows of functions.py ask for by name."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

Array = NDArray[Any]

#: The side of a matrix. Vectors and images have about as many elements as the matrix.
SIDES = {"small": 12, "large": 1000}


def factorised(side: int) -> int:
    """Factorisations take cubic time, so their large matrices are smaller."""
    return min(side, 400)


def definite(rng: Generator, side: int) -> Array:
    """Well conditioned, with a moderate determinant and distinct eigenvalues."""
    basis = np.linalg.qr(rng.normal(size=(factorised(side),) * 2)).Q
    return np.asarray(basis * np.geomspace(0.25, 4.2, len(basis)) @ basis.T)


def with_nans(rng: Generator, side: int) -> Array:
    return np.where(rng.random((side, side)) < 0.05, np.nan, rng.normal(size=(side, side)))


MAKERS: dict[str, Callable[[Generator, int], Array]] = {
    "matrix": lambda rng, n: rng.normal(size=(n, n)),
    "vector": lambda rng, n: rng.normal(size=n * n),
    "row": lambda rng, n: rng.normal(size=n),
    "few": lambda rng, _: rng.normal(size=9),
    "triples": lambda rng, n: rng.normal(size=(n * n // 3, 3)),
    "short_rows": lambda rng, n: rng.normal(size=(n * n // 16, 16)),
    "tile": lambda rng, n: rng.normal(size=(round(n**0.5),) * 2),
    "positive": lambda rng, n: rng.uniform(0.1, 10, (n, n)),
    "negative": lambda rng, n: rng.uniform(-10, -0.1, (n, n)),
    "above_1": lambda rng, n: rng.uniform(1.1, 10, (n, n)),
    "near_1": lambda rng, n: rng.uniform(0.999, 1.001, (n, n)),
    "fractions": lambda rng, n: rng.uniform(0.01, 0.99, (n, n)),
    "with_nans": with_nans,
    "ascending": lambda rng, n: np.cumsum(rng.uniform(0.5, 1.5, n)) * 6 / n - 3,
    "long_ascending": lambda rng, n: np.sort(rng.normal(size=n * n)),
    "repeating": lambda rng, n: rng.integers(0, n * n // 10, n * n) / 4,
    "integers": lambda rng, n: rng.integers(-(2**40), 2**40, (n, n)),
    "int32s": lambda rng, n: rng.integers(-(2**31), 2**31, n * n, "int32"),
    "int16s": lambda rng, n: rng.integers(-(2**15), 2**15, n * n, "int16"),
    "int8s": lambda rng, n: rng.integers(-128, 128, n * n, "int8"),
    "shifts": lambda rng, n: rng.integers(0, 20, (n, n)),
    "mask": lambda rng, n: rng.random((n, n)) < 0.5,
    "sparse_mask": lambda rng, n: rng.random((n, n)) < 0.01,
    "falses": lambda _, n: np.zeros((n, n), bool),
    "trues": lambda _, n: np.ones((n, n), bool),
    "labels": lambda rng, n: rng.integers(0, n, n),
    "places": lambda rng, n: rng.integers(0, n * n, n * n),
    "pairs": lambda rng, n: rng.integers(0, n, (n * n, 2)),
    "shuffles": lambda rng, n: rng.permuted(np.tile(np.arange(n), (n, 1)), axis=1),
    "start": lambda _, n: np.array(n // 4),
    "definite": definite,
    "square": lambda rng, n: rng.normal(size=(factorised(n),) * 2),
    "tall": lambda rng, n: rng.normal(size=(factorised(n), factorised(n) // 2)),
    "triangle": lambda rng, n: np.linalg.cholesky(definite(rng, n)),
    "images": lambda rng, n: rng.normal(size=(1, 4, n // 2, n // 2)),
    "kernels": lambda rng, _: rng.normal(size=(4, 4, 3, 3)),
    "heads": lambda rng, n: rng.normal(size=(1, 4, n // 2, 64)),
    "spectrum": lambda rng, n: rng.normal(size=(33, n * n // 32)),
}


def operand(name: str, position: int, side: int, dtype: str) -> Array:
    """Floats get the type. Operands of one kind differ by their position in the call."""
    values = MAKERS[name](np.random.default_rng(position), side)
    return values.astype(dtype) if values.dtype.kind == "f" else values
