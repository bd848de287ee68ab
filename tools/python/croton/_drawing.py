"""Drawings of graphs."""

from __future__ import annotations

import os
from collections.abc import Sequence
from typing import TYPE_CHECKING

from croton import _core, _defaults
from croton._errors import DTypeError, Error, located

if TYPE_CHECKING:
    from croton._function import Function
    from croton._typing import Tensor

__all__ = ["Drawing", "draw"]

# A notebook shows a larger graph only when asked, since its layout may take minutes.
_MOST_SHOWN_UNASKED = 200


class Drawing:
    """A picture of a graph, which `draw` makes. It prints as text, and shows itself in Jupyter."""

    __slots__ = ("_handle",)

    def __init__(self) -> None:
        raise located(DTypeError, "a Drawing comes from croton.draw")

    def dot(self) -> str:
        """The graph in Graphviz's language."""
        return _core.Drawing_dot(self)

    def svg(self) -> str:
        """The picture, from Graphviz's `dot`. Raises Error if that is not installed."""
        return _core.Drawing_svg(self)

    def text(self) -> str:
        """One line per operation."""
        return _core.Drawing_text(self)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes the format that the path ends in: .dot, .svg or .txt."""
        _core.Drawing_save(self, os.fsdecode(path))

    def _repr_svg_(self) -> str | None:
        try:
            return self.svg()
        except Error:
            return None

    def __repr__(self) -> str:
        return self.text()


def draw(
    graph: Function | Tensor | Sequence[Tensor], /, *, optimized: bool = _defaults.draw.optimized
) -> Drawing:
    """A picture of a function, or of how tensors are computed.

    It shows the operations as they were written, or if `optimized`, the kernels after the passes.
    """
    if isinstance(graph, _core.Compiled):
        return _core.draw_function(graph, optimized=optimized)
    tensors = graph if isinstance(graph, list | tuple) else [graph]
    return _core.draw_tensors(tensors, optimized=optimized)


def notebook_svg(graph: Function | Tensor) -> str | None:
    """The picture that a tensor or a function shows of itself, if it has one."""
    drawing = draw(graph)
    return drawing._repr_svg_() if drawing.text().count("\n") <= _MOST_SHOWN_UNASKED else None
