"""Times one epoch of the network in examples/fashion_cnn.py, and of the same one in PyTorch."""

import argparse
import importlib
import runpy
import tempfile
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

from markdown_table import figure, print_table
from measuring import memory_watch
from processes import Launcher
from systems import load_croton

import croton as ct

Step = Callable[[Any, Any], Any]

BATCH = 64
DATA = "/usr/share/datasets/fashion-mnist/train-{}-ubyte.gz"


def croton_step() -> Step:
    example = Path(__file__).parents[3] / "examples/fashion_cnn.py"
    model = runpy.run_path(str(example))["network"]()
    images = ct.tensor("images", ("batch", 28, 28), "uint8")
    labels = ct.tensor("labels", ("batch",), "uint8")
    loss = ct.nn.cross_entropy_loss(model(images, training=True), labels)
    updates = ct.solvers.AdamW(1e-3).updates(loss, model.parameters())
    return ct.function([images, labels], loss, updates)


def torch_step() -> Step:
    import torch
    from torch import nn

    def block(inputs: int, outputs: int) -> tuple[nn.Module, ...]:
        convolution = nn.Conv2d(inputs, outputs, 3, padding=1, bias=False)
        return convolution, nn.MaxPool2d(2), nn.BatchNorm2d(outputs), nn.ReLU()

    head = nn.Flatten(), nn.Linear(32 * 7 * 7, 128), nn.ReLU(), nn.Dropout(0.2), nn.Linear(128, 10)
    model = nn.Sequential(*block(1, 16), *block(16, 32), *head)
    solver = torch.optim.AdamW(model.parameters(), 1e-3)

    def step(images: Any, labels: Any) -> float:
        solver.zero_grad()
        scores = model(torch.tensor(images)[:, None] / 255)
        loss = nn.functional.cross_entropy(scores, torch.tensor(labels).long())
        loss.backward()
        solver.step()
        return loss.item()

    return step


def run_epoch(make_step: Callable[[], Step]) -> Iterator[list[str]]:
    """Seconds from building the model to the last step, memory's growth, and the last loss."""
    images, labels = (
        ct.data.read_idx(DATA.format(part)) for part in ("images-idx3", "labels-idx1")
    )
    grown, start = memory_watch(), time.perf_counter()
    step = make_step()
    for first in range(0, len(images) - BATCH + 1, BATCH):
        loss = step(images[first : first + BATCH], labels[first : first + BATCH])
    yield [figure(time.perf_counter() - start), f"{grown() / 1e6:.0f}", f"{float(loss):.2f}"]


def load_torch() -> None:
    importlib.import_module("torch._dynamo")  # Its solvers import this, which is not timed.


def rows(cache: Path) -> Iterator[list[str]]:
    with Launcher(partial(load_croton, cache)) as launcher:
        for title in ("Croton, compiling", "Croton, from its cache"):
            yield [title, *launcher.run(partial(run_epoch, croton_step))]
    with Launcher(load_torch) as launcher:
        yield ["PyTorch", *launcher.run(partial(run_epoch, torch_step))]


if __name__ == "__main__":
    argparse.ArgumentParser(description=__doc__).parse_args()
    with tempfile.TemporaryDirectory() as folder:
        print_table(["One epoch", "Seconds", "MB", "Last loss"], rows(Path(folder)))
