"""Makes the many functions that take only one or two tensors."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, TypeVar

from croton import _core

if TYPE_CHECKING:
    from croton._typing import Tensor, TensorLike

_Wrapper = TypeVar("_Wrapper", bound=Callable[..., object])


def _described(function: _Wrapper, name: str, doc: str) -> _Wrapper:
    function.__name__ = function.__qualname__ = name
    function.__module__ = "croton"
    function.__doc__ = doc
    return function


def unary(name: str, doc: str) -> Callable[[TensorLike], Tensor]:
    operation: Callable[..., Tensor] = getattr(_core, name)

    def function(x: TensorLike, /) -> Tensor:
        return operation(x)

    return _described(function, name, doc)


def binary(name: str, doc: str) -> Callable[[TensorLike, TensorLike], Tensor]:
    operation: Callable[..., Tensor] = getattr(_core, name)

    def function(a: TensorLike, b: TensorLike, /) -> Tensor:
        return operation(a, b)

    return _described(function, name, doc)
