"""PyTorch's symbolic numbers, which are SymPy expressions, as sizes and scalars."""

from __future__ import annotations

import functools
import operator
from collections.abc import Callable, Iterable
from typing import Any

import torch

import croton as ct

SYMBOLIC = (torch.SymInt, torch.SymFloat, torch.SymBool)


def _folded(function: Callable[[Any, Any], Any]) -> Callable[..., Any]:
    return lambda *values: functools.reduce(function, values)


def _to_integer(rounding: Callable[[Any], ct.Tensor]) -> Callable[[Any], ct.Tensor]:
    return lambda x: rounding(x).astype(ct.int64)


def _to_float(x: Any) -> ct.Tensor:
    return ct.astype(x, ct.float64)


# By the names of the expressions' classes.
_FUNCTIONS: dict[str, Callable[..., Any]] = {
    "Add": _folded(operator.add),
    "Mul": _folded(operator.mul),
    "Max": _folded(ct.maximum),
    "Min": _folded(ct.minimum),
    "And": _folded(ct.logical_and),
    "Or": _folded(ct.logical_or),
    "Not": ct.logical_not,
    "Abs": lambda x: ct.maximum(x, -x),
    "Identity": lambda x: x,
    **dict.fromkeys(["Pow", "PowByNatural", "FloatPow"], operator.pow),
    **dict.fromkeys(["FloorDiv", "CleanDiv"], operator.floordiv),
    **dict.fromkeys(["Mod", "PythonMod"], operator.mod),
    **dict.fromkeys(["IntTrueDiv", "FloatTrueDiv"], lambda a, b: _to_float(a) / b),
    "Equality": ct.equal,
    "Unequality": ct.not_equal,
    "StrictLessThan": ct.less,
    "LessThan": ct.less_equal,
    "StrictGreaterThan": ct.greater,
    "GreaterThan": ct.greater_equal,
    "ToFloat": _to_float,
    "TruncToFloat": ct.trunc,
    "TruncToInt": _to_integer(ct.trunc),
    "FloorToInt": _to_integer(ct.floor),
    "CeilToInt": _to_integer(ct.ceil),
    "RoundToInt": _to_integer(ct.rint),
}


def expression_of(number: Any) -> Any:
    return number.node.expr


def symbol_of(number: Any) -> Any:
    """The symbol, if the number is nothing more than one. Otherwise None."""
    is_symbol = isinstance(number, SYMBOLIC) and expression_of(number).is_Symbol
    return expression_of(number) if is_symbol else None


def example_of(number: Any) -> int:
    """The value of a size or a stride in the call that was traced."""
    if not isinstance(number, torch.SymInt):
        return int(number)
    expression, known = expression_of(number), number.node.shape_env.backed_var_to_val
    # A size that depends on data has no example, and any that is not 0 or 1 will do.
    return int(expression.subs({each: known.get(each, 8) for each in expression.free_symbols}))


def is_size(number: Any) -> bool:
    """Whether it is an integer that cannot be negative."""
    if not isinstance(number, torch.SymInt):
        return False
    return bool(number.node.shape_env.bound_sympy(expression_of(number)).lower >= 0)


class Symbols(dict[Any, Any]):
    """The size or the scalar tensor that each of PyTorch's symbols stands for.

    A backward graph may be given a size such as `n // 2` and never `n`, so a key may be a whole
    expression too.
    """

    def __init__(self, known: Any = ()) -> None:
        super().__init__(known)
        self._measured: dict[Any, Any] = {}

    def value(self, number: Any) -> Any:
        return self.evaluate(expression_of(number)) if isinstance(number, SYMBOLIC) else number

    def shape(self, sizes: Iterable[Any]) -> tuple[Any, ...]:
        return tuple(map(self._size, sizes))

    def _size(self, number: Any) -> Any:
        value = self.value(number)
        if not isinstance(value, ct.Tensor):
            return value
        # Each use of a scalar as a size would make a size of its own.
        return self._measured.setdefault(expression_of(number), ct.zeros(value).shape[0])

    def knows(self, number: Any) -> bool:
        return not isinstance(number, SYMBOLIC) or self._can_evaluate(expression_of(number))

    def _can_evaluate(self, expression: Any) -> bool:
        if expression in self:
            return True
        return not expression.is_Symbol and all(map(self._can_evaluate, expression.args))

    def define(self, number: Any, value: Any) -> Any:
        """Learns that a number has this value, and from `2 * n + 1` also the value of `n`."""
        expression = expression_of(number)
        self[expression] = value
        if len(expression.free_symbols) == 1 and not expression.is_Symbol:
            (root,) = expression.free_symbols
            factor = expression.coeff(root)
            if (
                factor.is_Integer
                and factor != 0
                and (rest := expression - factor * root).is_Integer
            ):
                self[root] = (value - int(rest)) // int(factor)
        return value

    def evaluate(self, expression: Any) -> Any:
        if expression in self:
            return self[expression]
        if expression.is_Symbol:
            raise NotImplementedError(f"the size {expression}, which no argument gives")
        if not expression.args:
            if expression.is_Boolean:
                return bool(expression)
            return int(expression) if expression.is_Integer else float(expression)
        name = type(expression).__name__
        if name == "Piecewise":
            values, tests = zip(*(map(self.evaluate, c) for c in expression.args), strict=True)
            return ct.select(tests, values)
        function = _FUNCTIONS.get(name)
        if name.startswith("OpaqueUnaryFn_"):
            function = getattr(ct, name.partition("_")[2], None)
        if function is None:
            raise NotImplementedError(f"the size {expression}")
        return function(*map(self.evaluate, expression.args))
