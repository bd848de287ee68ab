"""Emits a small network's Adam step, and its predictions, as C that needs nothing of Croton's.

python emit_model.py out
cc -O2 -Iout main.c out/train.c out/classify.c -lm -o spirals && ./spirals
"""

import sys
from itertools import pairwise

import numpy as np

import croton as ct

LAYERS = (2, 32, 32, 3)
RATE, DECAY, SQUARE_DECAY = 0.01, 0.9, 0.999


def initial_parameters() -> list[ct.Shared]:
    rng = np.random.default_rng(0)
    parameters = []
    for i, (inputs, outputs) in enumerate(pairwise(LAYERS)):
        weights = rng.normal(scale=inputs**-0.5, size=(inputs, outputs))
        parameters.append(ct.shared(weights.astype("float32"), name=f"w{i}"))
        parameters.append(ct.shared(np.zeros(outputs, "float32"), name=f"b{i}"))
    return parameters


def network(x: ct.Tensor, parameters: list[ct.Tensor]) -> ct.Tensor:
    weights, bias, *deeper = parameters
    return network(ct.tanh(x @ weights + bias), deeper) if deeper else x @ weights + bias


def adam(loss: ct.Tensor, parameters: list[ct.Shared]) -> dict[ct.Shared, ct.Tensor]:
    steps = ct.shared(np.float32(0), name="steps")
    updates = {steps: steps + 1}
    rate = RATE * ct.sqrt(1 - SQUARE_DECAY ** (steps + 1)) / (1 - DECAY ** (steps + 1))
    for value, gradient in zip(parameters, ct.grad(loss, parameters), strict=True):
        zeros = np.zeros_like(value.get_value())
        mean = ct.shared(zeros, name=f"{value.name}_mean")
        square = ct.shared(zeros, name=f"{value.name}_square")
        updates[mean] = DECAY * mean + (1 - DECAY) * gradient
        updates[square] = SQUARE_DECAY * square + (1 - SQUARE_DECAY) * gradient**2
        updates[value] = value - rate * updates[mean] / (ct.sqrt(updates[square]) + 1e-8)
    return updates


def emit(folder: str) -> None:
    points = ct.tensor("points", shape=("batch", 2), dtype="float32")
    labels = ct.tensor("labels", shape=("batch",), dtype="int64")
    parameters = initial_parameters()
    loss = ct.mean(ct.cross_entropy(network(points, [*parameters]), labels))
    ct.function([points, labels], loss, updates=adam(loss, parameters)).emit(folder, name="train")

    # Shared values that are only read would become constants, so these come in as arguments.
    trained = [ct.tensor(p.name, shape=p.shape, dtype=p.dtype) for p in parameters]
    guesses = ct.argmax(network(points, trained), axis=1)
    ct.function([points, *trained], guesses).emit(folder, name="classify")


if __name__ == "__main__":
    emit(sys.argv[1] if len(sys.argv) > 1 else "out")
