"""Pickling and copying shared values, so that what shared one goes on sharing it."""

from __future__ import annotations

import copy
import os
import threading
import weakref
from typing import TYPE_CHECKING, Any, ClassVar

from croton import _core

if TYPE_CHECKING:
    from croton._typing import Shared, Tensor


class _Snapshot:
    """Stands for a shared value in a pickle, and is loaded as a new one.

    A function takes the elements of all its values at one moment, which pickling each value by
    itself would not do. A pickler writes an object only once, so each value has one snapshot for
    as long as any pickler holds it.
    """

    living: ClassVar[weakref.WeakValueDictionary[int, _Snapshot]] = weakref.WeakValueDictionary()
    lock = threading.Lock()

    def __init__(self, shared: Shared) -> None:
        self.shared = shared
        self.elements_by_thread: dict[int, Any] = {}

    def __reduce__(self) -> tuple[Any, ...]:
        arguments = self.elements_by_thread.pop(threading.get_ident()), self.shared.name
        shape = [size if isinstance(size, int) else None for size in self.shared.shape]
        return _new_shared, (*arguments, shape) if None in shape else arguments


# The thread that holds the lock does not come along into a child.
os.register_at_fork(after_in_child=lambda: setattr(_Snapshot, "lock", threading.Lock()))


def snapshot(shared: Shared, elements: Any = None) -> object:
    """What to pickle for a shared value, with these elements or its present ones."""
    if elements is None:
        elements = shared.get_value()
    with _Snapshot.lock:
        found = _Snapshot.living.setdefault(id(shared), _Snapshot(shared))
    found.elements_by_thread[threading.get_ident()] = elements
    return found


def reduce_shared(shared: Shared) -> tuple[Any, ...]:
    if "complex" in shared.dtype:
        return _from_pairs, (_core.Shared_pairs(shared),)
    return _itself, (snapshot(shared),)


def deep_copy(tensor: Tensor, memo: dict[Any, Any]) -> Tensor:
    """The tensor on copies of its shared values. One that needs none is its own copy."""
    copies = memo.setdefault(id(deep_copy), _core.Copies_new())
    return _core.Copies_of(copies, tensor, lambda shared: copy.deepcopy(snapshot(shared), memo))


# Pickles hold the module, the names and the parameters of these three, so none of them may change.
def _new_shared(elements: Any, name: str, shape: list[int | None] | None = None) -> Shared:
    return _core.shared(elements, name, shape)


def _itself(shared: Shared) -> Shared:
    return shared


def _from_pairs(pairs: Shared) -> Shared:
    return _core.Shared_from_pairs(pairs)
