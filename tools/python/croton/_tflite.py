"""Importing and exporting TFLite models."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, BinaryIO, Literal

from croton import _core, _defaults
from croton._function import Function, _binary_method, _write_all

if TYPE_CHECKING:
    from croton._size import Size


def _source(model: str | os.PathLike[Any] | bytes | BinaryIO, operation: str) -> str | bytes:
    if isinstance(model, str | os.PathLike):
        return os.fsdecode(model)
    if isinstance(model, bytes | bytearray | memoryview):
        return bytes(model)
    return bytes(_binary_method(model, "read", operation)())


def load(
    model: str | os.PathLike[Any] | bytes | BinaryIO,
    *,
    dynamic: bool = _defaults.tflite_load.dynamic,
    shapes: Mapping[str, Sequence[int | str | Size | None]] | None = None,
    outputs: Sequence[str] = (),
    device: str = _defaults.tflite_load.device,
    mode: Literal["compile", "interpret", "check"] = _defaults.tflite_load.mode,
) -> Function:
    """A TFLite model as a function, whose shared values are the model's float weights.

    `model` is a path, a binary file or the bytes of a model. Inputs and outputs keep the file's
    layouts, types and shapes. `dynamic` makes run-time sizes of those that the file leaves open, as
    it mostly does the batch's, and `shapes` sets them for inputs by name. `outputs` names tensors
    to give in place of the model's outputs. A damaged file raises FormatError, and a model with
    unsupported parts one Error that lists them all.
    """
    source = _source(model, "tflite.load")
    return _core.tflite_load(
        source, (shapes or {}).items(), outputs, dynamic=dynamic, device=device, mode=mode
    )


def scales(model: str | os.PathLike[Any] | bytes | BinaryIO) -> dict[str, tuple[float, int]]:
    """The scale and the zero point of each quantised input, output and activation, by name.

    An integer stands for `(integer - zero_point) * scale`.
    """
    rows = _core.tflite_scales(_source(model, "tflite.scales"))
    return {name: (scale, zero_point) for name, scale, zero_point in rows}


def save(
    function: Function,
    file: str | os.PathLike[Any] | BinaryIO,
    *,
    output_names: Sequence[str] | None = None,
) -> None:
    """Writes a function, with its present shared values, as a TFLite model.

    A quantised function gets int8 operators. The outputs take `output_names`, or the function's
    own, or out0, out1, ... One Error lists all that TFLite cannot express.
    """
    names = output_names or []
    if isinstance(file, str | bytes | os.PathLike):
        _core.tflite_save(function, os.fsdecode(file), names)
    else:
        _write_all(file, _core.tflite_save(function, None, names), "tflite.save")
