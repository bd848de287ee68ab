"""Times products of sparse matrices beside the faster of SciPy's compressed rows and columns."""

import argparse
import os
import sys
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
import scipy.sparse
from environment import fair_environment
from markdown_table import figure, print_table, ratio
from measuring import turn_seconds, wait_until_idle

import croton as ct

SIDE = 40_000
COLUMNS = 32
#: Each takes the matrix and a dense operand of that shape.
PRODUCTS: dict[str, tuple[Callable[[Any, Any], Any], tuple[int, ...]]] = {
    "a @ vector": (lambda a, x: a @ x, (SIDE,)),
    "vector @ a": (lambda a, x: x @ a, (SIDE,)),
    "a @ matrix": (lambda a, x: a @ x, (SIDE, COLUMNS)),
    "matrix @ a": (lambda a, x: x @ a, (COLUMNS, SIDE)),
}


def matrices(rng: np.random.Generator) -> dict[str, Any]:
    def scattered(weights: Any) -> Any:
        places = rng.choice(SIDE, (2, 10 * SIDE), p=weights / weights.sum())
        return scipy.sparse.csc_array((rng.normal(size=10 * SIDE), tuple(places)), (SIDE, SIDE))

    line = scipy.sparse.diags_array([-1.0, 2, -1], offsets=[-1, 0, 1], shape=(200, 200))
    return {
        "grid": scipy.sparse.kronsum(line, line, "csc"),
        "uniform": scattered(np.ones(SIDE)),
        "power law": scattered(rng.permutation(1 / np.arange(1, SIDE + 1) ** 0.8)),
    }


def rows(seconds: float) -> Iterator[list[str]]:
    def timed(call: Callable[[], Any]) -> float:
        wait_until_idle()
        return turn_seconds(call, seconds)

    rng = np.random.default_rng(0)
    for pattern, given in matrices(rng).items():
        a, values = ct.sparse.from_scipy(given), ct.tensor("values", (given.nnz,))
        for name, (product, shape) in PRODUCTS.items():
            x, operand = ct.tensor("x", shape), rng.normal(size=shape)
            calls = [
                partial(ct.function([x], product(a, x)), operand),
                partial(
                    ct.function([x, values], product(a.with_values(values), x)), operand, given.data
                ),
            ]
            for call in calls:
                np.testing.assert_allclose(call(), product(given, operand), atol=1e-10)
            peer = min(timed(partial(product, each, operand)) for each in (given, given.tocsr()))
            yield [
                pattern,
                f"`{name}`",
                figure(1e6 * peer, 3),
                *(ratio(peer / timed(c)) for c in calls),
            ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=0.1, help="of calls, for each figure")
    seconds = parser.parse_args().seconds
    if fair_environment() != dict(os.environ):  # malloc reads its settings at the start.
        os.execve(sys.executable, [sys.executable, *sys.orig_argv[1:]], fair_environment())
    columns = ["Pattern", "Product", "SciPy, µs", "Constant values", "Values as an input"]
    print_table(columns, rows(seconds))


if __name__ == "__main__":
    main()
