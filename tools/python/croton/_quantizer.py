"""Turning a trained function into an int8 one."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Literal, NamedTuple

from croton import _core, _defaults
from croton._function import Function

if TYPE_CHECKING:
    from croton._typing import ArrayLike

__all__ = ["Int8Report", "QuantizedLayer", "to_int8"]


class QuantizedLayer(NamedTuple):
    """An activation that has become int8.

    `error` is the norm of its difference from the float function's value, over the norm of that
    value, on the samples. `own_error` is the part that its own rounding causes.
    """

    name: str
    scale: float
    zero_point: int
    error: float
    own_error: float


class Int8Report(NamedTuple):
    """Each activation, and the inputs and outputs that have become int8. It prints as a table."""

    layers: list[QuantizedLayer]
    inputs: list[QuantizedLayer]
    outputs: list[QuantizedLayer]

    def __str__(self) -> str:
        rows = [
            f"{error:6.2%} {own:6.2%} {scale:10.3g} {zero:5}  {name}"
            for name, scale, zero, error, own in self.layers
        ]
        return "\n".join([" error    own      scale  zero  layer", *rows])


def to_int8(
    function: Function,
    samples: Iterable[ArrayLike | Sequence[ArrayLike]],
    *,
    integer_io: bool = _defaults.to_int8.integer_io,
    rounding: Literal["tflite", "onnx"] = _defaults.to_int8.rounding,
) -> tuple[Function, Int8Report]:
    """The function with int8 weights and activations, and a report of each layer's error.

    The samples give the activations' ranges. Each is a tuple of the arguments of one call, or the
    one argument itself. With `integer_io`, float inputs and outputs become int8 too.
    """
    calls = [
        [sample] if len(function.inputs) == 1 and not isinstance(sample, tuple) else sample
        for sample in samples
    ]
    quantized, *parts = _core.to_int8(function, calls, integer_io, rounding)
    return quantized, Int8Report(*([QuantizedLayer(*row) for row in part] for part in parts))
