"""The implementation of croton.onnx.backend."""

from __future__ import annotations

import functools
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from croton import _core, _defaults
from croton._arrays import Array
from croton._dtypes import DTYPES
from croton._errors import DeviceError, Error, located

if TYPE_CHECKING:
    import onnx

    from croton._function import Function

__all__ = ["Prepared", "is_compatible", "prepare", "run_model", "run_node", "supports_device"]

_KEPT_FUNCTIONS = 8


class Prepared:
    """A model that is imported for the shapes of each call's arguments, and for the values of those
    that decide a shape or an attribute. It keeps the last few functions."""

    def __init__(self, model: onnx.ModelProto, mode: str) -> None:
        graph = model.graph
        initialized = {tensor.name for tensor in graph.initializer}
        initialized |= {tensor.values.name for tensor in graph.sparse_initializer}
        self._inputs = [value.name for value in graph.input if value.name not in initialized]
        self._outputs = [value.name for value in graph.output]
        self._bytes = model.SerializeToString()
        self._mode = mode
        self._kept: list[tuple[object, Function, list[str], list[int | None]]] = []

    def run(self, inputs: Any, **_: object) -> tuple[Any, ...]:
        """The outputs, by position or name, for a list of inputs or a dict of them by name.

        A sequence is a list of arrays, and an empty optional is None.
        """
        given = {name: _spread(value) for name, value in self._by_name(inputs).items()}
        for key, function, fixed, layout in self._kept:
            if key == _key(given, fixed):
                return self._call(function, given, fixed, layout)
        arguments = [
            (name, ([_for_croton(array) for array in arrays], is_sequence))
            for name, (arrays, is_sequence) in given.items()
            if all(array.dtype.name in DTYPES for array in arrays)
        ]
        function, fixed, layout = _core.onnx_specialize(self._bytes, arguments, self._mode)
        self._kept = [(_key(given, fixed), function, fixed, layout), *self._kept][:_KEPT_FUNCTIONS]
        return self._call(function, given, fixed, layout)

    def _by_name(self, inputs: Any) -> dict[str, Any]:
        if isinstance(inputs, Mapping):
            if inputs.keys() == set(self._inputs):
                return {name: inputs[name] for name in self._inputs}
            found: object = list(inputs)
        else:
            listed = list(inputs) if isinstance(inputs, list | tuple) else [inputs]
            if len(listed) == len(self._inputs):
                return dict(zip(self._inputs, listed, strict=True))
            found = len(listed)
        raise located(Error, f"onnx.backend: the model takes {self._inputs}, but got {found}")

    def _call(
        self, function: Function, given: _Given, fixed: list[str], layout: list[int | None]
    ) -> tuple[Any, ...]:
        arguments = [x for name, (arrays, _) in given.items() if name not in fixed for x in arrays]
        results = map(_for_numpy, function(*map(_for_croton, arguments)))

        def output(length: int | None) -> object:
            if length is None:
                return None
            return next(results) if length < 0 else [next(results) for _ in range(length)]

        return _outputs_class(tuple(self._outputs))(*map(output, layout))  # type: ignore[no-any-return]


_Given = dict[str, tuple[list[np.ndarray[Any, Any]], bool]]


def _spread(value: Any) -> tuple[list[np.ndarray[Any, Any]], bool]:
    """The arrays of an argument, and whether it is a sequence."""
    if isinstance(value, list) and all(isinstance(item, np.ndarray) for item in value):
        return value, True
    return [] if value is None else [np.asarray(value)], False


def _key(given: _Given, fixed: list[str]) -> object:
    return [
        (is_sequence, [(x.dtype, x.shape, name in fixed and x.tobytes()) for x in arrays])
        for name, (arrays, is_sequence) in given.items()
    ]


def _for_croton(array: np.ndarray[Any, Any]) -> Any:
    if array.dtype.name != "bfloat16":
        return array
    return Array(array.astype(np.float32)).astype("bfloat16")


def _for_numpy(result: Any) -> Any:
    """The onnx package has taught NumPy the name "bfloat16"."""
    if not isinstance(result, Array):
        return result
    return np.asarray(result.astype("float32")).astype("bfloat16")


@functools.lru_cache
def _outputs_class(names: tuple[str, ...]) -> Any:
    from onnx.backend.base import namedtupledict

    return namedtupledict("Outputs", names)


def supports_device(device: str) -> bool:
    """Only "CPU"."""
    return device == "CPU"


def is_compatible(model: onnx.ModelProto, device: str = "CPU", **_: object) -> bool:
    """Whether to try the model. What is unsupported in it is named when it runs."""
    return supports_device(device)


def prepare(
    model: onnx.ModelProto,
    device: str = "CPU",
    *,
    mode: Literal["compile", "interpret", "check"] = _defaults.onnx_load.mode,
    **_: object,
) -> Prepared:
    """The model, ready for `run`."""
    if not supports_device(device):
        raise located(DeviceError, f"onnx.backend: there is no device {device!r}: use 'CPU'")
    return Prepared(model, mode)


def run_model(
    model: onnx.ModelProto, inputs: Any, device: str = "CPU", **options: Any
) -> tuple[Any, ...]:
    """Prepares the model and runs it once."""
    return prepare(model, device, **options).run(inputs)


def run_node(
    node: onnx.NodeProto,
    inputs: Sequence[Any],
    device: str = "CPU",
    outputs_info: object = None,
    *,
    opset_version: int | None = None,
    **options: Any,
) -> tuple[Any, ...]:
    """Runs one node on arrays, one for each input that it names."""
    from onnx import defs, helper

    arrays = dict(zip(filter(None, node.input), map(np.asarray, inputs), strict=True))
    declared = [
        helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(x.dtype), x.shape)
        for name, x in arrays.items()
    ]
    outputs = [helper.make_empty_tensor_value_info(name) for name in node.output if name]
    version = opset_version or (1 if node.domain else defs.onnx_opset_version())
    model = helper.make_model(
        helper.make_graph([node], "node", declared, outputs),
        opset_imports=[helper.make_opsetid(node.domain, version)],
    )
    return run_model(model, arrays, device, **options)
