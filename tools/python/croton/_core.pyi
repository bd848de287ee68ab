"""The extension, which is built from tools/python/binding."""

from collections.abc import Callable
from typing import Any

version: str
# The arity of each scalar row that is bound straight from its table.
rows: dict[str, int]

class Compiled:
    _single: bool
    _keys: tuple[str, ...] | None
    def __call__(self, /, *arguments: Any, out: Any = None, **named: Any) -> Any: ...

class _Result(Any):  # type: ignore[misc]
    """Fits any type. Only a function's wrapper says which it is, since the classes lie above."""

def __getattr__(name: str) -> Callable[..., _Result]: ...
