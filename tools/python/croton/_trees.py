"""Nests of tuples, lists, dicts and None, with tensors as their leaves."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, Any

from croton._errors import ShapeError, located

if TYPE_CHECKING:
    from croton._typing import Tree


def map_leaves(convert: Callable[[Any], Any], tree: Tree) -> Tree:
    if tree is None:
        return None
    if isinstance(tree, dict):
        return {key: map_leaves(convert, value) for key, value in tree.items()}
    if not isinstance(tree, list | tuple):
        return convert(tree)
    items = [map_leaves(convert, item) for item in tree]
    if hasattr(tree, "_fields"):
        return type(tree)(*items)
    return items if isinstance(tree, list) else tuple(items)


def leaves(tree: Tree) -> list[Any]:
    found: list[Any] = []
    map_leaves(found.append, tree)
    return found


def rebuild(pattern: Tree, values: Iterable[Any]) -> Tree:
    """The pattern with `values` as its leaves."""
    remaining = iter(values)
    return map_leaves(lambda _: next(remaining), pattern)


def _is_leaf(tree: Tree) -> bool:
    return tree is not None and not isinstance(tree, dict | list | tuple)


def _branches(pattern: Tree, tree: Tree) -> Iterable[tuple[Tree, Tree]] | None:
    """The children in pairs, or None if they do not pair up. A list may stand for a tuple."""
    if isinstance(pattern, dict) and isinstance(tree, dict) and pattern.keys() == tree.keys():
        return [(child, tree[key]) for key, child in pattern.items()]
    if isinstance(pattern, list | tuple) and isinstance(tree, list | tuple):
        return zip(pattern, tree, strict=True) if len(pattern) == len(tree) else None
    return [] if pattern is None and tree is None else None


def _outline(tree: Tree) -> str:
    return repr(map_leaves(lambda _: ..., tree)).replace("Ellipsis", "*")


def leaves_like(pattern: Tree, tree: Tree, what: str, *, spread: bool = False) -> list[Any]:
    """One value of `tree` for each leaf of `pattern`, in the pattern's order.

    With `spread`, a leaf or None in `tree` serves for all that lies below it in the pattern.
    """

    def collect(part: Tree, given: Tree) -> list[Any]:
        if spread and (given is None or _is_leaf(given)):
            return [given] * len(leaves(part))
        if _is_leaf(part) and _is_leaf(given):
            return [given]
        if (branches := _branches(part, given)) is None:
            message = f"{what} must be structured as {_outline(pattern)}, not {_outline(tree)}"
            raise located(ShapeError, message)
        return [leaf for pair in branches for leaf in collect(*pair)]

    return collect(pattern, tree)


def pairs_of(pairs: Any) -> Any:
    """The items of a mapping. Anything else is taken to be pairs already."""
    return list(pairs.items()) if hasattr(pairs, "items") else pairs
