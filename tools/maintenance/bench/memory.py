"""What recomputation saves and costs in a training step of residual networks with 32 blocks."""

import argparse
import re
import time
from collections.abc import Callable
from typing import Any

import numpy as np

import croton as ct

Block = Callable[[ct.Tensor, ct.Tensor, ct.Tensor], ct.Tensor]
Shape = tuple[int, ...]

BLOCKS = 32
rng = np.random.default_rng(0)


def weight(*shape: int) -> ct.Tensor:
    return ct.shared((rng.normal(size=shape) / np.prod(shape[1:]) ** 0.5 / 4).astype("float32"))


def dense_block(h: ct.Tensor, first: ct.Tensor, second: ct.Tensor) -> ct.Tensor:
    return h + ct.relu(h @ first) @ second


def convolutional_block(h: ct.Tensor, first: ct.Tensor, second: ct.Tensor) -> ct.Tensor:
    def layer(h: ct.Tensor, kernel: ct.Tensor) -> ct.Tensor:
        h = ct.conv(h, kernel, padding=1)
        h = h - ct.mean(h, axis=(0, 2, 3), keepdims=True)
        return h / ct.sqrt(ct.mean(h * h, axis=(0, 2, 3), keepdims=True) + 1e-5)  # type: ignore

    return ct.relu(h + layer(ct.relu(layer(h, first)), second))


def step_of(
    block: Block,
    shape: Shape,
    weights: list[ct.Tensor],
    wrap: Callable[..., Any] = lambda fn: fn,
    **options: Any,
) -> ct.Function:
    def group(h: ct.Tensor, own: list[ct.Tensor]) -> ct.Tensor:
        for first, second in zip(own[::2], own[1::2], strict=True):
            h = block(h, first, second)
        return h

    x = h = ct.tensor("x", shape, "float32")
    for start in range(0, len(weights), 8):
        h = wrap(group)(h, weights[start : start + 8])
    loss = ct.mean(h * h)
    updates = {w: w - 1e-4 * g for w, g in zip(weights, ct.grad(loss, weights), strict=True)}
    return ct.function([x], loss, updates=updates, **options)


def least_possible(*network: Any) -> int:
    try:
        step_of(*network, memory_limit=0).compile()
    except ct.Error as error:
        return int(re.findall(r"(\d+) bytes", str(error))[-1])
    return 0


def compare(block: Block, shape: Shape, weight_shape: Shape) -> None:
    network = block, shape, [weight(*weight_shape) for _ in range(2 * BLOCKS)]
    steps = {"plain": step_of(*network)}
    plain = steps["plain"].report.workspace_bytes()
    least = least_possible(*network)
    for part in (2, 4):
        if least <= plain // part:
            steps[f"memory_limit of 1/{part}"] = step_of(*network, memory_limit=plain // part)
    steps["least possible"] = step_of(*network, memory_limit=least)
    steps["checkpoint of 4 blocks"] = step_of(*network, ct.checkpoint)
    batch = rng.normal(size=shape).astype("float32")
    seconds = dict.fromkeys(steps, np.inf)
    for _ in range(6):
        for name, step in steps.items():
            start = time.perf_counter()
            step(batch)
            seconds[name] = min(seconds[name], time.perf_counter() - start)
    print(f"{block.__name__} on {shape}")
    for name, step in steps.items():
        size, ratio = step.report.workspace_bytes() / 2**20, seconds[name] / seconds["plain"]
        print(f"  {name:24}{size:7.1f} MiB{1000 * seconds[name]:7.1f} ms{ratio:6.2f}")


if __name__ == "__main__":
    argparse.ArgumentParser(description=__doc__).parse_args()
    compare(dense_block, (2048, 128), (128, 128))
    compare(convolutional_block, (16, 32, 16, 16), (32, 32, 3, 3))
