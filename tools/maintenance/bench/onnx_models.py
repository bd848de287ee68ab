"""Checks ONNX models against ONNX Runtime, and times both at batch size 1.

A cold start runs from the model's file to the first result, in a new process with an empty cache.
"""

import argparse
import ctypes
import importlib
import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from markdown_table import figure, print_table, ratio
from numpy.typing import NDArray
from processes import Launcher
from published_models import published_models
from racing import Call, Entrant, race
from systems import load_croton
from workloads import Arrays

import croton as ct

Feed = dict[str, NDArray[Any]]

TOLERANCE = 1e-4


def load_onnx_runtime() -> None:
    importlib.import_module("onnxruntime").disable_telemetry_events()


def onnx_runtime(path: Path, arrays: Feed, threads: int) -> Call:
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    session = onnxruntime.InferenceSession(path, options, providers=["CPUExecutionProvider"])
    return lambda: session.run(None, arrays)


def croton(path: Path, arrays: Feed) -> Call:
    function = ct.onnx.load(path)

    def call() -> Any:
        results = function(*arrays.values())
        return results if isinstance(results, list) else [results]

    return call


def set_up(build: Callable[..., Call], *arguments: object) -> Callable[[], Call]:
    return partial(build, *arguments)


def example_inputs(function: ct.Function, length: int) -> Feed:
    """Run-time sizes are 1 on the first axis and `length` on the others."""
    rng = np.random.default_rng(0)
    arrays: Feed = {}
    for x in function.inputs:
        shape = [n if isinstance(n, int) else length if i else 1 for i, n in enumerate(x.shape)]
        if "float" in x.dtype:
            values: NDArray[Any] = rng.normal(size=shape)
        elif "mask" in x.name:
            values = np.ones(shape)
        else:
            values = rng.integers(2 if "type" in x.name else 1000, size=shape)
        arrays[x.name] = values.astype(x.dtype)
    return arrays


def error_of(found: Arrays, expected: Arrays) -> float:
    pairs = zip(found, expected, strict=True)
    return max(float(np.max(np.abs(a - b) / np.maximum(np.abs(b), 1))) for a, b in pairs)


def run_emitted(function: ct.Function, arrays: Feed, like: Arrays) -> Arrays:
    """The results of the emitted C, built by the system's compiler."""
    open_sizes: dict[object, int] = {}
    for x in function.inputs:
        for axis, (size, value) in enumerate(zip(x.shape, arrays[x.name].shape, strict=True)):
            if not isinstance(size, int):
                open_sizes.setdefault((x.name, axis) if str(size) == "None" else str(size), value)
    sizes = [ctypes.c_int64(value) for value in open_sizes.values()]
    with tempfile.TemporaryDirectory() as folder:
        function.emit(folder, separate_weights=True)
        flags = ["-std=c99", "-O2", "-march=native", "-shared", "-fPIC"]
        command = [os.environ.get("CC", "cc"), *flags, "model.c", "-lm", "-o", "model.so"]
        subprocess.run(command, cwd=folder, check=True)
        library = ctypes.CDLL(f"{folder}/model.so")
        weights = np.fromfile(f"{folder}/model.weights", np.uint8)
    library.model_workspace_bytes.restype = ctypes.c_size_t
    workspace = np.empty(library.model_workspace_bytes(*sizes), np.uint8)
    results = [np.empty_like(result) for result in like]
    buffers = [array.ctypes for array in (*arrays.values(), *results)]
    if status := library.model_with_weights(weights.ctypes, *buffers, *sizes, workspace.ctypes):
        sys.exit(f"the emitted code failed with status {status}")
    return results


def measure(path: Path, cache: Path, options: argparse.Namespace) -> list[str]:
    function = ct.onnx.load(path)
    arrays = example_inputs(function, options.length)
    shutil.rmtree(cache, ignore_errors=True)
    with (
        Launcher(partial(load_croton, cache, options.threads)) as for_croton,
        Launcher(load_onnx_runtime) as for_peer,
    ):
        peer = partial(set_up, onnx_runtime, path, arrays, options.threads)
        entrants = {
            "Croton": Entrant(for_croton, partial(set_up, croton, path, arrays)),
            "ONNX Runtime": Entrant(for_peer, peer, has_cache=False),
        }
        figures, results, failures = race(entrants, options.seconds)
    for system, reason in failures.items():
        sys.exit(f"{path.name}: {system} failed: {reason}")
    expected = results["ONNX Runtime"]
    errors = [error_of(results["Croton"], expected)]
    if options.emit:
        errors.append(error_of(run_emitted(function, arrays, expected), expected))
    if not all(error <= TOLERANCE for error in errors):
        sys.exit(f"{path.name}: the results differ from ONNX Runtime's by {errors}")
    ours, theirs = figures["Croton"], figures["ONNX Runtime"]
    cells = [path.stem]
    for field in ("call", "cold", "warm"):
        seconds = getattr(ours, field)
        cells += [figure(seconds * 1e3), ratio(getattr(theirs, field) / seconds)]
    return [*cells, f"{max(errors):.0e}"]


def main(cache: Path) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="*", type=Path, help="default: MiniLM and ResNet-18")
    parser.add_argument("--emit", action="store_true", help="check the emitted C too")
    parser.add_argument("--length", type=int, default=128, help="of a sequence (default: 128)")
    parser.add_argument("--threads", type=int, default=len(os.sched_getaffinity(0)))
    parser.add_argument("--seconds", type=float, default=2, help="of calls, for each system")
    options = parser.parse_args()
    print_table(
        ["Model", "Call ms", "Ratio", "Cold ms", "Ratio", "Warm ms", "Ratio", "Error"],
        [measure(path, cache, options) for path in options.models or published_models()],
    )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(Path(folder, "cache"))
