"""Sizes that are known only at run time."""

from __future__ import annotations

from collections.abc import Callable
from numbers import Integral
from typing import Any, NoReturn, Self

from croton import _core
from croton._errors import DTypeError, located

__all__ = ["Size"]


def _arithmetic(name: str, reflected: bool = False) -> Callable[[Size, object], Any]:
    on_sizes, on_tensors = getattr(_core, f"Size_{name}"), getattr(_core, name)

    def method(self: Size, other: object) -> Any:
        operation = on_sizes if isinstance(other, Size | Integral) else on_tensors
        return operation(other, self) if reflected else operation(self, other)

    return method


class Size:
    """An integer expression over the run-time sizes of axes.

    Integer arithmetic gives a Size, or an int if the result is static. Any other arithmetic, and
    `<` or `>`, gives a weak tensor. `==` tells whether two expressions are the same.
    """

    __slots__ = ("_handle",)
    __array_ufunc__ = None

    def __new__(cls, name: str | None = None) -> Self:
        """Equal names are equal sizes. Without a name, a size of its own."""
        return _core.Size_new(name)

    __add__, __radd__ = _arithmetic("add"), _arithmetic("add", True)
    __sub__, __rsub__ = _arithmetic("subtract"), _arithmetic("subtract", True)
    __mul__, __rmul__ = _arithmetic("multiply"), _arithmetic("multiply", True)
    __mod__, __rmod__ = _arithmetic("remainder"), _arithmetic("remainder", True)
    __floordiv__, __rfloordiv__ = _arithmetic("floor_divide"), _arithmetic("floor_divide", True)

    def __neg__(self) -> Size:
        return _core.Size_multiply(self, -1)

    def __pos__(self) -> Size:
        return self

    def __truediv__(self, other: object) -> Any:
        return _core.divide(self, other)

    def __rtruediv__(self, other: object) -> Any:
        return _core.divide(other, self)

    def __pow__(self, other: object) -> Any:
        if isinstance(other, int) and 0 <= other <= _LARGEST_EXPANDED_POWER:
            return self ** (other - 1) * self if other else 1
        return _core.pow(self, other)

    def __rpow__(self, other: object) -> Any:
        return _core.pow(other, self)

    def __lt__(self, other: object) -> Any:
        return _core.less(self, other)

    def __le__(self, other: object) -> Any:
        return _core.less_equal(self, other)

    def __gt__(self, other: object) -> Any:
        return _core.greater(self, other)

    def __ge__(self, other: object) -> Any:
        return _core.greater_equal(self, other)

    def __eq__(self, other: object) -> bool:
        return _core.Size_equal(self, other) if isinstance(other, Size | str) else NotImplemented

    def __hash__(self) -> int:
        return hash(str(self))

    def __index__(self) -> NoReturn:
        raise located(
            DTypeError,
            f"the size {self} is known only at run time: declare it as an int, or use "
            "croton.arange, croton.scan or croton.where",
        )

    __bool__ = __float__ = __index__

    def __copy__(self) -> Size:
        return self

    def __deepcopy__(self, memo: object) -> Size:
        return self

    def __str__(self) -> str:
        return _core.Size_text(self)

    def __repr__(self) -> str:
        return f"Size({self})"


_LARGEST_EXPANDED_POWER = 8
