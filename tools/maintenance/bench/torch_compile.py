"""Times `torch.compile` with Croton's back end beside the default one, on small models.

Training is the loss and every gradient. The first result is timed from empty caches, in a process
that has done the imports, and in which the default back end has probed the processor and
precompiled its headers.
"""

import argparse
import importlib
import json
import os
import shutil
import sys
import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

from contest import checked_error, outcome_of
from markdown_table import figure, mean_ratio, print_table, ratio
from processes import Launcher
from racing import Call, Entrant, race
from systems import load_croton, load_torch_compile
from torch_models import MODELS, make_batch, make_model

TASKS = ["inference", "training"]
PEER = "inductor"


def load(backend: str, cache: Path) -> None:
    if backend == PEER:
        load_torch_compile(cache / "probes")
    else:
        importlib.import_module("croton.torch")
    for name in MODELS:
        getattr(importlib.import_module("transformers"), MODELS[name][0])


def precompile_headers() -> Iterator[None]:
    """The peer keeps them outside its cache, so only the first row would pay for them."""
    import torch

    torch.compile(torch.nn.GELU())(torch.ones(64))
    yield None


def set_up(
    backend: str, cache: Path, name: str, task: str, options: argparse.Namespace
) -> Callable[[], Call]:
    import torch

    load_croton(cache)
    os.environ["TORCHINDUCTOR_CACHE_DIR"] = str(cache)
    trains = task == "training"
    model, batch = make_model(name).train(trains), make_batch(name, options.batch, labels=trains)
    weights = list(model.parameters())
    torch.set_grad_enabled(trains)

    def build() -> Call:
        compiled = torch.compile(model, backend=backend, fullgraph=True, dynamic=options.dynamic)

        def call() -> list[Any]:
            outputs = compiled(**batch)
            if not trains:
                return [outputs.logits]
            # Any earlier gradient jumps where rounding tips a ReLU, so only the last is compared.
            return [outputs.loss.detach(), torch.autograd.grad(outputs.loss, weights)[-1]]

        return call

    return build


def measure(
    name: str, task: str, launchers: dict[str, Launcher], options: argparse.Namespace
) -> list[float]:
    """The seconds of Croton's call and of the peer's, and then those to their first results."""
    title = f"{name}-{task}-{options.batch}{'-dynamic' * bool(options.dynamic)}"
    ours, theirs = (options.folder / backend / title for backend in ("croton", PEER))
    kept = theirs.with_suffix(".json")
    for cache in [ours] if kept.exists() else [ours, theirs]:
        shutil.rmtree(cache, ignore_errors=True)
    entrants = {
        system: Entrant(
            launchers[backend], partial(set_up, backend, cache, name, task, options), False
        )
        for system, backend, cache in [("Croton", "croton", ours), (PEER, PEER, theirs)]
    }
    outcome = outcome_of(title, race(entrants, options.seconds), reference=PEER)
    checked_error(title, outcome.results, outcome.expected)
    peer = outcome.peers[PEER]
    if not kept.exists():
        kept.write_text(json.dumps(peer.cold))
    seconds = [outcome.croton.call, peer.call, outcome.croton.cold, json.loads(kept.read_text())]
    print(title, *map(figure, seconds), file=sys.stderr)
    return seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=MODELS, default=list(MODELS))
    parser.add_argument("--tasks", nargs="+", choices=TASKS, default=TASKS)
    parser.add_argument("--batch", type=int, default=8, help="items in a batch (default: 8)")
    parser.add_argument("--dynamic", action="store_const", const=True, help="with open sizes")
    parser.add_argument("--seconds", type=float, default=1.5, help="of calls, for each system")
    parser.add_argument("--folder", type=Path, help="keeps the peer's cache and its first times")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as temporary:
        options.folder = options.folder or Path(temporary)
        with (
            Launcher(partial(load, "croton", options.folder)) as ours,
            Launcher(partial(load, PEER, options.folder)) as theirs,
        ):
            theirs.run(precompile_headers)
            measured = {
                f"{name}, {task}": measure(name, task, {"croton": ours, PEER: theirs}, options)
                for name in options.only
                for task in options.tasks
            }
    rows = [
        [
            title,
            figure(call * 1e3),
            ratio(peer_call / call),
            figure(first, 2),
            figure(peer_first, 2),
            ratio(peer_first / first),
        ]
        for title, (call, peer_call, first, peer_first) in measured.items()
    ]
    calls, starts = (mean_ratio(row[i + 1] / row[i] for row in measured.values()) for i in (0, 2))
    rows.append(["Geometric mean", "", calls, "", "", starts])
    print_table(["Model", "Call ms", "Ratio", "First s", "Peer s", "Ratio"], rows)


if __name__ == "__main__":
    main()
