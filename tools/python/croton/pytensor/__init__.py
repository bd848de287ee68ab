"""Importing this gives PyTensor the mode "CROTON"."""

from typing import Any

from croton.pytensor import _draws, _linalg, _loops, _mode, _scalars, _sizes, _sparse, _tensors  # noqa: F401
from croton.pytensor._linker import Thunk

__all__ = ["mode", "performed"]

#: What the name "CROTON" stands for.
mode: Any = _mode.register()


def performed(function: Any) -> list[Any]:
    """The operations of a PyTensor function that its calls have run through their own `perform`."""
    if not isinstance(getattr(function, "vm", None), Thunk):
        raise TypeError('expected a PyTensor function that was made with mode="CROTON"')
    return list(function.vm.performed)
