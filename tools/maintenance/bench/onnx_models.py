"""Times ONNX models at batch size 1 beside the better of ONNX Runtime and OpenVINO.

"First s" runs from the model's file to the first result, in a new process with an empty cache.
Results in float32 are checked against ONNX Runtime's, if it takes part. A Piper voice, with its
noise scales at 0, must also give that audio for sentences of several lengths from one compilation,
and again after saving and loading.

The second table has narrow types: bfloat16 by autocast, and int8 as ONNX Runtime's quantiser writes
it, dynamically or in QDQ form. Its errors are against ONNX Runtime's results in float32, and
Croton's may be 2% or twice the peers' largest, but no more than 0.1 above that.
"""

import argparse
import math
import os
import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from contest import COLUMNS, NARROW_TOLERANCE, Contest, checked_error, contest_with
from emitted_model import EmittedModel
from markdown_table import figure, mean_ratio, print_table
from numpy.typing import NDArray
from onnx_systems import LOADERS, PEERS, Feed, croton, load_onnx_runtime, onnx_runtime, quantize
from published_models import FOLDER, WRITERS, published_model
from racing import Call, SetUp

import croton as ct

#: Each row's model, and its open sizes by name.
PUBLISHED: dict[str, tuple[str, dict[str, int]]] = {
    "MiniLM, 128 tokens": ("minilm", {"sequence_length": 128}),
    "MiniLM, 512 tokens": ("minilm", {"sequence_length": 512}),
    "ResNet-50": ("resnet50", {}),
    "MobileNetV2": ("mobilenetv2", {}),
    "distilgpt2, prompt of 128": ("gpt2", {"length": 128, "past": 0, "total": 128}),
    "distilgpt2, token after 512": ("gpt2", {"length": 1, "past": 512, "total": 513}),
    "Piper, 128 phonemes": ("piper", {"phonemes": 128}),
}
#: The lengths at which a Piper voice is checked. Its audio must outgrow the room of earlier calls.
SENTENCE_LENGTHS = [41, 1, 300, 7, 128]
#: The narrow types in which a row of PUBLISHED is timed too.
NARROW = {"MiniLM, 128 tokens": ["bfloat16", "int8"], "ResNet-50": ["bfloat16", "qdq"]}
PRECISIONS = ["float32", "bfloat16", "int8", "qdq"]

#: A row's title, its file, and its open sizes by name.
Model = tuple[str, Path, dict[str, int]]


def set_up(build: Callable[..., Call], *arguments: object) -> Callable[[], Call]:
    return partial(build, *arguments)


def is_piper(function: ct.Function) -> bool:
    return [x.name for x in function.inputs] == ["input", "input_lengths", "scales"]


def sentence(length: int) -> Feed:
    """Random phonemes, with Piper's blank after each. The scales are of noise, length and noise."""
    phonemes = np.random.default_rng(length).integers(14, 120, (1, length))
    phonemes[:, 1::2] = 0
    scales = np.array([0, 1, 0], "float32")
    return {"input": phonemes, "input_lengths": np.array([length]), "scales": scales}


def example_inputs(function: ct.Function, sizes: dict[str, int], length: int) -> Feed:
    """Open sizes that are not in `sizes` are 1 on the first axis and `length` on the others."""
    if is_piper(function):
        return sentence(sizes.get("phonemes", length))
    rng = np.random.default_rng(0)
    arrays: Feed = {}
    for x in function.inputs:
        shape = [
            size if isinstance(size, int) else sizes.get(str(size), length if axis else 1)
            for axis, size in enumerate(x.shape)
        ]
        if "float" in x.dtype:
            values: NDArray[Any] = rng.normal(size=shape)
        elif "mask" in x.name:
            values = np.ones(shape)
        else:
            values = rng.integers(2 if "type" in x.name else 1000, size=shape)
        arrays[x.name] = values.astype(x.dtype)
    return arrays


def voice_error(
    title: str, path: Path, function: ct.Function, options: argparse.Namespace
) -> float:
    load_onnx_runtime()
    with tempfile.TemporaryDirectory() as folder:
        function.save(Path(folder, "voice.croton"))
        loaded = ct.load(Path(folder, "voice.croton"))
    emitted = EmittedModel(function) if options.emit else None
    errors = []
    for length in SENTENCE_LENGTHS:
        arrays = sentence(length)
        expected = onnx_runtime(path, arrays, options.threads)()
        ways = {"": [function(**arrays)], ", loaded": [loaded(**arrays)]}
        if emitted:
            ways[", emitted"] = emitted(arrays, expected)
        for way, results in ways.items():
            errors.append(checked_error(f"{title}, at {length}{way}", results, expected))
    return max(errors)


