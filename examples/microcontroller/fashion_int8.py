"""Trains on Fashion-MNIST, quantises, and runs the emitted C on QEMU's Cortex-M4 in 32 KB of RAM.

Needs arm-none-eabi-gcc and qemu-system-arm. The data is by Xiao, Rasul and Vollgraf (2017).
"""

import argparse
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

import croton as ct
from croton import nn

HERE = Path(__file__).resolve().parent
COMPILE = (
    "arm-none-eabi-gcc -O2 -mcpu=cortex-m4 -mfloat-abi=hard -mfpu=fpv4-sp-d16 -nostartfiles -I."
)
EMULATE = "qemu-system-arm -M mps2-an386 -display none -semihosting -kernel a.out"


def network() -> nn.Sequential:
    def block(inputs: int, outputs: int) -> nn.Sequential:
        convolution = nn.Conv2d(inputs, outputs, 3, padding=1, bias=False)
        return nn.Sequential(
            convolution, nn.BatchNorm(outputs), ct.relu, lambda x: ct.max_pool(x, 2)
        )

    return nn.Sequential(
        block(1, 16),
        block(16, 32),
        nn.Flatten(),
        nn.Linear(32 * 7 * 7, 64),
        ct.relu,
        nn.Linear(64, 10),
    )


def train(model: nn.Module, images: np.ndarray, labels: np.ndarray, epochs: int) -> None:
    batches = ct.data.Loader([images, labels], 64, drop_last=True)
    x, y = ct.tensor("x", (64, 1, 28, 28), "float32"), ct.tensor("y", (64,), "uint8")
    solver = ct.solvers.AdamW(4e-3, schedule=ct.solvers.polynomial_decay(epochs * len(batches)))
    loss = nn.cross_entropy_loss(model(x, training=True), y)
    step = ct.function([x, y], loss, solver.updates(loss, model.parameters()))
    for epoch in range(epochs):
        print(f"epoch {epoch + 1}: loss {np.mean([step(*batch) for batch in batches]):.4f}")


def classify_on_the_board(f: ct.Function, images: np.ndarray) -> np.ndarray:
    with tempfile.TemporaryDirectory() as folder:
        print(f.emit(folder, name="fashion"))
        Path(folder, "images.bin").write_bytes(images.tobytes())
        sources = [str(HERE / "main.c"), "fashion.c", "-T", str(HERE / "board.ld")]
        subprocess.run([*COMPILE.split(), *sources], cwd=folder, check=True)
        subprocess.run(["arm-none-eabi-size", "a.out"], cwd=folder, check=True)
        subprocess.run(EMULATE.split(), cwd=folder, check=True)
        return np.fromfile(Path(folder, "scores.bin"), "int8").reshape(-1, 10).argmax(1)


def main(words: list[str]) -> tuple[float, float]:
    """Gives the float model's accuracy on the test images, and the board's."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, default="/usr/share/datasets/fashion-mnist")
    parser.add_argument("--epochs", type=int, default=2)
    parser.add_argument("--images", type=int, help="use only so many of each set")
    options = parser.parse_args(words)

    def read(part: str) -> tuple[np.ndarray, np.ndarray]:
        images = ct.data.read_idx(options.data / f"{part}-images-idx3-ubyte.gz")[: options.images]
        labels = ct.data.read_idx(options.data / f"{part}-labels-idx1-ubyte.gz")[: options.images]
        return images[:, None].astype("float32") / 255, labels

    (images, labels), (tests, answers) = read("train"), read("t10k")
    ct.random.seed(0)
    model = network()
    train(model, images, labels, options.epochs)

    x = ct.tensor("image", (1, 1, 28, 28), "float32")
    predict = ct.function([x], model(x))
    quantized, report = ct.to_int8(predict, images[:500, None], integer_io=True)
    print(report)

    grid = report.inputs[0]
    integers = np.clip(np.rint(tests / grid.scale) + grid.zero_point, -128, 127).astype("int8")
    in_floats = float(np.mean([predict(image[None]).argmax() for image in tests] == answers))
    on_board = float(np.mean(classify_on_the_board(quantized, integers) == answers))
    print(f"test accuracy: {in_floats:.2%} in float32, {on_board:.2%} in int8 on the Cortex-M4")
    return in_floats, on_board


if __name__ == "__main__":
    in_floats, on_board = main(sys.argv[1:])
    sys.exit(on_board < in_floats - 0.01)
