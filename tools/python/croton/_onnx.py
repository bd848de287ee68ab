"""Importing and exporting ONNX models."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, BinaryIO, Literal, Protocol

from croton import _core, _defaults
from croton._function import Function, _binary_method, _write_all

if TYPE_CHECKING:
    from croton._size import Size
    from croton._typing import ArrayLike


class Message(Protocol):
    """An onnx.ModelProto."""

    def SerializeToString(self) -> bytes: ...


def load(
    model: str | os.PathLike[Any] | bytes | BinaryIO | Message,
    *,
    shapes: Mapping[str, Sequence[int | str | Size | None]] | None = None,
    constants: Mapping[str, ArrayLike] | None = None,
    shared: Sequence[str] = (),
    device: str = _defaults.onnx_load.device,
    mode: Literal["compile", "interpret", "check"] = _defaults.onnx_load.mode,
) -> Function:
    """An ONNX model as a function, whose shared values are the model's weights.

    `model` is a path, a binary file, the bytes of a model or an `onnx.ModelProto`. `shapes` fixes
    the shapes of inputs by name. `constants` fixes the values of inputs or initialisers, which the
    function then does not have. Initialisers that do not look like weights, such as a lone scale or
    the statistics of a batch norm, are constants unless `shared` names them. A damaged file raises
    FormatError, and a model with unsupported parts one Error that lists them all.
    """
    source: object
    if isinstance(model, str | os.PathLike):
        source = os.fsdecode(model)
    elif isinstance(model, bytes | bytearray | memoryview):
        source = bytes(model)
    elif hasattr(model, "SerializeToString"):
        source = model.SerializeToString()
    else:
        source = bytes(_binary_method(model, "read", "onnx.load")())
    return _core.onnx_load(
        source, (shapes or {}).items(), (constants or {}).items(), shared, device=device, mode=mode
    )


def save(
    function: Function,
    file: str | os.PathLike[Any] | BinaryIO,
    *,
    output_names: Sequence[str] | None = None,
    external_data: bool = _defaults.onnx_save.external_data,
) -> None:
    """Writes a function, with its present shared values, as an ONNX model.

    The outputs take `output_names`, or the function's own, or out0, out1, ... `external_data` puts
    large tensors in <file>.data, as happens anyway beyond 2 GB. One Error lists all that ONNX
    cannot express.
    """
    names = output_names or []
    if isinstance(file, str | bytes | os.PathLike):
        _core.onnx_save(function, os.fsdecode(file), names, external_data)
    else:
        _write_all(file, _core.onnx_save(function, None, names, external_data), "onnx.save")
