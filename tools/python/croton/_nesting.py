"""Nested lists that hold tensors, as in `[[cos(t), 0], [0, 1]]`."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from croton import _core
from croton._size import Size
from croton._tensor import Tensor


def _leaves(nested: Any) -> Iterator[Any]:
    for item in nested:
        if isinstance(item, list | tuple):
            yield from _leaves(item)
        else:
            yield item


def stack_nested(nested: Any) -> Tensor | None:
    """One tensor of all the leaves, or None if none of them is symbolic."""
    leaves = list(_leaves(nested))
    if not any(issubclass(kind, Tensor | Size) for kind in set(map(type, leaves))):
        return None
    # Promoting all at once keeps a row of plain numbers weak.
    dtype = _core.result_type(leaves, [])

    def stack(item: Any) -> Tensor:
        if isinstance(item, list | tuple):
            return _core.stack([stack(each) for each in item])
        return _core.constant(item, dtype)

    return stack(nested)
