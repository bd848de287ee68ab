"""Times a step of fine-tuning MiniLM: from its ONNX file, and with transformers in eager PyTorch.

A linear head classifies the mean of the tokens' states. AdamW updates every weight, in float32 and
without dropout. The first losses have to agree, which checks the gradients and the solver too.
The same step under autocast to bfloat16 is timed beside Croton's own in float32.
"""

import argparse
import importlib
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from contest import COLUMNS, NARROW_TOLERANCE, VARIANT, checked_error, contest_with
from markdown_table import figure, print_table
from numpy.typing import NDArray
from published_models import FOLDER, published_model
from racing import Call

import croton as ct

WIDTH, CLASSES = 384, 4
RATE = 2e-5
CHECKED_STEPS = 3

#: Gives the loss before its update.
Step = Callable[[], float]


class Task(NamedTuple):
    tokens: NDArray[Any]
    labels: NDArray[Any]
    #: The head's first weights.
    head: NDArray[Any]

    def encoder_inputs(self) -> list[NDArray[Any]]:
        """The tokens, their mask and their types."""
        return [self.tokens, np.ones_like(self.tokens), np.zeros_like(self.tokens)]


def random_task(batch: int, length: int) -> Task:
    rng = np.random.default_rng(0)
    head = rng.normal(0, WIDTH**-0.5, (WIDTH, CLASSES)).astype("float32")
    return Task(rng.integers(1000, 20000, (batch, length)), rng.integers(CLASSES, size=batch), head)


def croton_step(path: Path, task: Task, autocast: bool = False) -> Step:
    encoder, head = ct.onnx.load(path), ct.shared(task.head)
    arrays = [*task.encoder_inputs(), task.labels]
    inputs = [ct.tensor(f"x{i}", a.shape, a.dtype) for i, a in enumerate(arrays)]
    loss = ct.nn.cross_entropy_loss(ct.mean(encoder(*inputs[:-1]), axis=1) @ head, inputs[-1])
    if autocast:
        loss = ct.nn.autocast(loss, "bfloat16")
    updates = ct.solvers.AdamW(RATE).updates(loss, [*encoder.shared, head])
    function = ct.function(inputs, loss, updates)
    return lambda: float(function(*arrays))


def load_transformers() -> None:
    importlib.import_module("torch._dynamo")  # Its solvers import this, which is not timed.
    importlib.import_module("transformers.models.bert.modeling_bert")
    importlib.import_module("transformers").logging.set_verbosity_error()
    importlib.import_module("transformers").logging.disable_progress_bar()


def torch_step(folder: Path, task: Task) -> Step:
    import torch
    from transformers import BertModel

    encoder = BertModel.from_pretrained(folder, add_pooling_layer=False).eval()  # No dropout.
    head = torch.tensor(task.head, requires_grad=True)
    inputs, labels = [torch.tensor(a) for a in task.encoder_inputs()], torch.tensor(task.labels)
    solver = torch.optim.AdamW([*encoder.parameters(), head], RATE, fused=True)

    def step() -> float:
        solver.zero_grad()
        scores = encoder(*inputs).last_hidden_state.mean(1) @ head
        loss = torch.nn.functional.cross_entropy(scores, labels)
        loss.backward()
        solver.step()
        return loss.item()

    return step


def set_up(make_step: Callable[[Path, Task], Step], model: Path, task: Task) -> Callable[[], Call]:
    def build() -> Call:
        step, losses = make_step(model, task), list[float]()

        def call() -> list[float]:
            """Gives the first losses, since a faster system takes more steps in a race."""
            losses.append(step())
            return losses[:CHECKED_STEPS]

        return call

    return build


def download_weights() -> Path:
    from huggingface_hub import snapshot_download

    files = ["config.json", "model.safetensors"]
    return Path(snapshot_download("sentence-transformers/all-MiniLM-L6-v2", allow_patterns=files))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--batch", type=int, default=8, help="sequences in a step (default: 8)")
    parser.add_argument("--length", type=int, default=128, help="of a sequence (default: 128)")
    parser.add_argument("--folder", type=Path, default=FOLDER, help="keeps the ONNX file")
    parser.add_argument("--seconds", type=float, default=5, help="of steps, for each system")
    options = parser.parse_args()
    title = f"MiniLM, {options.batch} x {options.length} tokens"
    task = random_task(options.batch, options.length)
    path = published_model("minilm", options.folder)
    ours = partial(set_up, croton_step, path, task)
    in_bfloat16 = partial(set_up, partial(croton_step, autocast=True), path, task)
    theirs = partial(set_up, torch_step, download_weights(), task)
    with contest_with({"PyTorch": load_transformers}, options.seconds) as contest:
        outcome = contest(title, ours, {"PyTorch": theirs}, in_bfloat16)
    error = checked_error(title, outcome.results, outcome.expected)
    starts = (figure(system.cold, 2) for system in (outcome.croton, outcome.peers["PyTorch"]))
    print_table(
        ["One step", *COLUMNS, "First s", "Peer s", "Error"],
        [[title, *outcome.cells(), *starts, f"{error:.0e}"]],
    )
    narrow = outcome.race.figures[VARIANT]
    error = checked_error(title, outcome.race.results[VARIANT], outcome.expected, NARROW_TOLERANCE)
    cells = figure(narrow.call * 1e3), f"{outcome.variant_over_croton():.2f}"
    print_table(
        ["Under autocast", "Call ms", "Time over float32", "MB", "Error"],
        [[title, *cells, f"{narrow.memory / 1e6:,.0f}", f"{error:.0e}"]],
    )
    print("\nThe first losses are", ", ".join(f"{loss:.4f}" for loss in outcome.results))


if __name__ == "__main__":
    main()
