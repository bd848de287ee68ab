"""The exceptions. The extension raises these for their C++ namesakes."""

import builtins
import reprlib

import numpy as np

from croton import _core

__all__ = [
    "CompileError", "DTypeError", "DeviceError", "Error", "FormatError", "IndexError",
    "MemoryError", "ShapeError",
]  # fmt: skip


class Error(RuntimeError):
    """Every failure that Croton reports."""


class ShapeError(Error, ValueError):
    """Sizes, axes or structures that do not fit."""


class DTypeError(Error, TypeError):
    """A value of the wrong type, or a call with the wrong arguments."""


class IndexError(Error, builtins.IndexError):
    """An index out of range."""


class FormatError(Error, ValueError):
    """A file that cannot be read."""


class CompileError(Error):
    """A compiler that is missing or fails."""


class DeviceError(Error):
    """A device that is missing or fails."""


class MemoryError(Error, builtins.MemoryError):
    """Memory that has run out."""


def located(kind: type[Error], message: str) -> Error:
    """An error that begins with the user's file and line."""
    return kind(_core.located(message))


def shown(value: object) -> str:
    """A short description of a value that was refused."""
    if isinstance(value, np.ndarray):
        access = "" if value.flags.writeable else "read-only "
        return f"a {access}NumPy array of {value.dtype}"
    brief = reprlib.Repr()
    brief.maxother = 80
    return brief.repr(value)
