"""What a new user does first, in an empty folder, with `croton` and `cc` on PATH.

The argument is "full", or "minimal" for a build without LLVM, ONNX and TFLite.
"""

import subprocess
import sys
from pathlib import Path

import numpy as np

import croton as ct

MAIN = """
#include <stdio.h>
#include <stdlib.h>
#include "line.h"
int main(void) {
  const double x[3] = {1, 2, 3};
  double y;
  const int error = line(x, &y, 1, malloc(line_workspace_bytes(1)));
  printf("%.17g", y);
  return error;
}
"""


def run(*command):
    return subprocess.run(command, check=True, text=True, stdout=subprocess.PIPE).stdout


full = {"full": True, "minimal": False}[sys.argv[1]]
package = Path(ct.__file__).parent
assert (package / "py.typed").exists() and (package / "_core.pyi").exists()
state = run("croton", "doctor")
assert (f"in use: {package.resolve()}/libcroton_llvm.so" in state) == full, state
assert ("onnx: available" in state) == full, state
assert ("tflite: available" in state) == full, state

slopes = np.array([2, -1, 0.5])
examples = np.random.default_rng(0).normal(size=(64, 3))
x, y = ct.tensor("x", shape=("batch", 3)), ct.tensor("y", shape=("batch",))
w = ct.shared(np.zeros(3), name="w")
loss = ct.mean((x @ w - y) ** 2)
train = ct.function([x, y], loss, updates={w: w - 0.2 * ct.grad(loss, w)})
for _ in range(200):
    train(examples, examples @ slopes)
np.testing.assert_allclose(w.get_value(), slopes)

predict = ct.function([x], x @ w)
predict.emit(".", name="line")
Path("main.c").write_text(MAIN)
run("cc", "main.c", "line.c", "-lm", "-o", "main")
np.testing.assert_allclose(float(run("./main")), slopes @ [1, 2, 3])

predict.save("line.croton")
models = ["line.croton"]
try:
    ct.onnx.save(predict, "line.onnx")
    models.append("line.onnx")
except ct.Error as error:
    assert "libprotobuf-dev" in str(error), error
assert ("line.onnx" in models) == full

np.savez_compressed("examples.npz", x=examples)
for model in models:
    run("croton", "run", model, "--input", "examples.npz", "--output", f"out0={model}.npy")
    np.testing.assert_allclose(np.load(f"{model}.npy"), examples @ slopes)
