"""Times a long chain of scalar operations with its gradient, from the first node to the result."""

import argparse
import tempfile
import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from markdown_table import figure, print_table
from processes import Launcher
from systems import load_croton

import croton as ct


def time_chain(operations: int) -> Iterator[list[str]]:
    start = time.perf_counter()
    x = y = ct.scalar("x")
    for _ in range(operations // 4):
        y = y + 0.001 * ct.sin(y * 1.5)
    ct.function([x], [y, ct.grad(y, x)])(0.5)
    seconds = time.perf_counter() - start
    yield [f"{operations:,}", figure(seconds, 2), figure(seconds / operations * 1e6, 2)]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("operations", nargs="*", type=int, default=[2_500, 10_000, 40_000])
    lengths = parser.parse_args().operations
    with (
        tempfile.TemporaryDirectory() as cache,
        Launcher(partial(load_croton, Path(cache))) as launcher,
    ):
        rows = (launcher.run(partial(time_chain, length)) for length in lengths)
        print_table(["Operations", "Seconds", "µs per operation"], rows)
