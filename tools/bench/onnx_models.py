#!/usr/bin/env python3
"""Checks ONNX models against ONNX Runtime, and times both at batch size 1 in one run.

A cold start runs from the model's file to the first result, in a new process with an empty cache.
It is compared with the time in which ONNX Runtime loads the model. docs/benchmarks.md says where to
get the two models that the project measures.
"""

import argparse
import ctypes
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import onnxruntime

import croton as ct

TOLERANCE = 1e-4
ROUNDS = 7
ROUND_SECONDS = 0.15


def session_for(path, threads):
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    return onnxruntime.InferenceSession(path, options, providers=["CPUExecutionProvider"])


def example_inputs(function, length):
    """Run-time sizes are 1 on the first axis and `length` on the others."""
    rng = np.random.default_rng(0)
    arrays = {}
    for x in function.inputs:
        shape = [n if isinstance(n, int) else length if i else 1 for i, n in enumerate(x.shape)]
        if "float" in x.dtype:
            values = rng.normal(size=shape)
        elif "mask" in x.name:
            values = np.ones(shape)
        else:
            values = rng.integers(2 if "type" in x.name else 1000, size=shape)
        arrays[x.name] = values.astype(x.dtype)
    return arrays


def as_list(results):
    return results if isinstance(results, list) else [results]


def error_of(found, expected):
    pairs = zip(as_list(found), expected, strict=True)
    return max(float(np.max(np.abs(a - b) / np.maximum(np.abs(b), 1))) for a, b in pairs)


def seconds_per_call(calls):
    """The median for each. They take turns, with pauses in which idle threads stop spinning."""
    times = [[] for _ in calls]
    for _ in range(ROUNDS):
        for call, own in zip(calls, times, strict=True):
            time.sleep(0.05)
            call()
            end = time.perf_counter() + ROUND_SECONDS
            while (start := time.perf_counter()) < end:
                call()
                own.append(time.perf_counter() - start)
    return [statistics.median(own) for own in times]


def run_emitted(function, arrays, like):
    """The results of the emitted C, built by the system's compiler."""
    sizes = {}
    for x in function.inputs:
        for axis, (size, value) in enumerate(zip(x.shape, arrays[x.name].shape, strict=True)):
            if not isinstance(size, int):
                sizes.setdefault((x.name, axis) if str(size) == "None" else str(size), value)
    sizes = [ctypes.c_int64(value) for value in sizes.values()]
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


def print_start(system, path, options):
    start = time.perf_counter()
    if system == "onnxruntime":
        session_for(path, options.threads)
        print(time.perf_counter() - start)
        return
    function = ct.onnx.load(path)
    loaded = time.perf_counter()
    function(*example_inputs(function, options.length).values())
    print(time.perf_counter() - start, loaded - start)


def time_start(system, path, options):
    command = [sys.executable, __file__, path, "--start", system]
    command += ["--threads", str(options.threads), "--length", str(options.length)]
    return [float(word) for word in subprocess.check_output(command, text=True).split()]


def measure(path, options):
    """Whether the results agree."""
    load = min(time_start("onnxruntime", path, options)[0] for _ in range(2))
    cold, imported = time_start("croton", path, options)
    function, session = ct.onnx.load(path), session_for(path, options.threads)
    arrays = example_inputs(function, options.length)
    expected = session.run(None, arrays)
    errors = {"compiled": error_of(function(*arrays.values()), expected)}
    ours, theirs = seconds_per_call(
        [lambda: function(*arrays.values()), lambda: session.run(None, arrays)]
    )
    if options.emit:
        errors["emitted C"] = error_of(run_emitted(function, arrays, expected), expected)
    print(f"{Path(path).name}: {[x.shape for x in arrays.values()]}, {options.threads} threads")
    for way, error in errors.items():
        print(f"  {way:<10}  error {error:.1e}{'' if error <= TOLERANCE else '  TOO LARGE'}")
    print(f"  call        {ours * 1e3:.2f} ms / {theirs * 1e3:.2f} ms = {ours / theirs:.2f}")
    print(f"  cold start  {cold:.3f} s / {load:.3f} s = {cold / load:.1f}; import {imported:.3f} s")
    return all(error <= TOLERANCE for error in errors.values())


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="+", help=".onnx files")
    parser.add_argument("--emit", action="store_true", help="check the emitted C too")
    parser.add_argument("--length", type=int, default=128, help="of a sequence (default: 128)")
    parser.add_argument("--threads", type=int, default=len(os.sched_getaffinity(0)))
    parser.add_argument("--start", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.start:
        print_start(options.start, options.models[0], options)
        return 0
    os.environ["CROTON_THREADS"] = str(options.threads)
    with tempfile.TemporaryDirectory() as cache:
        os.environ["CROTON_CACHE_DIR"] = cache
        agreements = [measure(path, options) for path in options.models]
    return 0 if all(agreements) else 1


if __name__ == "__main__":
    sys.exit(main())