def peers_on(
    path: Path, arrays: Feed, precision: str, options: argparse.Namespace
) -> dict[str, SetUp]:
    return {
        name: partial(set_up, build, path, arrays, options.threads, precision)
        for name, build in PEERS.items()
        if name in options.peers
    }


def rows(models: list[Model], contest: Contest, options: argparse.Namespace) -> Iterator[list[str]]:
    ratios = []
    for title, path, sizes in models:
        function = ct.onnx.load(path)
        arrays = example_inputs(function, sizes, options.length)
        peers = peers_on(path, arrays, "float32", options)
        outcome = contest(title, partial(set_up, croton, path, arrays), peers)
        error = checked_error(title, outcome.results, outcome.expected)
        if is_piper(function):
            error = max(error, voice_error(title, path, function, options))
        elif options.emit:
            emitted = EmittedModel(function)(arrays, outcome.expected)
            error = max(error, checked_error(f"{title}, emitted", emitted, outcome.expected))
        starts = outcome.croton.cold, min(peer.cold for peer in outcome.peers.values())
        seconds = (figure(start, 2) for start in starts)
        ratios.append(outcome.call_ratio())
        yield [title, *outcome.cells(), *seconds, outcome.fastest_peer(), f"{error:.0e}"]
    yield ["Geometric mean", "", mean_ratio(ratios), *[""] * 6]


def narrow_rows(
    cases: list[tuple[Model, str]], contest: Contest, options: argparse.Namespace
) -> Iterator[list[str]]:
    load_onnx_runtime()
    ratios = []
    for (name, plain, sizes), precision in cases:
        title = f"{name}, {precision}"
        arrays = example_inputs(ct.onnx.load(plain), sizes, options.length)
        exact = onnx_runtime(plain, arrays, options.threads)()
        with tempfile.TemporaryDirectory() as folder:
            path = plain if precision == "bfloat16" else Path(folder, "quantized.onnx")
            if path != plain:
                quantize(plain, path, arrays, is_static=precision == "qdq")
            ours = partial(set_up, croton, path, arrays, precision)
            in_float32 = partial(set_up, croton, plain, arrays)
            outcome = contest(title, ours, peers_on(path, arrays, precision, options), in_float32)
        theirs = max(
            checked_error(title, outcome.race.results[peer], exact, math.inf)
            for peer in outcome.peers
        )
        # A quantised model's error can exceed a half, and twice that would check nothing.
        allowed = max(NARROW_TOLERANCE, theirs + min(theirs, 0.1))
        error = checked_error(title, outcome.results, exact, allowed)
        ratios.append(outcome.call_ratio())
        share = f"{1 / outcome.variant_over_croton():.2f}"
        errors = f"{error:.0e}", f"{theirs:.0e}"
        yield [title, *outcome.cells(), share, outcome.fastest_peer(), *errors]
    yield ["Geometric mean", "", mean_ratio(ratios), *[""] * 6]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="*", type=Path, help="instead of the published models")
    parser.add_argument("--only", nargs="+", choices=WRITERS, default=list(WRITERS))
    parser.add_argument(
        "--precisions", nargs="+", choices=PRECISIONS, help="by default float32 for the given files"
    )
    parser.add_argument("--folder", type=Path, default=FOLDER, help="keeps the published models")
    parser.add_argument("--peers", nargs="+", choices=PEERS, default=list(PEERS))
    parser.add_argument("--emit", action="store_true", help="check the emitted C too")
    parser.add_argument("--length", type=int, default=128, help="of sequences in the given files")
    parser.add_argument("--threads", type=int, default=len(os.sched_getaffinity(0)))
    parser.add_argument("--seconds", type=float, default=2, help="of calls, for each system")
    options = parser.parse_args()
    models: list[Model] = [(path.stem, path, {}) for path in options.files] or [
        (title, published_model(name, options.folder), sizes)
        for title, (name, sizes) in PUBLISHED.items()
        if name in options.only
    ]
    precisions = options.precisions or (["float32"] if options.files else PRECISIONS)
    narrow = [
        (model, precision)
        for model in models
        for precision in (PRECISIONS[1:] if options.files else NARROW.get(model[0], []))
        if precision in precisions
    ]
    loaders = {name: LOADERS[name] for name in options.peers}
    with contest_with(loaders, options.seconds, options.threads) as contest:
        if "float32" in precisions:
            columns = ["Model", *COLUMNS, "First s", "Peer s", "Faster peer", "Error"]
            print_table(columns, rows(models, contest, options))
        if narrow:
            columns = ["Model", *COLUMNS, "Time over float32", "Faster peer", "Error", "Peer error"]
            print_table(columns, narrow_rows(narrow, contest, options))


if __name__ == "__main__":
    main()
