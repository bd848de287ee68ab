"""Imports an ONNX model, fine-tunes it on a related task, and exports it again."""

import tempfile
from pathlib import Path

import numpy as np
import onnx

import croton as ct

POINTS = np.linspace(-3, 3, 200, dtype=np.float32)[:, None]
TARGETS = np.sin(POINTS + 0.7) + 0.1 * POINTS
NETWORK = """
<ir_version: 9, opset_import: ["" : 20]>
sine (float[batch, 1] x) => (float[batch, 1] y) {
  sums = Gemm(x, slopes, offsets)
  hidden = Tanh(sums)
  y = MatMul(hidden, readout)
}
"""


def pretrain(path: Path) -> None:
    """Stands for a model from elsewhere: one hidden layer, which NumPy fits to a sine."""
    slopes, offsets = np.ones((1, 16)), np.linspace(-3, 3, 16)
    readout = np.linalg.lstsq(np.tanh(POINTS @ slopes + offsets), np.sin(POINTS), rcond=1e-2)[0]
    model = onnx.parser.parse_model(NETWORK)
    for name, value in {"slopes": slopes, "offsets": offsets, "readout": readout}.items():
        model.graph.initializer.append(onnx.numpy_helper.from_array(value.astype("float32"), name))
    onnx.save(model, path)


def fine_tune(source: Path, target: Path) -> list[float]:
    """The loss before each step."""
    model = ct.onnx.load(source)
    x = ct.tensor("x", shape=("batch", 1), dtype="float32")
    y = ct.tensor("y", shape=("batch", 1), dtype="float32")
    loss = ct.mean((model(x) - y) ** 2)

    # The model's weights are its shared values, so `model` sees every update.
    gradients = ct.grad(loss, model.shared)
    updates = {w: w - 0.05 * g for w, g in zip(model.shared, gradients, strict=True)}
    step = ct.function([x, y], loss, updates=updates)
    losses = [float(step(POINTS, TARGETS)) for _ in range(1001)]
    ct.onnx.save(model, target)
    return losses


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        before, after = Path(folder, "sine.onnx"), Path(folder, "tuned.onnx")
        pretrain(before)
        history = fine_tune(before, after)
        tuned = onnx.load(after)
    for steps in (0, 10, 100, 1000):
        print(f"after {steps:4} steps the loss is {history[steps]:.6f}")
