"""Loops and branches. Each callable runs while the graph is built, and may use outer tensors."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from croton import _core, _defaults
from croton._errors import ShapeError, located, shown
from croton._trees import leaves, leaves_like, rebuild

if TYPE_CHECKING:
    from croton._typing import SizeLike, Tensor, TensorLike, Tree

__all__ = ["cond", "scan", "while_loop"]


def scan(
    step: Callable[[Any, Any], tuple[Tree, Tree]],
    init: Tree,
    xs: Tree = None,
    length: SizeLike | None = None,
    reverse: bool = _defaults.scan.reverse,
) -> tuple[Tree, Tree]:
    """Runs `step(carry, x) -> (carry, y)` over the rows of `xs`, or `length` times.

    Gives the last carry and the stacked ys. Each may be a nest of tuples, lists, dicts and None.
    With `reverse`, runs from the last row to the first; the ys keep the order of `xs`.
    """
    y: Tree = None

    def flat_step(carry: list[Tensor], x: list[Tensor]) -> tuple[list[Any], list[Any]]:
        nonlocal y
        result: Any = step(rebuild(init, carry), rebuild(xs, x))
        if not isinstance(result, tuple | list) or len(result) != 2:
            raise located(ShapeError, f"scan: step must return (carry, y), not {shown(result)}")
        y = result[1]
        return leaves_like(init, result[0], "scan: the new carry"), leaves(y)

    carry, ys = _core.scan(flat_step, leaves(init), leaves(xs), length=length, reverse=reverse)
    return rebuild(init, carry), rebuild(y, ys)


def while_loop(
    test: Callable[[Any], TensorLike],
    step: Callable[[Any], Tree],
    init: Tree,
    max_steps: SizeLike | None = None,
) -> Tree:
    """Applies `step` for as long as `test` holds. Stops without error at `max_steps`."""
    state = _core.while_loop(
        lambda state: test(rebuild(init, state)),
        lambda state: leaves_like(init, step(rebuild(init, state)), "while_loop: the new state"),
        leaves(init),
        max_steps=max_steps,
    )
    return rebuild(init, state)


def cond(test: TensorLike, if_true: Callable[[], Tree], if_false: Callable[[], Tree]) -> Tree:
    """Computes only the branch that the scalar `test` picks."""
    results: list[Tree] = []

    def flat(branch: Callable[[], Tree]) -> list[Any]:
        results.append(branch())
        return leaves_like(results[0], results[-1], "cond: the other branch")

    values = _core.cond(test, lambda: flat(if_true), lambda: flat(if_false))
    return rebuild(results[0], values)
