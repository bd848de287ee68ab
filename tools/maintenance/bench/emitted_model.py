"""Calls a function's emitted C, built by the system's compiler."""

import ctypes
import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
from onnx_systems import Feed
from workloads import Arrays

import croton as ct

#: The status that asks for another call, with more memory.
ROOM_WAS_RAISED = 6
#: Enough for the state of a random generator, which is all that an imported model updates.
STATE_BYTES = 4096


class EmittedModel:
    def __init__(self, function: ct.Function) -> None:
        self.function = function
        with tempfile.TemporaryDirectory() as folder:
            function.emit(folder, separate_weights=True)
            flags = ["-std=c99", "-O2", "-march=native", "-shared", "-fPIC"]
            command = [os.environ.get("CC", "cc"), *flags, "model.c", "-lm", "-o", "model.so"]
            subprocess.run(command, cwd=folder, check=True)
            self.library = ctypes.CDLL(f"{folder}/model.so")
            self.weights = np.fromfile(f"{folder}/model.weights", np.uint8)
            header = Path(folder, "model.h").read_text()
        self.state = []
        if "model_state_init" in header:
            self.state = [np.zeros(STATE_BYTES // 8, np.uint64).ctypes]
            self.library.model_state_init_with_weights(self.weights.ctypes, *self.state)
        counts = re.findall(r"#define MODEL_ROOMS (\d+)", header)
        self.rooms = [np.zeros(int(count), np.int64).ctypes for count in counts]
        #: Per output: for one whose shape depends on data, the C function that gives its capacity.
        self.capacities = [
            name if (name := f"model_{output}_capacity") in header else None
            for output in function.output_names or []
        ]

    def count(self, name: str, sizes: list[Any]) -> int:
        counter = getattr(self.library, name)
        counter.restype = ctypes.c_size_t
        return int(counter(*sizes))

    def open_sizes(self, arrays: Feed) -> list[Any]:
        found: dict[object, int] = {}
        for x in self.function.inputs:
            for axis, (size, value) in enumerate(zip(x.shape, arrays[x.name].shape, strict=True)):
                if not isinstance(size, int):
                    found.setdefault((x.name, axis) if str(size) == "None" else str(size), value)
        return [ctypes.c_int64(value) for value in found.values()]

    def __call__(self, arrays: Feed, like: Arrays) -> Arrays:
        """Results whose shapes do not depend on data have the shapes of `like`."""
        sizes = [*self.open_sizes(arrays), *self.rooms]
        inputs = [self.weights.ctypes, *(array.ctypes for array in arrays.values()), *self.state]
        status = ROOM_WAS_RAISED
        while status == ROOM_WAS_RAISED:
            workspace = np.empty(self.count("model_workspace_bytes", sizes), np.uint8)
            shapes = [np.array(result.shape, np.int64) for result in like]
            results, outputs = [], []
            for result, shape, capacity in zip(like, shapes, self.capacities, strict=True):
                elements = self.count(capacity, sizes) if capacity else result.size
                results.append(np.empty(elements, result.dtype))
                outputs += [results[-1].ctypes, shape.ctypes] if capacity else [results[-1].ctypes]
            status = self.library.model_with_weights(*inputs, *outputs, *sizes, workspace.ctypes)
        if status:
            sys.exit(f"the emitted code failed with status {status}")
        return [x[: shape.prod()].reshape(shape) for x, shape in zip(results, shapes, strict=True)]
