"""Times the gradient of a long chain, `y = sin(y) + x`, from the first node to source text."""

import argparse
import importlib.util
import time
from collections.abc import Callable
from typing import Any

from markdown_table import figure, print_table

import croton as ct


def chain(module: Any, steps: int, x: Any) -> Any:
    y = x
    for _ in range(steps):
        y = module.sin(y) + x
    return module.sum(y)


def to_c(steps: int) -> None:
    x = ct.tensor("x", (8,))
    ct.function([x], ct.grad(chain(ct, steps, x), x)).source()


def lower_with_jax(steps: int) -> None:
    import jax

    jax.jit(jax.grad(lambda x: chain(jax.numpy, steps, x))).lower(jax.numpy.ones(8))


def seconds(job: Callable[[int], None], steps: int) -> str:
    job(10)  # Loads and starts the system.
    start = time.perf_counter()
    job(steps)
    return figure(time.perf_counter() - start, 2)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("steps", nargs="*", type=int, default=[5_000, 50_000])
    lengths = parser.parse_args().steps
    jobs = {"Croton, to C": to_c, "JAX, to lower": lower_with_jax}
    if not importlib.util.find_spec("jax"):
        jobs.popitem()
    rows = ([f"{n:,}", *(f"{seconds(job, n)} s" for job in jobs.values())] for n in lengths)
    print_table(["Steps", *jobs], rows)
