"""Times one epoch of the network in examples/fashion_cnn.py, and of the same one in PyTorch."""

import importlib.util
import os
import runpy
import tempfile
import time
from pathlib import Path

from compare import isolated
from measuring import memory_watch

import croton as ct

BATCH = 64
DATA = "/usr/share/datasets/fashion-mnist/train-{}-ubyte.gz"


def croton_step():
    model = runpy.run_path(Path(__file__).parents[2] / "examples/fashion_cnn.py")["network"]()
    images = ct.tensor("images", ("batch", 28, 28), "uint8")
    labels = ct.tensor("labels", ("batch",), "uint8")
    loss = ct.nn.cross_entropy_loss(model(images, training=True), labels)
    updates = ct.solvers.AdamW(1e-3).updates(loss, model.parameters())
    return ct.function([images, labels], loss, updates)


def torch_step():
    import torch
    from torch import nn

    def block(inputs, outputs):
        convolution = nn.Conv2d(inputs, outputs, 3, padding=1, bias=False)
        return convolution, nn.MaxPool2d(2), nn.BatchNorm2d(outputs), nn.ReLU()

    head = nn.Flatten(), nn.Linear(32 * 7 * 7, 128), nn.ReLU(), nn.Dropout(0.2), nn.Linear(128, 10)
    model = nn.Sequential(*block(1, 16), *block(16, 32), *head)
    solver = torch.optim.AdamW(model.parameters(), 1e-3)

    def step(images, labels):
        solver.zero_grad()
        scores = model(torch.tensor(images)[:, None] / 255)
        loss = nn.functional.cross_entropy(scores, torch.tensor(labels).long())
        loss.backward()
        solver.step()
        return loss.item()

    return step


def run_epoch(make_step, images, labels):
    """Seconds from building the model to the last step, memory's growth, and the last loss."""
    grown, start = memory_watch(), time.perf_counter()
    step = make_step()
    for first in range(0, len(images) - BATCH + 1, BATCH):
        loss = step(images[first : first + BATCH], labels[first : first + BATCH])
    return time.perf_counter() - start, grown(), float(loss)


def main():
    data = [ct.data.read_idx(DATA.format(part)) for part in ("images-idx3", "labels-idx1")]
    steps = {"Croton, compiling": croton_step, "Croton, cached": croton_step}
    if importlib.util.find_spec("torch"):
        importlib.import_module("torch._dynamo")  # Its solvers import this, which is not timed.
        steps["PyTorch"] = torch_step
    print("\nOne epoch of the convolutional network:\n")
    for name, make_step in steps.items():
        seconds, memory, loss = isolated(run_epoch, make_step, *data)
        print(f"{name:18}{seconds:6.2f} s{memory / 1e6:6.0f} MB   last loss {loss:.3f}", flush=True)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as cache:
        os.environ["CROTON_CACHE_DIR"] = cache
        main()
