"""Where the time of a call went."""

from __future__ import annotations

from typing import Any, NamedTuple


class Kernel(NamedTuple):
    """One kernel's totals over its `runs`, of which there are several inside a loop."""

    name: str
    lines: str
    runs: int
    seconds: float
    bytes: float
    flops: float


class Profile:
    """The `kernels` of one call, in the program's order, and its `seconds`. Prints as a table."""

    __slots__ = ("_text", "_trace", "kernels", "seconds")

    def __init__(self, kernels: list[Any], seconds: float, text: str, trace: str) -> None:
        self.kernels = [Kernel(*row) for row in kernels]
        self.seconds = seconds
        self._text = text
        self._trace = trace

    def text(self) -> str:
        """A table of the kernels, the slowest first."""
        return self._text

    def trace(self) -> str:
        """JSON in the Trace Event Format, which Perfetto opens."""
        return self._trace

    def __repr__(self) -> str:
        return self._text
