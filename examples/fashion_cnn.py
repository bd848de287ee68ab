"""Trains a convolutional network on Fashion-MNIST (Xiao, Rasul and Vollgraf, 2017).

The loss, its gradient, the running statistics and the solver are one compiled function.
"""

import argparse
import sys
import time
from pathlib import Path

import numpy as np

import croton as ct
from croton import nn

TARGET_ACCURACY = 0.91


def network() -> nn.Sequential:
    def block(inputs: int, outputs: int) -> nn.Sequential:
        # Pooling first leaves the other two a quarter of the work.
        convolution = nn.Conv2d(inputs, outputs, 3, padding=1, bias=False)
        return nn.Sequential(
            convolution, lambda x: ct.max_pool(x, 2), nn.BatchNorm(outputs), ct.relu
        )

    return nn.Sequential(
        lambda images: images[:, None].astype("float32") / 255,
        block(1, 16),
        block(16, 32),
        nn.Flatten(),
        nn.Linear(32 * 7 * 7, 128),
        ct.relu,
        nn.Dropout(0.2),
        nn.Linear(128, 10),
    )


def main(words: list[str]) -> float:
    """Gives the accuracy on the test images."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, default="/usr/share/datasets/fashion-mnist")
    parser.add_argument("--epochs", type=int, default=4)
    parser.add_argument("--images", type=int, help="use only so many of each set")
    parser.add_argument("--checkpoint", type=Path, help="written each epoch, and resumed from")
    parser.add_argument("--device", default="cpu")
    options = parser.parse_args(words)

    def read(part: str) -> list[np.ndarray]:
        names = [f"{part}-images-idx3-ubyte.gz", f"{part}-labels-idx1-ubyte.gz"]
        return [ct.data.read_idx(options.data / name)[: options.images] for name in names]

    batches = ct.data.Loader(read("train"), 64, drop_last=True)
    tests = ct.data.Loader(read("t10k"), 250, shuffle=False)

    ct.random.seed(0)
    model = network()
    images = ct.tensor("images", ("batch", 28, 28), "uint8")
    labels = ct.tensor("labels", ("batch",), "uint8")
    print(model.summary(images))

    steps = options.epochs * len(batches)
    rising = steps // 10
    schedule = ct.solvers.warmup(rising, ct.solvers.polynomial_decay(steps - rising))
    solver = ct.solvers.AdamW(4e-3, weight_decay=0.05, schedule=schedule)
    loss = nn.cross_entropy_loss(model(images, training=True), labels)
    updates = solver.updates(loss, model.parameters())
    train = ct.function([images, labels], loss, updates, device=options.device).compile()
    correct = ct.function(
        [images, labels], model(images).argmax(1) == labels, device=options.device
    )

    state = {"model": model, "solver": solver, "data": batches}
    if options.checkpoint and options.checkpoint.exists():
        nn.load_checkpoint(options.checkpoint, **state)
    while batches.epoch < options.epochs:
        start = time.perf_counter()
        losses = []
        for batch in batches:
            losses.append(float(train(*batch)))
            ct.data.show_progress("training", len(losses), len(batches))
        mean = np.mean(losses)
        print(f"epoch {batches.epoch}: loss {mean:.4f}, in {time.perf_counter() - start:.1f} s")
        if options.checkpoint:
            nn.save_checkpoint(options.checkpoint, **state)
    accuracy = float(np.concatenate([correct(*batch) for batch in tests]).mean())
    print(f"test accuracy {accuracy:.2%}")
    return accuracy


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]) < TARGET_ACCURACY)
