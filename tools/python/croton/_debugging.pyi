"""Prints and assertions inside a graph."""

from croton._typing import Tensor, TensorLike

def debug_print(x: TensorLike, /, label: str = ...) -> Tensor:
    """Gives `x`, and writes its first values to the standard error whenever it is computed.

    Without a label, the line starts with the file and line of this call.
    """

def assert_that(x: TensorLike, /, condition: TensorLike, message: str = ...) -> Tensor:
    """Gives `x`, and makes a call that uses it raise Error unless all of `condition` is true."""
