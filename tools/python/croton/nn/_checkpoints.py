"""Safetensors files, and checkpoints in that format."""

from __future__ import annotations

import os
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, NamedTuple

from croton import _core
from croton._errors import DTypeError, located
from croton._random import Stream
from croton._tensor import Shared

if TYPE_CHECKING:
    from croton._typing import ArrayLike
    from croton.nn._module import Path

__all__ = [
    "Safetensors", "load_checkpoint", "load_safetensors", "save_checkpoint", "save_safetensors",
]  # fmt: skip


class Safetensors(NamedTuple):
    """The contents of a file. Arrays are NumPy's, or croton.Array for bfloat16."""

    arrays: dict[str, Any]
    metadata: dict[str, str]


def save_safetensors(
    path: Path, arrays: Mapping[str, ArrayLike], metadata: Mapping[str, str] | None = None
) -> None:
    """Writes named arrays. A failure leaves an existing file as it was."""
    _core.nn_save_safetensors(os.fsdecode(path), arrays, metadata or {})


def load_safetensors(path: Path) -> Safetensors:
    """Raises FormatError for a file that is damaged, truncated or beyond the reader's limits."""
    return Safetensors(*_core.nn_load_safetensors(os.fsdecode(path)))


def _refill(entries: dict[str, Any], saved: dict[str, Any]) -> None:
    numbers = {name for name, value in entries.items() if type(value) in (bool, int, float)}
    entries.clear()
    for name, array in saved.items():
        is_number = name in numbers and array.ndim == 0 and hasattr(array, "item")
        entries[name] = array.item() if is_number else array


def _load_group(name: str, owner: Any, saved: dict[str, Any]) -> None:
    try:
        owner.load_state(saved)
    except Exception as error:
        error.add_note(f"in the group {name!r}")
        raise


def _stateful(name: str, owner: Any) -> Any:
    if isinstance(owner, Stream | Shared):
        return owner.state if isinstance(owner, Stream) else owner
    if isinstance(owner, dict):
        return owner.copy, lambda saved: _refill(owner, saved)
    if hasattr(owner, "state") and hasattr(owner, "load_state"):
        return owner.state, lambda saved: _load_group(name, owner, saved)
    wanted = "a dict, a shared value, a Stream, or something with state and load_state"
    raise located(DTypeError, f"the group {name!r} must be {wanted}, not {type(owner).__name__}")


def save_checkpoint(path: Path, /, **groups: Any) -> None:
    """Writes the state of each group, as in `model=model, solver=solver`, to one safetensors file.

    A group is anything with `state` and `load_state`, a shared value, a Stream, or a dict of
    arrays and numbers. The group `random` defaults to the global stream. A failure leaves an
    existing file as it was.
    """
    owners = {name: _stateful(name, owner) for name, owner in groups.items()}
    _core.nn_save_checkpoint(os.fsdecode(path), owners)


def load_checkpoint(path: Path, /, **groups: Any) -> None:
    """Restores all of the groups or, if it fails, none. A dict is filled in place."""
    owners = {name: _stateful(name, owner) for name, owner in groups.items()}
    _core.nn_load_checkpoint(os.fsdecode(path), owners)
